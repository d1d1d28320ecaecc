#pragma once

#include <map>
#include <optional>
#include <string>

#include "daemon/core/base/now.hpp"
#include "daemon/runtime/histogram.hpp"

namespace idmint::runtime {

// Counts the times that the wall clock was set, which show as a change in its distance from the boot clock.
class ClockSteps {
 public:
  void observe(core::Now now) {
    constexpr Millis smallest_step = 1s;
    const Millis distance = now.wall.time_since_epoch() - now.boot.time_since_epoch();
    const Millis step = distance - distance_.value_or(distance);
    distance_ = distance;
    if (step > smallest_step) ++forward_;
    if (step < -smallest_step) ++back_;
  }

  [[nodiscard]] std::uint64_t forward() const { return forward_; }
  [[nodiscard]] std::uint64_t back() const { return back_; }

 private:
  std::optional<Millis> distance_;
  std::uint64_t forward_ = 0;
  std::uint64_t back_ = 0;
};

// What the driver has seen of the clock and the stores. It lasts as long as the process, as counters that
// Prometheus reads should.
struct Measurements {
  ClockSteps clock_steps;
  std::map<std::string, Histogram> store_latency;  // by the store's name
};

}  // namespace idmint::runtime
