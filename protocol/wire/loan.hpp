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
// daemon/core/lending/ has the daemon's side.
//
// A cursor is one word, `tick << count_bits | count`, which names the first ID that nobody has taken. Its
// limits say how far it may go. A borrower reads the word, then the limits, and moves the word on with a
// compare-and-swap. However long it is paused in between, its swap wins only if what it read still holds:
// while a word is open its limits can only rise, and the daemon never opens a word at a value that it has had
// before.
//
// A loan has its own word, for the name that it was made for, and a table of places. A place lends the cursor
// of one counter key, or of a serial, whose tick is its period. Keys come and go there, and their cursors
// start anywhere. So a place's word holds the cursor plus a bias, which the daemon picks to make the word go
// on rising. It starts at a random value, so that another loan's word has the same one only by a chance of 1
// in 2^64.
//
// Getting a loan
//
// A client sets `borrows` (frame.hpp) in a request for IDs on the Unix socket. If the daemon lends, the reply
// has a LoanNote, and its first byte comes with two descriptors (SCM_RIGHTS): the terms and the cursors, both
// sealed memfds. That happens once for each loan, and a connection has one loan at a time. Don't pipeline
// such a request, or the descriptors may come with another reply's bytes. A client that gets the note without
// the descriptors goes on without that loan. Each reply for a key or a serial says which place it has, if
// any. Only a client with `uses_style` is lent a serial, or a layout with an @field, whose bits the word
// leaves 0.
//
// The pages, by offset. Integers are in the host's byte order.
//
//   terms, read-only, 786,560 bytes                          cursors, 163,840 bytes
//     0 u32 lender          48 u64 increment                     0 u64 word
//     8 i64 written_at_ms   56 i64 epoch_ms                      8 u64 taken_by[4095]
//    16 u64 floor           64 i64 tick_ms                   32768 u64 words of the places[16384]
//    24 u64 tick_limit      72 i64 max_lead_ms
//    32 u64 count_limit     80 u64 seed
//    40 u64 node_bits       88 u8 count_bits, tick_shift, count_shift, counts_each_tick, form
//   128 places[16384], of 48 bytes: u64 floor, tick_limit, count_limit, node_bits, bias, tenancy
//
// The fields from `increment` to `form` never change. `form` is 0 for integers and 1 for UUIDv7.
//
// Taking n IDs, in this order
//
//   1. Read the wall clock, and then the word. If that is all ones, the daemon is using it, so read it again,
//      a bounded number of times. If it is 0, ask the daemon.
//   2. Read the terms. Ask the daemon if the low 30 bits of `lender` are 0, if `written_at_ms` is 3 s or more
//      from the clock, or if a place's `tenancy` is not the one in the reply. The cursor is the word, less a
//      place's `bias` modulo 2^64. Ask the daemon if it is below `floor`.
//   3. Unless `tick_ms` is 0, find the clock's tick. If it is past the tick of `cursor - 1`, go on from the
//      clock's tick: with `counts_each_tick` at a random count in its lower half, and otherwise at the
//      cursor's count. Ask the daemon if the cursor's tick starts more than `max_lead_ms` after the clock.
//   4. Ask the daemon if the tick or the count has reached its limit, or if the count is not that of `floor`
//      plus a multiple of `increment`. Lower n until all of its counts are below the limit.
//   5. The first number is `tick << tick_shift | node_bits | count << count_shift`. Swap the word for
//      `(tick << count_bits) + count + n * increment + bias`. If another was first, go back to reading it.
//   6. Note the last number as the handle's highest for that word. Add n to `taken_by[borrower]` or to
//      `taken_by[borrower + 1]`. The daemon sums the two, so one thread can have one to itself, and needs no
//      atomic add.
//   7. Finish the numbers by the style that came with the loan, or with the place's tenancy.
//
// Keeping a handle's IDs rising
//
// A stray write can put an earlier value in a word. So if the first number is not above the handle's highest,
// swap the word for 0 in step 5 and ask the daemon, which then skips all that the word lent. If a reply
// starts at or below the highest, the daemon has gone on from such a word: drop IDs until it is past the
// highest. But the daemon may also have been given a new state, or a serial a new format. So do that only if
// the reply is above the one before it for that name, and a serial's has the same style. For that check, a
// NEXT_TEXT with `borrows` alone gets a reply that ends with its first number, as a u64.
//
// IDs that are not returned at once may be kept for `prefetch_ms`. While a handle has any of a word's name,
// or is waiting for some, none of its threads may take from that word. The child of a fork must get a loan of
// its own.
namespace idmint::loan {

using Word = std::atomic<std::uint64_t>;

// Two values of the word from which nobody can take, whatever the terms.
inline constexpr std::uint64_t closed = 0;
inline constexpr std::uint64_t busy = ~std::uint64_t{0};  // The daemon is taking from it, for a moment.

// Terms hold for this long either side of the time at which they were written.
inline constexpr Millis term = 3s;

// How a word becomes an ID. It is fixed for the life of a loan.
struct Shape {
  std::uint64_t increment = 1;
  std::int64_t epoch_ms = 0;
  std::int64_t tick_ms = 0;  // 0 for a sequence or a serial, which don't follow the clock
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

// How far one word may go.
struct Limits {
  std::atomic<std::uint64_t> floor;  // the cursor as it was opened
  std::atomic<std::uint64_t> tick_limit;
  std::atomic<std::uint64_t> count_limit;
  std::atomic<std::uint64_t> node_bits;
};

struct Terms {
  static constexpr std::uint32_t thread_mask = 0x3FFF'FFFF;  // FUTEX_TID_MASK

