#pragma once

#include <cstdint>
#include <limits>

namespace idmint {

// Every ID fits a signed 64-bit column.
inline constexpr std::uint64_t max_id = std::numeric_limits<std::int64_t>::max();

// The numbers first + i * stride, for i < count. A source hands out runs, and a Form turns each number into
// an ID.
struct Run {
  std::uint64_t first = 0;
  std::uint64_t stride = 1;
  std::uint32_t count = 0;

  [[nodiscard]] std::uint64_t at(std::uint64_t index) const { return first + index * stride; }
  [[nodiscard]] std::uint64_t last() const { return at(count - 1); }
};

}  // namespace idmint
