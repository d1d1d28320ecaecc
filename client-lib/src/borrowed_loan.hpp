#pragma once

#include <algorithm>
#include <atomic>
#include <ctime>

#include "client-lib/src/key_places.hpp"
#include "protocol/base/descriptor.hpp"
#include "protocol/wire/frame.hpp"
#include "protocol/wire/loan.hpp"

namespace idmint::client {

// A handle's loan. All zeros is no loan, and that is how the child of a fork finds it: the pages are not
// inherited, as the child may be about to become another user.
//
// Any thread may take from a place, and from the loan's own word while that is open, with no lock. The handle
// shuts the own word whenever it has IDs of that name in a buffer or is fetching some, since those would be
// lower than one that was taken directly. All calls but the first three need one caller at a time.
class BorrowedLoan {
 public:
  // A caller that takes so many directly is sent to the handle, which checks whether a buffer would be
  // faster.
  static constexpr std::uint32_t check_every = 256;

  // These give from 1 to `wanted` numbers, or none.
  Run take_directly(const IdStyle* style, std::uint32_t wanted) {
    const std::uint64_t opening = openings_.load(std::memory_order_acquire);
    if (opening % 2 == 0 || own_style_.load(std::memory_order_acquire) != style) return {};
    // Threads may lose each other's additions, which only delays the check.
    const std::uint32_t before = direct_takes_.load(std::memory_order_relaxed);
    if (before >= check_every && may_buffer_.load(std::memory_order_relaxed)) return {};
    const Run run = take_own(wanted, opening);
    direct_takes_.store(before + run.count, std::memory_order_relaxed);
    return {run.first, run.stride, run.count};  // GCC copies a whole Run through memory, and stalls on it.
  }

  // The handle must have seen has_place() for it.
  Run take_placed(const KeyPlaces::Found& found, std::uint32_t wanted) {
    const auto [index, tenancy] = found.place();
    OfPlace borrower{{}, found};
    const Run run = loan::take({terms_->terms, cursors_->words[index], &terms_->places[index], tenancy},
                               wanted, borrower);
    if (run.count == 0) return run;
    found.raise_highest(run.last());
    count(run.count);
    return run;
  }

  [[nodiscard]] bool is_open() const { return openings_.load(std::memory_order_acquire) % 2 == 1; }
  void shut() { openings_ += openings_ % 2; }
  void open() {
    if (own_style_ != nullptr) openings_ |= 1U;
  }

  // These need the own word to be shut.
  Run take(const IdStyle* style, std::uint32_t wanted) {
    return own_style_ == style ? take_own(wanted, openings_) : Run{};
  }
  void set_own_style(const IdStyle* style) { own_style_ = is_whole_ ? style : nullptr; }

  // It stays shut until the next loan.
  void give_up_own_word() {
    shut();
    own_style_ = nullptr;
    is_whole_ = false;
  }

  // It leaves the own word shut, and with no style.
  void replace(const LoanNote& note, const Descriptor& terms, const Descriptor& cursors);

  // Whether the loan that is mapped goes on, and has that place.
  [[nodiscard]] bool has_place(PlaceNote place) const;

  // How many were taken directly since the last call.
  std::uint32_t count_direct_takes() { return std::min(direct_takes_.exchange(0), max_run_count); }
  [[nodiscard]] Millis window() const { return window_; }

  // Takes the first number of each of the daemon's replies for the own word's name, and highest() from before
  // the request.
  [[nodiscard]] bool is_own_repeat(std::uint64_t first, std::uint64_t highest_before);

  // The highest number that the handle has taken from an own word, or 0. It lies in the borrower's own
  // memory, so it shows when an earlier value has been written over the word.
  [[nodiscard]] std::uint64_t highest() const {
    return std::max(highest_of_favoured_.load(std::memory_order_acquire),
                    highest_of_others_.load(std::memory_order_acquire));
  }

  // No other thread may be using it.
  void unmap();

 private:
  // These three are what loan::take() needs.
  struct Reader {
    static std::int64_t now_ms(bool precise) {
      timespec time;  // NOLINT(cppcoreguidelines-pro-type-member-init): filled next
      ::clock_gettime(precise ? CLOCK_REALTIME : CLOCK_REALTIME_COARSE, &time);
      return std::int64_t{time.tv_sec} * 1000 + static_cast<std::uint32_t>(time.tv_nsec) / 1'000'000;
    }

    template <typename Value>
    static Value read(const std::atomic<Value>& shared) {
      return shared.load(std::memory_order_acquire);
    }
  };

  // A refill that had moved the word before it was read shows in may_take(), and a later one makes the swap
  // fail.
  struct OfOwnWord : Reader {
    const BorrowedLoan& loan;
    std::uint64_t opening;

    [[nodiscard]] std::uint64_t highest() const { return loan.highest(); }
    [[nodiscard]] bool may_take() const { return read(loan.openings_) == opening; }
  };

  struct OfPlace : Reader {
    const KeyPlaces::Found& found;

    [[nodiscard]] std::uint64_t highest() const { return found.highest(); }
    [[nodiscard]] bool may_take() const { return found.still_holds(); }
  };

  Run take_own(std::uint32_t wanted, std::uint64_t opening) {
    OfOwnWord borrower{{}, *this, opening};
    const Run run = loan::take({terms_->terms, cursors_->cursor.word}, wanted, borrower);
    if (run.count == 0) return run;
    if (is_favoured_thread()) {
      highest_of_favoured_.store(run.last(), std::memory_order_release);
    } else {
      std::uint64_t before = highest_of_others_.load(std::memory_order_relaxed);
      while (before < run.last() &&
             !highest_of_others_.compare_exchange_weak(before, run.last(), std::memory_order_release)) {
      }
    }
    count(run.count);
    return run;
  }

  // A locked write costs as much as the swap itself. So one thread has a count and a highest number of its
  // own, for good. It is the first that takes IDs once the handle is in real use, which is often the only
  // one.
  [[nodiscard]] bool is_favoured_thread() const {
    // Unlike pthread_self(), this is no call.
    return favoured_thread_.load(std::memory_order_relaxed) == __builtin_thread_pointer();
  }

  void count(std::uint32_t taken) {
    auto* counts = &cursors_->cursor.taken_by[borrower_.load(std::memory_order_relaxed)];
    if (is_favoured_thread())
      return counts[1].store(counts[1].load(std::memory_order_relaxed) + taken, std::memory_order_relaxed);
    counts[0].fetch_add(taken, std::memory_order_relaxed);
    const void* nobody = nullptr;
    if (favoured_thread_ == nobody && ++takes_before_favour_ > check_every)
      favoured_thread_.compare_exchange_strong(nobody, __builtin_thread_pointer());
  }

  std::atomic<std::uint64_t> openings_;  // odd while the own word is open
  std::atomic<const IdStyle*> own_style_;
  loan::TermsFile* terms_;  // These two never change once they are set.
  loan::CursorFile* cursors_;
  std::atomic<const void*> favoured_thread_;
  std::atomic<std::uint16_t> borrower_;
  std::atomic<bool> may_buffer_;
  bool is_whole_;  // Both files are mapped, and are of one loan.
  Millis window_;
  std::uint64_t last_asked_;  // as given to is_own_repeat()

  // Every take writes these, so they have a cache line to themselves.
  alignas(64) std::atomic<std::uint64_t> highest_of_favoured_;
  std::atomic<std::uint64_t> highest_of_others_;
  std::atomic<std::uint32_t> direct_takes_;
  std::atomic<std::uint32_t> takes_before_favour_;
};

}  // namespace idmint::client
