#pragma once

#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>

#include "daemon/core/lending/lent_word.hpp"
#include "daemon/core/lending/pages.hpp"
#include "protocol/wire/frame.hpp"

namespace idmint::core {

// The words of one loan: its own, and those in its table of places, which counter keys and serials have.
// LentWord keeps each one's IDs unique.
//
// A key keeps its place until the loan ends, unless the table is full and the key is idle.
class Loan {
 public:
  static constexpr Millis place_yields_after = 5s;

  // `name` is that of its own word, which starts closed.
  Loan(std::unique_ptr<Pages> pages, LoanContext context, std::string name, UnixMs wall);
  Loan(Loan&&) = delete;
  ~Loan();

  [[nodiscard]] LentWord& own_word() { return own_; }
  [[nodiscard]] LentWord* placed_word(const std::string& name);  // null if the name has no place

  // For a name of which the source has just issued a run. It gives the name a place if there is room, and
  // says where that is, if its word is open.
  PlaceNote place(const std::string& name, BootMs now);
  void take_place_from(const std::string& name);

  // These two go through all places, so they are for once a second, and for the status.
  void catch_up(BootMs now);
  void renew(Now now);

  void close();

  [[nodiscard]] bool is_open() const;
  [[nodiscard]] std::size_t keys() const { return index_of_.size(); }
  [[nodiscard]] LoanContext& context() { return context_; }
  [[nodiscard]] Pages& pages() const { return *pages_; }

 private:
  struct Placed {
    LentWord word;
    BootMs used_at;
  };

  std::optional<std::size_t> find_room(BootMs now);

  std::unique_ptr<Pages> pages_;
  LoanContext context_;
  LentWord own_;
  std::deque<Placed> places_;
  std::unordered_map<std::string_view, std::size_t> index_of_;  // by the words' own names
  std::size_t next_to_yield_ = 0;
};

// For a generator whose source makes offers.
loan::Shape shape_of(const config::Generator& generator, Millis max_lead, std::uint64_t seed);

}  // namespace idmint::core
