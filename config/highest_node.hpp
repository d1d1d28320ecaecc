#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "config/config.hpp"

namespace idmint::config {

// The highest node number that fits every layout; nothing if no generator needs a number.
inline std::optional<std::uint64_t> highest_node(const Config& config) {
  std::optional<std::uint64_t> highest;
  for (const Generator& generator : config.generators) {
    if (generator.traits().needs_node)
      highest = std::min(highest.value_or(max_id), generator.layout.max_node());
  }
  return highest;
}

}  // namespace idmint::config
