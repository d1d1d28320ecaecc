#pragma once

#include <cstdint>

#include "protocol/ids/layout.hpp"

namespace idmint::core {

// A place on a cursor. A sequence's tick is always 0.
struct Place {
  Tick tick = 0;
  std::uint64_t count = 0;
};

// What borrowers may take from a cursor without asking: all from `next` on that is below both limits. The
// source could issue every one of those itself, at once, and none is past a durable limit.
struct Offer {
  Place next;
  Place limit;
  std::uint64_t node_bits = 0;
};

}  // namespace idmint::core
