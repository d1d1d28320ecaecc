#pragma once

#include <cstdint>

#include "protocol/ids/layout.hpp"

namespace idmint::core {

// A cursor's position: a tick, and a count within it. A sequence's tick is always 0, and a serial's is
// its period.
struct CursorPosition {
  Tick tick = 0;
  std::uint64_t count = 0;
};

// What borrowers may take from a cursor without asking: all from `next` on that is below both limits. The
// source could issue every one of those itself, at once, and none is past a durable limit.
struct Offer {
  CursorPosition next;
  CursorPosition limit;
  std::uint64_t node_bits = 0;
};

}  // namespace idmint::core
