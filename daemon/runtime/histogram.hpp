#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>

#include "protocol/base/time.hpp"

namespace idmint::runtime {

// Counts durations by their length.
struct Histogram {
  using Duration = std::chrono::microseconds;

  // The first is for what took no time, as most requests do. Otherwise their percentiles would be guesses.
  static constexpr auto bounds =
      std::to_array<Duration>({0ms, Duration{500}, 1ms, Duration{2500}, 5ms, 10ms, 25ms, 50ms, 100ms, 250ms,
                               500ms, 1s, 2500ms, 5s, 10s});

  void add(Duration duration, std::uint32_t times = 1) {
    const auto* bound = std::ranges::find_if(bounds, [duration](Duration most) { return duration <= most; });
    counts.at(static_cast<std::size_t>(bound - bounds.begin())) += times;
    sum += duration * times;
  }

  // Each counts what is within its bound and above the one before. The last counts what is above them all.
  std::array<std::uint64_t, bounds.size() + 1> counts{};
  Duration sum{};
};

}  // namespace idmint::runtime
