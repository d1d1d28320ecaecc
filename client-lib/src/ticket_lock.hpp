#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <cstdint>

namespace idmint::client {

// A lock that is granted in order of arrival. Everyone ahead has an earlier deadline, so nobody waits past
// their own; a mutex would let a busy thread starve another into a timeout. All zeros is unlocked.
class TicketLock {
 public:
  void lock() {
    const std::uint32_t turn = next_turn_++;
    for (std::uint32_t now = serving_; now != turn; now = serving_)
      futex(FUTEX_WAIT_BITSET_PRIVATE, now, turn);
  }

  void unlock() {
    const std::uint32_t turn = ++serving_;
    if (next_turn_ != turn) futex(FUTEX_WAKE_BITSET_PRIVATE, INT_MAX, turn);
  }

 private:
  // Each turn sleeps on a bit of its own, so that a wake-up does not rouse the whole queue.
  void futex(int operation, std::uint32_t value, std::uint32_t turn) {
    ::syscall(SYS_futex, &serving_, operation, value, nullptr, nullptr, 1U << (turn % 32));
  }

  std::atomic<std::uint32_t> next_turn_;
  std::atomic<std::uint32_t> serving_;
};

}  // namespace idmint::client
