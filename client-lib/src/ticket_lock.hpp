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
    const std::uint32_t ticket = next_ticket_++;
    for (std::uint32_t now = serving_; now != ticket; now = serving_)
      futex(FUTEX_WAIT_BITSET_PRIVATE, now, ticket);
  }

  void unlock() {
    const std::uint32_t ticket = ++serving_;
    if (next_ticket_ != ticket) futex(FUTEX_WAKE_BITSET_PRIVATE, INT_MAX, ticket);
  }

 private:
  // Each ticket sleeps on a bit of its own, so that a wake-up does not rouse the whole queue.
  void futex(int operation, std::uint32_t value, std::uint32_t ticket) {
    ::syscall(SYS_futex, &serving_, operation, value, nullptr, nullptr, 1U << (ticket % 32));
  }

  std::atomic<std::uint32_t> next_ticket_;
  std::atomic<std::uint32_t> serving_;
};

}  // namespace idmint::client
