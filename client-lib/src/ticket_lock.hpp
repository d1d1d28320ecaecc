#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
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
    // The word is read before `serving_`, so an unlock that comes in between keeps the thread from sleeping.
    for (std::uint32_t seen = word_of(ticket); serving_ != ticket; seen = word_of(ticket))
      futex(FUTEX_WAIT_BITSET_PRIVATE, seen, ticket);
  }

  bool try_lock() {
    std::uint32_t ticket = serving_;
    return next_ticket_.compare_exchange_strong(ticket, ticket + 1);
  }

  void unlock() {
    const std::uint32_t ticket = ++serving_;
    if (next_ticket_ == ticket) return;
    ++word_of(ticket);
    // Told to wake only one, the kernel stops at the front of its list, where the oldest sleeper is. Another
    // can have the same word and bit only in a queue of 16,384.
    futex(FUTEX_WAKE_BITSET_PRIVATE, next_ticket_ - ticket < word_count * 16 ? 1 : INT_MAX, ticket);
  }

 private:
  // With a single word, each unlock would wake a 32nd of the waiting threads. `./dev bench threads` shows the
  // difference, in its rows for a round trip an ID.
  static constexpr std::uint32_t word_count = 512;

  std::atomic<std::uint32_t>& word_of(std::uint32_t ticket) { return words_[ticket % word_count]; }

  // Each of 16,384 tickets in a row sleeps on a word and a bit of its own, so an unlock wakes just one
  // thread, and the kernel has no long list to search for it.
  void futex(int operation, std::uint32_t value, std::uint32_t ticket) {
    ::syscall(SYS_futex, &word_of(ticket), operation, value, nullptr, nullptr,
              1U << (ticket / word_count % 32));
  }

  std::atomic<std::uint32_t> next_ticket_;
  std::atomic<std::uint32_t> serving_;
  std::array<std::atomic<std::uint32_t>, word_count> words_;
};

}  // namespace idmint::client
