#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "protocol/base/time.hpp"

namespace idmint::core {

// The token in a node's record. Release 0.1.0 writes a bare random number there and never looks inside one,
// so hosts of both releases can share a pool.
struct ClaimToken {
  std::uint64_t mark = 0;  // who wrote it
  UnixMs from;             // where that owner's interval starts
  // The record's first owner draws this, and each later one copies it, so another value shows that the record
  // was made anew. It is 0 once release 0.1.0 has written the record.
  std::uint64_t lineage = 0;
  std::uint32_t nonce = 0;  // new for each swap, so that its author can tell that it was applied

  [[nodiscard]] std::string text() const {
    std::string joined;
    for (const std::uint64_t part :
         {mark, static_cast<std::uint64_t>(from.time_since_epoch().count()), lineage, std::uint64_t{nonce}}) {
      std::array<char, 13> digits{};
      if (!joined.empty()) joined += '.';
      joined.append(digits.data(), std::to_chars(digits.begin(), digits.end(), part, 36).ptr);
    }
    return joined;
  }

  // Gives nothing for a token of any other shape. The nonce means nothing to a reader, and is left out.
  static std::optional<ClaimToken> read(std::string_view text) {
    std::array<std::uint64_t, 3> parts{};
    for (std::uint64_t& part : parts) {
      const auto [end, error] = std::from_chars(text.begin(), text.end(), part, 36);
      if (error != std::errc{} || end == text.end() || *end != '.') return std::nullopt;
      text = {end + 1, text.end()};
    }
    if (parts[1] > static_cast<std::uint64_t>(end_of_time.time_since_epoch().count())) return std::nullopt;
    return ClaimToken{parts[0], UnixMs{Millis{parts[1]}}, parts[2]};
  }
};

}  // namespace idmint::core