  // A robust futex. It has a thread's number until the daemon ends the loan, or the kernel ends the daemon.
  std::atomic<std::uint32_t> lender;
  std::uint32_t unused = 0;
  std::atomic<std::int64_t> written_at_ms;  // Unix time
  Limits limits;                            // of the loan's own word
  Shape shape;
};

struct Place {
  Limits limits;
  std::atomic<std::uint64_t> bias;
  std::atomic<std::uint64_t> tenancy;  // a new random number for each key, and each period of a serial
};

struct Cursor {
  static constexpr std::size_t most_borrowers = 2047;

  Word word;
  std::array<std::atomic<std::uint64_t>, 2 * most_borrowers + 1> taken_by;  // counts of IDs, for the status
};

inline constexpr std::size_t most_places = 16'384;

// Only the daemon can write this file.
struct TermsFile {
  Terms terms;
  alignas(64) std::array<Place, most_places> places;
};

// Borrowers can write anything here, so the daemon trusts no value that could harm another user.
struct CursorFile {
  Cursor cursor;
  std::array<Word, most_places> words;
};

// Together they stay under 1 MiB, and only the pages that are used take memory.
static_assert(sizeof(Terms) == 96 && sizeof(TermsFile) == 786'560 && sizeof(CursorFile) == 163'840);

// One word of a loan, as a borrower knows it.
struct BorrowedWord {
  const Terms& terms;
  Word& word;
  const Place* place = nullptr;  // null for the loan's own word
  std::uint64_t tenancy = 0;
};

// Whether a reply that starts at `first` would make a handle's IDs fall, as the daemon has gone on from a
// word that was moved back. No word can take the daemon below its own earlier reply. Then it has been rewound
// or has a new state, and may never get back to the highest number that the handle has taken.
constexpr bool is_repeat(std::uint64_t first, std::uint64_t first_of_last_reply,
                         std::uint64_t highest_taken) {
  return first_of_last_reply < first && first <= highest_taken;
}

namespace detail {

// A random start in the tick's lower half spreads id % shards, as the daemon's own cursor does.
inline std::uint64_t first_count(const Shape& shape, std::uint64_t tick) {
  std::uint64_t bits = (shape.seed + tick) * 0x9E37'79B9'7F4A'7C15U;
  bits = (bits ^ bits >> 32U) * 0xD6E8'FEB8'6659'FD93U;
  return (bits ^ bits >> 32U) & shape.count_mask() >> 1U;
}

// Where the next ID is at that time: at the cursor, unless the clock has passed it. It is 0 if the cursor is
// too far ahead of the clock.
inline std::uint64_t follow_clock(const Shape& shape, std::uint64_t cursor, std::int64_t now_ms) {
  const auto elapsed_ms = static_cast<std::uint64_t>(std::max<std::int64_t>(now_ms - shape.epoch_ms, 0));
  const auto tick_ms = static_cast<std::uint64_t>(shape.tick_ms);
  // A division is slow, so it is left to the first ID of a tick.
  if (elapsed_ms >= (shape.tick_of(cursor - 1) + 1) * tick_ms) {
    const std::uint64_t tick = tick_ms > 1 ? elapsed_ms / tick_ms : elapsed_ms;
    return shape.word(tick, shape.counts_each_tick ? first_count(shape, tick) : shape.count_of(cursor));
  }
  return shape.tick_of(cursor) * tick_ms > elapsed_ms + static_cast<std::uint64_t>(shape.max_lead_ms)
             ? 0
             : cursor;
}

bool terms_hold(const BorrowedWord& lent, std::int64_t now_ms, auto& borrower) {
  const Millis age{now_ms - borrower.read(lent.terms.written_at_ms)};
  return (borrower.read(lent.terms.lender) & Terms::thread_mask) != 0 && std::chrono::abs(age) < term &&
         (lent.place == nullptr || borrower.read(lent.place->tenancy) == lent.tenancy);
}

// A stray write must not lead a borrower into the values of a host with another offset.
inline bool is_in_step(const Shape& shape, std::uint64_t floor, std::uint64_t count) {
  const std::uint64_t first = shape.count_of(floor);
  return shape.increment <= 1 || (count >= first && (count - first) % shape.increment == 0);
}

// With `FollowsClock` known, a sequence's take is a fifth shorter.
template <bool FollowsClock>
Run take(const BorrowedWord& lent, std::uint32_t wanted, auto& borrower) {
  constexpr int most_tries = 1000;
  const Limits& limits = lent.place != nullptr ? lent.place->limits : lent.terms.limits;
  const std::int64_t now_ms = borrower.now_ms(FollowsClock);
  const Shape shape = lent.terms.shape;  // A copy, since another thread may be mapping a new loan here.
  for (int tries = 0; tries < most_tries; ++tries) {
    std::uint64_t word = borrower.read(lent.word);
    if (word == busy) continue;
    if (word == closed || !terms_hold(lent, now_ms, borrower)) return {};

    const std::uint64_t bias = lent.place != nullptr ? borrower.read(lent.place->bias) : 0;
    const std::uint64_t cursor = word - bias;
    const std::uint64_t floor = borrower.read(limits.floor);
    const std::uint64_t start = FollowsClock ? follow_clock(shape, cursor, now_ms) : cursor;
    const std::uint64_t tick = shape.tick_of(start);
    const std::uint64_t count = shape.count_of(start);
    const std::uint64_t count_limit = borrower.read(limits.count_limit);
    if (cursor < floor || start < cursor || tick >= borrower.read(limits.tick_limit) ||
        count >= count_limit || !is_in_step(shape, floor, count))
      return {};

    if (wanted > 1 && shape.increment == 0) return {};  // Damaged terms must not crash the borrower.
    const auto taken = static_cast<std::uint32_t>(
        wanted == 1 ? 1 : std::min<std::uint64_t>(wanted, (count_limit - 1 - count) / shape.increment + 1));
    const Run run{tick << shape.tick_shift | borrower.read(limits.node_bits) | count << shape.count_shift,
                  shape.increment << shape.count_shift, taken};
    const bool is_repeat = run.first <= borrower.highest();
    if (!borrower.may_take()) return {};
    if (is_repeat) [[unlikely]] {
      // If another thread has moved the word on, this swap fails. Otherwise the word has gone back, and
      // closing it makes the daemon skip all that it lent.
      if (lent.word.compare_exchange_strong(word, closed)) return {};
    } else if (lent.word.compare_exchange_strong(word, start + taken * shape.increment + bias)) {
      return run;
    }
  }
  return {};
}

}  // namespace detail

// Takes from 1 to `wanted` numbers, or none if anything is unusual, and then the daemon must be asked.
//
// `borrower` has four calls, between any two of which the simulator may pause it:
//   now_ms(precise)  the Unix time, which need only be precise if it goes into an ID
//   read(atomic)     an acquiring load
//   highest()        the highest number that its handle has had of this word, which it raises afterwards
//   may_take()       a last check, just before the swap, for whatever else the borrower has read
Run take(const BorrowedWord& lent, std::uint32_t wanted, auto& borrower) {
  __builtin_prefetch(&lent.word, 1);  // A slow caller then waits for both pages at once.
  if (lent.terms.shape.tick_ms == 0) return detail::take<false>(lent, wanted, borrower);
  return detail::take<true>(lent, wanted, borrower);
}

}  // namespace idmint::loan
