#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "daemon/core/base/now.hpp"
#include "daemon/core/counters/counter_guard.hpp"

namespace idmint::core {

// The number of IDs in all of a generator's segments, kept as they come and go, so that status need not
// count.
class ReserveCount {
 public:
  void add(BootMs expires, std::uint64_t ids, BootMs now) {
    by_expiry_.erase(by_expiry_.begin(), by_expiry_.upper_bound(now));
    by_expiry_[expires] += ids;
  }

  void remove(BootMs expires, std::uint64_t ids) {
    if (const auto found = by_expiry_.find(expires); found != by_expiry_.end())
      found->second -= std::min(found->second, ids);
  }

  [[nodiscard]] std::uint64_t total(BootMs now) const {
    std::uint64_t ids = 0;
    for (auto entry = by_expiry_.upper_bound(now); entry != by_expiry_.end(); ++entry) ids += entry->second;
    return ids;
  }

 private:
  std::map<BootMs, std::uint64_t> by_expiry_;  // The segments of one exchange expire together.
};

// Counters that take their segments from a store.
//
// One atomic add gives a segment to one host. The host saves the highest value that the store has shown it
// before it uses the segment. CounterGuard deals with a store that loses data.
//
// A counter that needs the store is only marked as due. What it asks for is decided when the store's next job
// starts, so no backlog of stale jobs can build up, and the result wakes just its own queue. It asks for the
// next segment when half of the last one is gone. An idle sequence would have nothing for an outage, so its
// own counter takes a segment unasked.
//
// A serial has one counter for each period. A single counter that held the period too would be simpler, but
// then one host with a wrong clock would move the whole fleet's date for good.
class SharedCounters final : public Counters, private Fleet::Member {
 public:
  struct Deps {
    const TrustedClock& clock;
    SaveTracker& saves;
    Fleet& fleet;
    Waiters& waiters;
    Notices& notices;
    const std::vector<config::Generator>& all_generators;
  };

  // This bounds how long a host goes on with daily values that a store has forgotten.
  static constexpr Millis daily_expiry = 2s;

  SharedCounters(config::Generator generator, const Snapshot& start, Deps deps);

  Outcome<Run> take(const std::string& name, Day day, std::uint64_t floor, const Want& want) override;
  [[nodiscard]] std::optional<Refusal> obstacle(Day day, std::uint64_t floor) const override;
  [[nodiscard]] RunBounds bounds(const std::string& name) override;
  Outcome<Raised> raise(const std::string& name, Day day, std::uint64_t above, std::uint64_t floor,
                        RaiseProgress& progress) override;
  [[nodiscard]] std::optional<Segment> offer(const std::string& name, Day day, std::uint64_t floor) override;
  void skip_past(const std::string& name, Day day, std::uint64_t last) override;
  void describe(Day day, std::uint64_t floor, GeneratorReport& own, Report& report) const override;
  void take_over(Counters& old) override;
  [[nodiscard]] std::uint64_t shared_floor() const override { return guard_.floor(); }

 private:
  friend class StoredRaise;

  using Counter = StoredCounter;
  using Usable = Counter::Usable;
  using Refused = Counter::Refused;
  using RowLocked = Counter::RowLocked;
  using HeldSegment = Counter::HeldSegment;
  using OnResult = std::function<void(Counter&, const AddResult&)>;

  // What outlasts a reload, beside the counters themselves.
  struct Kept {
    std::deque<std::string> refilled_last;  // of the present day
    BootMs late_until;  // A segment that had expired when it came counts against readiness for a while.
    bool one_ran_out = false;  // since a segment last came
    std::optional<std::uint64_t> raises_seen;
  };

  // These follow from the active counters, and name no others.
  struct Lists {
    std::set<std::string> failing;  // refused or locked; status may have to name these
    std::set<std::string> unknown;  // The store has never shown them.
    ReserveCount reserve;
  };

  [[nodiscard]] BootMs now() const { return deps_.clock.boot(); }
  [[nodiscard]] const Health& health() const { return deps_.fleet.store().health(); }
  [[nodiscard]] bool is_sequence() const { return generator_.type == config::Type::sequence; }
  [[nodiscard]] Counter& own() { return counters_.own(); }
  Counter* find(const std::string& name, Day day);
  Counter* find_or_make_room(const std::string& name);
  [[nodiscard]] bool more_exist(const Counter& counter) const;

  // A counter's segments.
  [[nodiscard]] std::uint64_t ids_in(const Segment& values) const;
  [[nodiscard]] std::uint64_t ids_held(const Counter& counter) const;
  [[nodiscard]] Run issue(Counter& counter, const Want& want);
  void keep_segment(const std::string& name, Counter& counter, Segment segment, SegmentSize size);
  void add_to_reserve(const Counter& counter);
  void skip_to(HeldSegment& segment, std::uint64_t value);
  void skip_to(Counter& counter, std::uint64_t value);

  // shared_counters_adds.cpp
  [[nodiscard]] bool wants_idle_segment(const Counter& own) const;
  void read_soon(const std::string& name, Counter& counter);
  void read_failing();
  void make_due(const std::string& name, Counter& counter);
  std::optional<StoreQueue::PlannedAdd> plan_add(const std::string& name);
  StoreQueue::PlannedAdd read_created_flag(const std::string& name, Counter& counter, std::string key);
  std::optional<StoreQueue::PlannedAdd> read_before_risky_raise(const std::string& name, Counter& counter,
                                                                const Add& add);
  StoreQueue::PlannedAdd planned(const std::string& name, Counter& counter, Add add, OnResult on_result);
  bool accept(const std::string& name, Counter& counter, std::uint64_t seen, const AddResult& result);
  void drop_reserve() override;
  void on_admin_change() override;
  void on_store_answer() override;

  // shared_counters_status.cpp
  void track(const std::string& name, const Counter& counter);
  void update_lists(const std::string& name, const Counter& counter);
  [[nodiscard]] std::optional<Finding> problem(const std::string& name, const Counter& counter) const;
  [[nodiscard]] std::vector<Finding> first_problems(Day day) const;
  [[nodiscard]] std::optional<Millis> reserve_lasts() const;
  [[nodiscard]] Finding range_conflict_finding(const std::string& name, const config::Generator& other,
                                               std::uint64_t above) const;

  config::Generator generator_;
  Deps deps_;
  std::optional<Millis> expiry_;  // of a segment, counted from when it was asked for
  SegmentSize::Rules sizing_;
  CounterSet<Counter> counters_;
  CounterGuard guard_;
  Lists lists_;
  Kept kept_;
};

}  // namespace idmint::core
