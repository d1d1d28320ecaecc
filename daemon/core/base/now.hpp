#pragma once

#include <chrono>
#include <random>

#include "protocol/base/time.hpp"

namespace idmint::core {

// CLOCK_BOOTTIME: it never steps, and it runs on through a suspend.
struct BootClock {};
using BootMs = std::chrono::time_point<BootClock, Millis>;

inline constexpr BootMs never = BootMs::max();

// The core's only source of randomness. The caller gives the seed, so the simulator can replay a run.
using Random = std::mt19937_64;

// The core reads no clock. Every step is told the time.
struct Now {
  UnixMs wall;
  BootMs boot;
};

}  // namespace idmint::core
