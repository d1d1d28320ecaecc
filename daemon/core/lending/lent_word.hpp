#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "daemon/core/base/now.hpp"
#include "daemon/core/generators/source.hpp"
#include "protocol/wire/loan.hpp"

namespace idmint::core {

// What all words of one loan have in common.
struct LoanContext {
  loan::Shape shape;
  Source& source;
  Random& random;

  // What the words have shown, as far as the source has caught up.
  bool is_spoiled = false;
  std::uint64_t most_taken = 0;     // No more IDs than this can have been taken.
  std::uint64_t highest_count = 0;  // that was taken of any counter, since someone last set this to 0
  std::string highest_name;
};

// The daemon's side of one word in shared memory: a cursor from which clients (the borrowers) take IDs with
// no round trip. They move it by compare-and-swap, within read-only limits. protocol/wire/loan.hpp has the
// borrowers' side.
//
// The word is open or closed. While it is open, the source lags behind it and must issue nothing of that
// name, so every take() of the source comes between recall() and reopen(). These rules keep IDs unique:
//
//   1. The limits are an Offer of the source, so they never reach past a durable limit or a node's claim.
//   2. The word opens only at a value that it never had. A loan's own word opens just after the source has
//      issued a run, and a place's bias puts its word just above its last value. While it stays open, limits
//      only rise and nothing else changes. Any other change closes it.
//   3. The word is read once, and only ever moves the source up, within the limits. If it is outside them,
//      the loan is spoiled, and the source skips all that was offered. A closed word is not read at all.
//   4. A place has a new tenancy for each name and each period, since the client's text depends on both.
//
// The word is untrusted input. But whatever a borrower writes, the IDs that the daemon gives to others rise
// and never repeat. Nor can borrowers starve the daemon, since recall() always takes the word.
class LentWord {
 public:
  // Both start closed. The second has no name yet.
  LentWord(LoanContext& context, loan::Word& word, loan::Limits& limits, std::string name);
  LentWord(LoanContext& context, loan::Word& word, loan::Place& place);

  // Takes the word from the borrowers for a moment. reopen() or close() must follow.
  void recall();

  // The source must have issued a run since recall(). The word stays closed if the source has no offer.
  void reopen();
  void close();

  // Moves the source past what has been taken. It gives whether there was any.
  bool catch_up();

  // Must follow catch_up(). It raises the limits of an open word, or closes it.
  void renew();

  // Closes a place, and gives it to another name.
  void rename(std::string name);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool is_open() const { return offer_.has_value(); }
  [[nodiscard]] std::uint64_t tenancy() const { return place_->tenancy; }

 private:
  bool catch_up_with(std::uint64_t word);
  [[nodiscard]] bool is_within_limits(std::uint64_t cursor) const;
  [[nodiscard]] bool is_of_another_period(const Offer& offer) const;
  [[nodiscard]] std::optional<Offer> find_offer() const;
  void write_limits(const Offer& offer);

  LoanContext& context_;
  loan::Word& word_;
  loan::Limits& limits_;
  loan::Place* place_ = nullptr;  // null for a loan's own word
  std::string name_;

  std::optional<Offer> offer_;  // while the word is open
  std::uint64_t cursor_ = 0;    // as far as the source has caught up
  std::uint64_t bias_ = 0;
  bool is_spoiled_ = false;
};

}  // namespace idmint::core
