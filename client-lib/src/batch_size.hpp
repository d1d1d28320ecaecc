#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "protocol/wire/frame.hpp"

namespace idmint::client {

// A reading of CLOCK_MONOTONIC or CLOCK_MONOTONIC_COARSE.
using Instant = std::chrono::nanoseconds;

// How many IDs to ask for, when `used` of the last batch were used in the `elapsed` time since that was asked
// for. A batch may be kept only for its window, the generator's `prefetch`, and what is left then is wasted.
// So it is as many as would last four fifths of a window at that rate, and at most twice as many as were
// used.
inline std::uint32_t batch_size(std::uint32_t used, Instant elapsed, Millis window) {
  const double enough = used * 0.8 * (1.0 * window / std::max(elapsed, Instant{1}));
  return static_cast<std::uint32_t>(std::max(std::min({enough, 2.0 * used, 1.0 * max_run_count}), 1.0));
}

// What batch_size() needs to know of the last batch. All zeros is none.
struct LastBatch {
  std::uint32_t used = 0;
  Instant asked_at{0};
  Millis window{0};

  [[nodiscard]] std::uint32_t next_size(Instant now) const {
    return batch_size(used, now - asked_at, window);
  }
};

}  // namespace idmint::client
