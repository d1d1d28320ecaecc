#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "client-lib/src/batch_size.hpp"
#include "protocol/wire/frame.hpp"

namespace idmint::client {

// The run that a handle's threads share. Taking is lock-free, and the other calls need one caller at a time.
// All zeros is an empty buffer.
//
// One word holds both which run this is and how much of it is left. A thread that was preempted across a
// refill has read fields of another run, but then its compare-and-swap fails.
class RunBuffer {
 public:
  // Up to `wanted` numbers that came with that style, or none. `is_wanted` may look at anything else that
  // changes only while the buffer is closed.
  Run take(const IdStyle* style, std::uint32_t wanted, Instant now, auto is_wanted) {
    std::uint64_t word = word_.load(std::memory_order_acquire);
    while (true) {
      const auto left = static_cast<std::uint32_t>(word & left_mask);
      const std::uint64_t stride = stride_.load(std::memory_order_acquire);
      const std::uint64_t end = end_.load(std::memory_order_acquire);
      if (left == 0 || now.count() >= expires_.load(std::memory_order_acquire) ||
          style_.load(std::memory_order_acquire) != style || !is_wanted())
        return {};
      const std::uint32_t count = std::min(wanted, left);
      if (word_.compare_exchange_weak(word, word - count, std::memory_order_acq_rel))
        return {end - left * stride, stride, count};
    }
  }

  Run take(const IdStyle* style, std::uint32_t wanted, Instant now) {
    return take(style, wanted, now, [] { return true; });
  }

  [[nodiscard]] bool is_used_up(Instant now) const {
    return (word_ & left_mask) == 0 || now.count() >= expires_;
  }

  // Empties the buffer, and gives the number of values dropped.
  std::uint32_t close() {
    const std::uint64_t next_run = (word_.load(std::memory_order_relaxed) | left_mask) + 1;
    return static_cast<std::uint32_t>(word_.exchange(next_run, std::memory_order_acq_rel) & left_mask);
  }

  // Must follow close().
  void publish(Run run, const IdStyle* style, Instant expires) {
    stride_.store(run.stride, std::memory_order_release);
    end_.store(run.at(run.count), std::memory_order_release);
    expires_.store(expires.count(), std::memory_order_release);
    style_.store(style, std::memory_order_release);
    word_.fetch_add(run.count, std::memory_order_release);
  }

 private:
  static constexpr std::uint64_t left_mask = 2 * std::uint64_t{max_run_count} - 1;

  std::atomic<std::uint64_t> word_;
  std::atomic<std::uint64_t> stride_;
  std::atomic<std::uint64_t> end_;
  std::atomic<Instant::rep> expires_;
  std::atomic<const IdStyle*> style_;
};

}  // namespace idmint::client
