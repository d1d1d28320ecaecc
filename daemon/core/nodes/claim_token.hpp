#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "protocol/base/time.hpp"

namespace idmint::core {

// The token in a node's record: these five numbers in base 36, joined by dots. `from` is in Unix
// milliseconds. A record that an older daemon wrote may have a bare random number instead.
//
// By `instance_id`, a daemon that was killed between a swap and its save recognises its own record. By
// `from`, a host that loses a renewal can tell a fair takeover from an overlap, which only a store that lost
// data can cause. A copy of a store has the same `record_id`, and shows only by lacking the host's last
// write.
struct ClaimToken {
  std::uint64_t instance_id = 0;  // who wrote it
  UnixMs from;                    // where that owner's interval starts
  // The record's first owner draws this, and each later one copies it, so another value shows that the record
  // was made anew. It is 0 if the record once had a bare number.
  std::uint64_t record_id = 0;
  // All swaps from one win to the next share a random nonce, by which their author knows them. Each has its
  // own number, so that no two have the same token.
  std::uint32_t nonce = 0;
  std::uint32_t number = 0;

  [[nodiscard]] std::string text() const {
    std::string joined;
    for (const std::uint64_t part : {instance_id, static_cast<std::uint64_t>(from.time_since_epoch().count()),
                                     record_id, std::uint64_t{nonce}, std::uint64_t{number}}) {
      std::array<char, 13> digits{};
      if (!joined.empty()) joined += '.';
      joined.append(digits.data(), std::to_chars(digits.begin(), digits.end(), part, 36).ptr);
    }
    return joined;
  }

  // Gives nothing for a token of any other shape. The number means nothing to a reader, and is left out.
  static std::optional<ClaimToken> read(std::string_view text) {
    std::array<std::uint64_t, 3> parts{};
    for (std::uint64_t& part : parts) {
      const auto [end, error] = std::from_chars(text.begin(), text.end(), part, 36);
      if (error != std::errc{} || end == text.end() || *end != '.') return std::nullopt;
      text = {end + 1, text.end()};
    }
    if (parts[1] > static_cast<std::uint64_t>(end_of_time.time_since_epoch().count())) return std::nullopt;
    ClaimToken token{parts[0], UnixMs{Millis{parts[1]}}, parts[2]};
    std::from_chars(text.begin(), text.end(), token.nonce, 36);
    return token;
  }
};

}  // namespace idmint::core
