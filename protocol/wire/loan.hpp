#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include "protocol/base/time.hpp"
#include "protocol/ids/form.hpp"
#include "protocol/ids/run.hpp"

// A loan: shared memory from which a client takes a generator's IDs without a round trip. This header is the
// format's definition, and take() below is the reference for borrowers in other languages.
// daemon/core/lending/loan.hpp has the daemon's side.
//
// The cursor is one word, `tick << count_bits | count`, which names the first ID that nobody has taken. The
// terms say how far it may go. A borrower reads the word, then the terms, and moves the word on with a
// compare-and-swap. However long it is paused in between, its swap wins only if the terms that it read still
// hold: while a word is open its limits can only rise, and the daemon never opens a word at a value that it
// has had before.
//
// Getting a loan
//
// A client adds the byte 1, this format's version, to a NEXT request on the Unix socket. If the daemon lends,
// the reply has `u16 borrower | u32 prefetch_ms` after its other fields, and its first byte comes with two
// descriptors (SCM_RIGHTS): the terms and the cursor, both sealed memfds. That happens once for each loan,
// and a connection has one loan at a time. Don't pipeline such a request, or the descriptors may come with
// another reply's bytes. A client that gets the fields without the descriptors goes on without a loan.
//
// The pages, by offset. Integers are in the host's byte order.
//
//   terms, read-only, 96 bytes                             cursor, 16,384 bytes
//    0 u32 lender          48 u64 increment                 0 u64 word
//    8 i64 written_at_ms   56 i64 epoch_ms                  8 u64 taken_by[2047]
//   16 u64 floor           64 i64 tick_ms
//   24 u64 tick_limit      72 i64 max_lead_ms
//   32 u64 count_limit     80 u64 seed
//   40 u64 node_bits       88 u8 count_bits, tick_shift, count_shift, counts_each_tick, form
//
// The fields from `increment` on never change. `form` is 0 for integers and 1 for UUIDv7.
//
// Taking n IDs, in this order
//
//   1. Read the wall clock, and then the word. If that is all ones, the daemon is using it, so read it again,
//      a bounded number of times.
//   2. Read the terms. Ask the daemon instead if the word is 0 or below `floor`, if the low 30 bits of
//   `lender`
//      are 0, or if `written_at_ms` is 3 s or more from the clock.
//   3. Unless `tick_ms` is 0, find the clock's tick. If it is past the tick of `word - 1`, go on from the
//      clock's tick: with `counts_each_tick` at a random count in its lower half, and otherwise at the word's
//      count. Ask the daemon if the word's tick starts more than `max_lead_ms` after the clock.
//   4. Ask the daemon if the tick or the count has reached its limit, or if the count is not that of `floor`
//      plus a multiple of `increment`. Lower n until all of its counts are below the limit.
//   5. The first ID is `tick << tick_shift | node_bits | count << count_shift`. Swap the word for
//      `(tick << count_bits) + count + n * increment`. If another was first, read it again and go to step 2.
//   6. Note the last ID as the handle's highest, and add n to `taken_by[borrower]`.
//
// Keeping a handle's IDs rising
//
// A stray write can put an earlier value in the word. So if the first ID is not above the handle's highest,
// swap the word for 0 in step 5 and ask the daemon, which then skips all that it lent. If a reply starts at
// or below the highest, but above the reply before it, the daemon has gone on from such a word: drop IDs
// until it is past the highest. For that check, a NEXT_TEXT with the byte 1 gets a reply that ends with its
// first number, as a u64.
//
// IDs that are not returned at once may be kept for `prefetch_ms`. While a handle has any, or is waiting for
// some, none of its threads may take from the word. The child of a fork must get a loan of its own.
namespace idmint::loan {

inline constexpr std::uint8_t version = 1;

// Two values of the word from which nobody can take, whatever the terms.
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

// Borrowers can write anything here, so the daemon trusts no value that could harm another user.
struct Cursor {
  static constexpr std::size_t most_borrowers = 2047;

  std::atomic<std::uint64_t> word;
  std::array<std::atomic<std::uint64_t>, most_borrowers>
      taken_by;  // each borrower's count of IDs, for the status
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
//   may_take()       a last check, just before the swap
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
