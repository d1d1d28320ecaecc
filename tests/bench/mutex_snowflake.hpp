#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <mutex>

namespace idmint::bench {

// The class that apps paste in, with a sequence field too wide to be the limit.
class MutexSnowflake {
 public:
  std::uint64_t next() {
    const std::lock_guard lock{mutex_};
    const auto now = std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
    const auto tick = static_cast<std::uint64_t>(now.time_since_epoch().count()) - 1'288'834'974'657;
    sequence_ = tick > tick_ ? 0 : sequence_ + 1;
    tick_ = std::max(tick, tick_);
    return tick_ << 22U | 1U << 21U | sequence_;
  }

 private:
  std::mutex mutex_;
  std::uint64_t tick_ = 0;
  std::uint64_t sequence_ = 0;
};

}  // namespace idmint::bench
