#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "config/config.hpp"
#include "daemon/core/base/offer.hpp"
#include "daemon/core/base/run_check.hpp"
#include "daemon/core/state/save_tracker.hpp"
#include "daemon/core/store/jobs.hpp"

namespace idmint::core {

class StoredRaise;

// How far one admin's raise has got. It belongs to that request, so that a later one is never given its
// result.
struct RaiseProgress {
  bool is_dry_run = false;              // It refuses what a raise would, but changes nothing.
  std::optional<std::uint64_t> before;  // a local counter's highest value, or a floor
  std::optional<std::uint64_t> target;  // a serial's, which stays the same if the period changes meanwhile
  std::shared_ptr<StoredRaise> stored;

  // Such as "its counter was at 5, and is now at 9".
  [[nodiscard]] std::string show(std::string_view what, std::string_view was, std::uint64_t after) const {
    return is_dry_run ? fmt::format("{} is {}, and would be at {}", what, was, after)
                      : fmt::format("{} was {}, and is now at {}", what, was, after);
  }
};

// What a raise did, or would do.
struct Raised {
  std::string change;             // with the old value and the new
  std::vector<Finding> warnings;  // of a dry run: why it may be a mistake
};

// What a request for IDs wants.
struct Want {
  std::uint32_t count = 1;
  std::size_t queue_length = 1;  // So many requests, this one included, are waiting for the same thing.
  BootMs asked_at;
};

// The requests that wait for counters. A counter's queue has its name.
class Waiters {
 public:
  virtual ~Waiters() = default;

  [[nodiscard]] virtual std::uint64_t ids_wanted(const std::string& queue) const = 0;
  virtual void wake(const std::string& queue) = 0;
};

// One generator's counters, one for each key. `name` is "generator" or "generator:key".
//
// A counter only moves up, except that it starts again on a later day. For a serial, the day is the first of
// its period. A counter reserves a segment (a block of values) at a time, from the state or from a store, and
// issues a value only when the state on the disk has a limit above it. A restart goes on from that limit, so
// it skips values and repeats none.
class Counters {
 public:
  virtual ~Counters() = default;

  // Gives values greater than the generator's `floor`, and than the key's own.
  virtual Outcome<Run> take(const std::string& name, Day day, std::uint64_t floor, const Want& want) = 0;

  // Why take() would give nothing for the generator's own counter. It changes nothing.
  [[nodiscard]] virtual std::optional<Refusal> obstacle(Day day, std::uint64_t floor) const = 0;

  // The counter must exist, as it does after take() has given a run.
  [[nodiscard]] virtual RunBounds bounds(const std::string& name) = 0;

  // Succeeds once all later values of that day are sure to be greater than `above`, even after a crash.
  virtual Outcome<Raised> raise(const std::string& name, Day day, std::uint64_t above, std::uint64_t floor,
                                RaiseProgress& progress) = 0;

  // The values that take() would give next, as far as it would do nothing else; see Source::offer(). It
  // may reserve more.
  [[nodiscard]] virtual std::optional<Segment> offer(const std::string& name, Day day,
                                                     std::uint64_t floor) = 0;

  // Gives no value up to `last` on that day.
  virtual void skip_past(const std::string& name, Day day, std::uint64_t last) = 0;

  virtual void stop() {}

  // For a reload. `old` is of the same class, and has the same records in the state. Local counters need
  // nothing but those.
  virtual void take_over(Counters& /*old*/) {}
  virtual void describe(Day day, std::uint64_t floor, GeneratorReport& own, Report& report) const = 0;

  // The generator's floor as other hosts have set it.
  [[nodiscard]] virtual std::uint64_t shared_floor() const { return 0; }
};

// A counter's record, on its way to the disk.
class SavedCounter {
 public:
  SavedCounter() = default;
  explicit SavedCounter(const CounterRecord& loaded) : record_(loaded) { record_.lost = false; }

  [[nodiscard]] const CounterRecord& record() const { return record_; }
  [[nodiscard]] SaveNumber save() const { return save_; }

  // No value at or above this may be issued.
  [[nodiscard]] std::uint64_t durable_limit(const SaveTracker& saves) const {
    if (saves.is_durable(save_)) return record_.limit;
    return saves.is_durable(previous_save_) ? previous_limit_ : earlier_limit_;
  }

  // These two are saved with the next propose(). After start_again(), nothing may be issued until then.
  void start_again(Day day) {
    record_.day = day;
    record_.limit = previous_limit_ = earlier_limit_ = 0;
  }
  void raise_floor(std::uint64_t above) {
    if (std::exchange(record_.floor_day, record_.day) != record_.day) record_.floor = {};
    record_.floor.raise(record_.day, above);
  }

  // Has the limit reach `limit`, with a save that starts no later than `due`.
  void propose(const std::string& name, std::uint64_t limit, BootMs due, SaveTracker& saves);

 private:
  CounterRecord record_;
  SaveNumber save_ = 0;

  // The save before that one may still be in flight. If its limit were forgotten, a counter that moves during
  // every save would never have a new one.
  SaveNumber previous_save_ = 0;
  std::uint64_t previous_limit_ = 0;
  std::uint64_t earlier_limit_ = 0;  // what was durable at the last propose()
};

// Sizes a counter's segments by use: doubled when they go quickly, and cut down when they go slowly.
class SegmentSize {
 public:
  struct Rules {
    std::uint64_t least;
    std::uint64_t most;
    Millis should_last;
  };

  // The size of a segment that is reserved now, when a request wants `wanted`.
  std::uint64_t next(const Rules& rules, std::uint64_t wanted, BootMs now);

  [[nodiscard]] std::uint64_t last() const { return size_; }
  [[nodiscard]] BootMs last_at() const { return at_; }

 private:
  std::uint64_t size_ = 0;
  BootMs at_;
};

// The most that one segment may be, so that a crash can't waste much of a small range.
std::uint64_t largest_segment(const config::Generator& generator, std::uint64_t most);

// The warnings about a raise that moves the counter `name` from `before` to `after`.
std::vector<Finding> raise_warnings(const config::Generator& generator, const std::string& name, bool exists,
                                    std::uint64_t before, std::uint64_t after);

// What may be lent of `values`, whose first is the generator's. The last `kept` stay with the daemon, so that
// it is asked in time to reserve more. So does the counter's very last, so that it sees the end.
std::optional<Segment> lendable_part(const config::Generator& generator, Segment values, std::uint64_t kept);

Refusal too_many_keys(const config::Generator& generator);
Finding counter_exhausted(const config::Generator& generator, const std::string& name);

// Reports on a generator's fullest counter, `name`, whose values go on from `next`, and on its `keys`.
void describe_fullest(const std::string& name, std::uint64_t next, std::size_t keys, GeneratorReport& own,
                      Report& report);

}  // namespace idmint::core
