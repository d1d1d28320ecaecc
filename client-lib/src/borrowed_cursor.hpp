#pragma once

#include <atomic>
#include <ctime>

#include "protocol/base/descriptor.hpp"
#include "protocol/wire/frame.hpp"
#include "protocol/wire/loan.hpp"

namespace idmint::client {

// A handle's loan of its generator's cursor. All zeros is no loan, and that is how the child of a fork finds
// it: the pages are not inherited, as the child may be about to become another user.
//
// Any thread may take from it directly, with no lock, except while it is shut. The handle shuts it whenever
// it has IDs in a buffer or is fetching some, since those would be lower than one that was taken directly.
// All calls but the first two need the handle's lock.
class BorrowedCursor {
 public:
  // A caller that takes so many directly is sent to the handle once, which checks whether a buffer would be
  // faster.
  static constexpr std::uint32_t check_every = 256;

  // From 1 to `wanted` values of that form, or none.
  Run take_directly(Form form, std::uint32_t wanted) {
    const std::uint64_t opening = openings_.load(std::memory_order_acquire);
    if (opening % 2 == 0 || form_.load(std::memory_order_acquire) != form) return {};
    if (may_buffer_.load(std::memory_order_acquire) &&
        own_count().load(std::memory_order_relaxed) % check_every == check_every - 1)
      return {};
    return take(wanted, opening);
  }

  [[nodiscard]] bool is_open() const { return openings_.load(std::memory_order_acquire) % 2 == 1; }
  void shut() { openings_ += openings_ % 2; }
  void open() {
    if (is_held()) openings_ |= 1U;
  }

  // These need it to be shut.
  Run take(Form form, std::uint32_t wanted) {
    const Run run = is_held() && form_ == form ? take(wanted, openings_) : Run{};
    counted_ += run.count;
    return run;
  }
  void replace(const LoanNote& note, const Descriptor& terms, const Descriptor& cursor);

  // How many were taken directly since the last call.
  std::uint32_t count_direct_takes();
  [[nodiscard]] Millis window() const { return window_; }

  // Takes the first number of each of the daemon's replies for the handle's name, and says whether the reply
  // would make the handle's IDs fall. That happens when the daemon has gone on from a cursor that was moved
  // back.
  [[nodiscard]] bool is_repeat(std::uint64_t first_asked);
  [[nodiscard]] std::uint64_t highest_taken() const { return highest_.get(); }

  // No other thread may be using it.
  void unmap();

 private:
  static constexpr Form no_form = Form::uuid4;  // which nobody takes from a cursor

  struct Borrower {
    const std::atomic<std::uint64_t>& openings;
    std::uint64_t opening;

    static std::int64_t now_ms(bool precise) {
      timespec time;  // NOLINT(cppcoreguidelines-pro-type-member-init): filled next
      ::clock_gettime(precise ? CLOCK_REALTIME : CLOCK_REALTIME_COARSE, &time);
      return std::int64_t{time.tv_sec} * 1000 + time.tv_nsec / 1'000'000;
    }

    template <typename Value>
    static Value read(const std::atomic<Value>& shared) {
      return shared.load(std::memory_order_acquire);
    }

    // A refill that had moved the word before it was read shows here, and a later one makes the swap fail.
    [[nodiscard]] bool may_take() const { return read(openings) == opening; }
  };

  Run take(std::uint32_t wanted, std::uint64_t opening) {
    Borrower borrower{openings_, opening};
    const Run run = loan::take(*terms_, *cursor_, wanted, borrower, highest_);
    if (run.count == 0) return run;
    highest_.raise_to(run.last());
    own_count().fetch_add(run.count, std::memory_order_relaxed);
    return run;
  }

  [[nodiscard]] bool is_held() const { return terms_ != nullptr; }
  std::atomic<std::uint64_t>& own_count() {
    return cursor_->taken_by[borrower_.load(std::memory_order_acquire)];
  }

  std::atomic<std::uint64_t> openings_;  // odd while it is open
  loan::Terms* terms_;                   // These two never change once they are set.
  loan::Cursor* cursor_;
  std::atomic<std::uint16_t> borrower_;
  std::atomic<Form> form_;
  std::atomic<bool> may_buffer_;
  Millis window_;
  std::uint64_t counted_;                // own_count(), less the direct takes that have not been reported
  std::uint64_t last_asked_;             // as given to is_repeat()
  alignas(64) loan::HighestId highest_;  // Every take writes it, so it has a cache line to itself.
};

}  // namespace idmint::client
