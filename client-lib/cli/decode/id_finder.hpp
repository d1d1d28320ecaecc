#pragma once

#include <functional>

#include "client-lib/cli/decode/decoder.hpp"

namespace idmint::cli {

// Picks IDs out of any text. It takes every UUID with hyphens. Anything else must hold a believable time, and
// must not be likelier a date or a Unix time. Its memory is bounded, and where pieces end changes nothing.
class IdFinder {
 public:
  using OnFound = std::function<void(const PastedId&)>;

  IdFinder(IdFormat format, bool expects_base32, UnixMs now, OnFound on_found);

  void feed(std::string_view piece);

  // Ends a text. Another may follow.
  void finish() { feed("\n"); }

 private:
  // Gives the end of what it has looked at.
  std::size_t take_word(std::size_t start, std::size_t length);
  // Gives their end, or nothing if the word has none.
  std::optional<std::size_t> take_ids(std::size_t start, std::size_t length);
  // Gives whether there were any.
  [[nodiscard]] bool take_numbers(std::string_view word, std::string_view before) const;
  [[nodiscard]] std::optional<PastedId> text_id(std::string_view word, std::string_view before) const;
  [[nodiscard]] std::optional<UnixMs> believable_time(std::uint64_t number) const;
  [[nodiscard]] bool is_believable(std::optional<UnixMs> time) const;
  [[nodiscard]] bool is_expected_ulid(const UuidBytes& bytes) const;
  [[nodiscard]] bool is_time(std::string_view digits, UnixMs as_id, std::string_view before) const;

  IdFormat format_;
  bool expects_base32_;
  UnixMs now_;
  OnFound on_found_;
  std::string text_;      // the latest piece, after a little of the one before
  std::size_t next_ = 0;  // where the search goes on
};

}  // namespace idmint::cli
