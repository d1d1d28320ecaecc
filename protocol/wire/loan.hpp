#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include "protocol/base/time.hpp"
#include "protocol/ids/form.hpp"
#include "protocol/ids/run.hpp"

// The two pages through which the daemon lends a cursor, and how a borrower takes IDs from them.
// docs/lending.md describes them, and daemon/core/lending/loan.hpp has the daemon's side.
//
// The cursor is one word, `tick << count_bits | count`, which names the first ID that nobody has taken. A
// borrower reads the word, then the terms, and moves the word on with a compare-and-swap. However long it is
// paused in between, its swap wins only if the terms that it read still hold: while a word is open its limits
// can only rise, and the daemon never opens a word at a value that it has had before.
namespace idmint::loan {

inline constexpr std::uint8_t version = 1;

// Neither is within any terms.
inline constexpr std::uint64_t closed = 0;
inline constexpr std::uint64_t busy = ~std::uint64_t{0};  // The daemon is taking from it, for a moment.

// Terms hold for this long either side of the time at which they were written.
inline constexpr Millis term = 3s;

// How a word becomes an ID. It is fixed for the life of a loan.
struct Shape {
  std::uint64_t increment = 1;
  std::int64_t epoch_ms = 0;
  std::int64_t tick_ms = 0;  // 0 for a sequence, whose tick is always 0
  std::int64_t max_lead_ms = 0;
  std::uint64_t seed = 0;  // for where a tick's counts start
  std::uint8_t count_bits = 63;
  std::uint8_t tick_shift = 0;  // in an ID, as is the next
  std::uint8_t count_shift = 0;
  bool counts_each_tick = false;  // Otherwise the count runs on through the ticks.
  Form form = Form::integer;

  [[nodiscard]] std::uint64_t count_mask() const { return (std::uint64_t{1} << count_bits) - 1; }
  [[nodiscard]] std::uint64_t tick_of(std::uint64_t word) const { return word >> count_bits; }
  [[nodiscard]] std::uint64_t count_of(std::uint64_t word) const { return word & count_mask(); }
  [[nodiscard]] std::uint64_t word(std::uint64_t tick, std::uint64_t count) const {
    return (tick << count_bits) + count;
  }
};

// Only the daemon can write this page.
struct Terms {
  static constexpr std::uint32_t thread_mask = 0x3FFF'FFFF;  // FUTEX_TID_MASK

  // A robust futex. It has a thread's number until the daemon ends the loan, or the kernel ends the daemon.
  std::atomic<std::uint32_t> lender;
  std::uint32_t unused = 0;
  std::atomic<std::int64_t> written_at_ms;  // Unix time
  std::atomic<std::uint64_t> floor;         // the word as it was opened
  std::atomic<std::uint64_t> tick_limit;
  std::atomic<std::uint64_t> count_limit;
  std::atomic<std::uint64_t> node_bits;
  Shape shape;
};

// Borrowers can write anything here, so the daemon believes nothing that could harm another user.
struct Cursor {
  static constexpr std::size_t most_borrowers = 2047;

