#pragma once

#include <algorithm>
#include <cstdint>

#include "client-lib/src/run_buffer.hpp"

namespace idmint::client {

// Chooses how many IDs to ask for. A run may be kept only for its window, the generator's `prefetch`, and
// what is left then is wasted. So the size starts at one, doubles while runs are used up early in their
// window, and shrinks when they are not. All zeros is its initial state.
class BatchSize {
 public:
  // `dropped` of the last run's IDs went unused.
  std::uint32_t next(Instant now, std::uint32_t dropped) {
    const Instant lasted = now - asked_at_;
    if (window_ == 0ms) {
      size_ = 1;
    } else if (dropped > 0 || lasted >= window_) {
      const double used_in_window = (granted_ - dropped) * std::min(1.0, 1.0 * window_ / lasted);
      size_ = std::clamp(static_cast<std::uint32_t>(used_in_window * 0.8), 1U, size_);
    } else if (granted_ >= size_ && lasted < window_ * 2 / 5) {
      size_ = std::min(granted_ * 2, max_run_count);  // and that still fits the window, with a tick to spare
    }
    window_ = 0ms;  // until a run is granted
    asked_at_ = now;
    return size_;
  }

  void on_granted(std::uint32_t count, Millis window) {
    granted_ = count;
    window_ = window;
  }

  // These came straight from a lent cursor, after the last run.
  void on_taken_directly(std::uint32_t count) { granted_ += count; }

 private:
  std::uint32_t size_ = 0;
  std::uint32_t granted_ = 0;
  Millis window_{0};
  Instant asked_at_{0};
};

}  // namespace idmint::client