  std::atomic<std::uint64_t> word;
  std::array<std::atomic<std::uint64_t>, most_borrowers> tallies;  // of IDs taken, for status alone
};

static_assert(sizeof(Terms) == 96 && sizeof(Cursor) == 16'384);

// The highest ID that one handle has taken from its loans. It lies in the borrower's own memory, so it shows
// when an earlier value has been written over the word. All zeros is none.
//
// Raising a shared value takes a compare-and-swap, which would slow each take by a tenth. So the first thread
// to come, which is often the only one, gets a value of its own.
class HighestId {
 public:
  [[nodiscard]] std::uint64_t get() const {
    return std::max(of_first_thread_.load(std::memory_order_acquire),
                    of_others_.load(std::memory_order_acquire));
  }

  void raise_to(std::uint64_t id) {
    const void* self = __builtin_thread_pointer();  // Unlike pthread_self(), it is no call.
    const void* first = first_thread_.load(std::memory_order_relaxed);
    if (first == self) return of_first_thread_.store(id, std::memory_order_release);
    if (first == nullptr) first_thread_.compare_exchange_strong(first, self);
    std::uint64_t before = of_others_.load(std::memory_order_relaxed);
    while (before < id && !of_others_.compare_exchange_weak(before, id, std::memory_order_release)) {
    }
  }

  void forget() {
    of_first_thread_ = 0;
    of_others_ = 0;
  }

 private:
  std::atomic<const void*> first_thread_{nullptr};
  std::atomic<std::uint64_t> of_first_thread_{0};
  std::atomic<std::uint64_t> of_others_{0};
};

namespace detail {

// A random start in the tick's lower half spreads id % shards, as the daemon's own cursor does.
inline std::uint64_t first_count(const Shape& shape, std::uint64_t tick) {
  std::uint64_t bits = (shape.seed + tick) * 0x9E37'79B9'7F4A'7C15U;
  bits = (bits ^ bits >> 32U) * 0xD6E8'FEB8'6659'FD93U;
  return (bits ^ bits >> 32U) & shape.count_mask() >> 1U;
}

// Where the next ID is at that time: at the word, unless the clock has passed it. It is `closed` if the word
// is too far ahead of the clock.
inline std::uint64_t follow_clock(const Shape& shape, std::uint64_t word, std::int64_t now_ms) {
  const std::int64_t elapsed_ms = std::max<std::int64_t>(now_ms - shape.epoch_ms, 0);
  const auto ticks_in = [&](std::int64_t span_ms) {
    return static_cast<std::uint64_t>(shape.tick_ms == 1 ? span_ms : span_ms / shape.tick_ms);
  };
  const std::uint64_t clock_tick = ticks_in(elapsed_ms);
  if (clock_tick > shape.tick_of(word - 1))
    return shape.word(clock_tick,
                      shape.counts_each_tick ? first_count(shape, clock_tick) : shape.count_of(word));
  const bool is_ahead = shape.tick_of(word) > clock_tick;
  return is_ahead && shape.tick_of(word) > ticks_in(elapsed_ms + shape.max_lead_ms) ? closed : word;
}

}  // namespace detail

// Takes from 1 to `wanted` IDs, or none if anything is unusual, and then the daemon must be asked.
//
// `borrower` has three calls, between any two of which the simulator may pause it:
//   now_ms(precise)  the Unix time, which need only be precise if it goes into an ID
//   read(atomic)     an acquiring load
//   may_take()       its last word, just before the swap
//
// It takes no ID up to `highest`, which the caller raises before it uses the run.
template <typename Borrower>
Run take(const Terms& terms, Cursor& cursor, std::uint32_t wanted, Borrower& borrower,
         const HighestId& highest = {}) {
  constexpr int most_tries = 1000;
  const Shape shape = terms.shape;  // A copy, since another thread may be mapping a new loan here.
  const std::int64_t now_ms = borrower.now_ms(shape.tick_ms != 0);
  for (int tries = 0; tries < most_tries; ++tries) {
    std::uint64_t word = borrower.read(cursor.word);
    if (word == busy) continue;
    const std::int64_t age_ms = now_ms - borrower.read(terms.written_at_ms);
    if ((borrower.read(terms.lender) & Terms::thread_mask) == 0 || std::chrono::abs(Millis{age_ms}) >= term)
      return {};

    const std::uint64_t floor = borrower.read(terms.floor);
    if (word == closed || word < floor) return {};
    const std::uint64_t start = shape.tick_ms == 0 ? word : detail::follow_clock(shape, word, now_ms);
    const std::uint64_t tick = shape.tick_of(start);
    const std::uint64_t count = shape.count_of(start);
    const std::uint64_t count_limit = borrower.read(terms.count_limit);
    if (start < word || tick >= borrower.read(terms.tick_limit) || count >= count_limit) return {};
    // A stray write must not lead it into the values of a host with another offset.
    if (shape.increment > 1 &&
        (count < shape.count_of(floor) || (count - shape.count_of(floor)) % shape.increment != 0))
      return {};

    const auto taken = static_cast<std::uint32_t>(
        wanted == 1 ? 1 : std::min<std::uint64_t>(wanted, (count_limit - 1 - count) / shape.increment + 1));
    const Run run{tick << shape.tick_shift | borrower.read(terms.node_bits) | count << shape.count_shift,
                  shape.increment << shape.count_shift, taken};
    const bool is_repeat = run.first <= highest.get();
    if (!borrower.may_take()) return {};
    if (is_repeat) [[unlikely]] {
      // If another thread has moved the word on, this swap fails. Otherwise the word has gone back, and
      // closing it makes the daemon skip all that it lent.
      if (cursor.word.compare_exchange_strong(word, closed)) return {};
    } else if (cursor.word.compare_exchange_strong(word, start + taken * shape.increment)) {
      return run;
    }
  }
  return {};
}

}  // namespace idmint::loan
