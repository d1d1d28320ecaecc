#pragma once

#include <deque>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "daemon/core/clock/trusted_clock.hpp"
#include "daemon/core/counters/counter_set.hpp"
#include "daemon/core/counters/reserve.hpp"
#include "daemon/core/store/store_queue.hpp"

namespace idmint::core {

// Status and `idmintd --check --online` name about this many of a generator's store keys.
inline constexpr std::size_t store_keys_shown = 10;

// A stored sequence whose counter this host has never seen.
Finding missing_counter(const config::Generator& generator, const std::string& name);
Finding rejected_counter(const config::Generator& generator, const std::string& name, const std::string& why);
Refusal store_not_heard(const config::Generator& generator);

// Counters that take their segments from a store.
//
// One atomic add gives a segment to one host, so hosts never share a value while the store keeps its data.
// Each host also saves the highest value that the store has shown it, before it uses the segment. If the
// store later shows less, it has lost data, and what follows is the subclass's policy: see loss_policies.hpp.
//
// A counter that needs the store only becomes due. What it asks for is decided as the store's next job
// starts, and the result wakes its own queue. It has at most one job with the store, and is in one of these
// conditions:
//   Usable      it issues from its segments, and asks for the next when half of the last one is gone;
//   Refused     the store has no such counter or turned the job down, and is asked again after a pause;
//   RowLocked   someone else has locked it, and requests wait while it is asked for again;
//   Unmade      the store has no such counter, and `create_keys` is finding out whether it is new;
//   MayBeMade   it is;
//   Paused      the store lost data, and other hosts' old segments must expire first;
//   Lost        the store lost data, and nothing is issued until an admin raises it, even after a restart.
//
// A sequence that is idle would have nothing for an outage, so its own counter takes a spare segment unasked.
// An admin may raise the counter from another host before the first request comes. So the spare is used only
// if the store then shows that the counter has not moved, or does not answer.
class SharedCounters : public Counters {
 public:
  struct Deps {
    const TrustedClock& clock;
    SaveTracker& saves;
    StoreQueue& store;
    Waiters& waiters;
    Notices& notices;
    const std::vector<config::Generator>& all_generators;
  };

  Outcome<Run> take(const std::string& name, Day day, std::uint64_t floor, const Want& want) override;
  [[nodiscard]] bool make_room(const std::string& name, Day day) override {
    return find(name, day) != nullptr;
  }
  [[nodiscard]] std::optional<Refusal> obstacle(Day day, std::uint64_t floor) const override;
  [[nodiscard]] RunBounds bounds(const std::string& name) override;
  Outcome<std::string> raise(const std::string& name, Day day, std::uint64_t above, std::uint64_t floor,
                             const SharedProgress& progress) override;
  Outcome<RaisePlan> plan_raise(const std::string& name, Day day, std::uint64_t above, std::uint64_t floor,
                                const SharedProgress& progress) override;
  [[nodiscard]] std::optional<Segment> offer(const std::string& name, Day day, std::uint64_t floor) override;
  void skip_past(const std::string& name, Day day, std::uint64_t last) override;
  void describe(Day day, std::uint64_t floor, GeneratorReport& own, Report& report) const override;
  void take_over(Counters& old) override;
  [[nodiscard]] std::uint64_t losses() const override { return kept_.losses; }

 protected:
  struct Rules {
    std::uint64_t smallest_segment;
    Millis segment_should_last;
    std::optional<Millis> segment_expires_after;  // counted from when it was asked for
    bool needs_durable_store;
    enum class MadeBy : std::uint8_t { admin, first_use, period_guard } made_by;
  };

  struct Usable {};
  struct Refused {
    Finding reason;
    BootMs retry_at;
  };
  struct RowLocked {
    BootMs since;
    BootMs retry_at;
  };
  struct Unmade {};
  struct MayBeMade {
    BootMs until;
    std::uint64_t failures = 0;  // the store's, when this was found out
  };
  struct Paused {
    BootMs until;
  };
  struct Lost {};

  struct HeldSegment {
    Segment values;  // The first is one of this host's.
    BootMs asked_at;
    BootMs expires = never;
  };

  struct Counter {
    explicit Counter(const CounterRecord& loaded) : saved(loaded), seen(loaded.limit) {
      if (loaded.lost) condition = Lost{};
    }

    std::variant<Usable, Refused, RowLocked, Unmade, MayBeMade, Paused, Lost> condition;
    bool is_due = false;
    bool job_in_flight = false;
    bool wants_reading = false;
    BootMs refill_until;  // Until then it wants its next segment, though no request is waiting.
    SavedCounter saved;
    std::uint64_t seen;       // The store has given out everything below this.
    UnixMs seen_at;           // 0 if that was in an earlier run
    std::uint64_t floor = 0;  // the generator's, as of the last request
    std::vector<HeldSegment> held;
    std::optional<Segment> spare;  // as the store gave it; only while none is held
    SegmentSize size;
    std::uint64_t issued_lately = 0;  // since size.last_at()
    RunCheck check;

    template <typename Condition>
    [[nodiscard]] bool is() const {
      return std::holds_alternative<Condition>(condition);
    }
    [[nodiscard]] BootMs may_ask_at() const;

    // Where its values go on, as far as this host knows.
    [[nodiscard]] std::uint64_t next() const {
      if (!held.empty()) return held.front().values.first;
      return spare && spare->end == seen ? spare->first : seen;
    }
  };

  SharedCounters(config::Generator generator, const Rules& rules, const Snapshot& start, Deps deps);

  // The counter was found missing or lower than before. Its segments have been dropped.
  virtual void on_loss(const std::string& name, Counter& counter) = 0;

  // Whether to read the generator's own counter after each probe of the store.
  [[nodiscard]] virtual bool wants_reading(const Counter& counter) const = 0;

  // Saves the counter's condition, and the highest value that the store has shown.
  void remember(const std::string& name, Counter& counter);
  void stop_making_keys();
  [[nodiscard]] Finding loss_finding(const std::string& name) const;
  [[nodiscard]] BootMs now() const { return deps_.clock.boot(); }
  [[nodiscard]] const Deps& deps() const { return deps_; }
  [[nodiscard]] const config::Generator& generator() const { return generator_; }

 private:
  using OnResult = std::function<void(Counter&, const AddResult&)>;

  // What outlasts a reload, beside the counters themselves.
  struct Kept {
    std::set<std::string> shown;            // Status gives their store keys.
    std::deque<std::string> refilled_last;  // These two are of the present day.
    BootMs late_until;  // A segment that had expired when it came counts against readiness for a while.
    bool one_ran_out = false;  // since a segment last came
    std::uint64_t losses = 0;
  };

  // These follow from the active counters, and name no others.
  struct Lists {
    std::set<std::string> lost;
    std::set<std::string> troubled;  // Status may have to name these too.
    std::set<std::string> unknown;   // The store has never shown them.
    Reserve reserve;
  };

  [[nodiscard]] Counter& own() { return *counters_.active(generator_.name); }
  Counter* find(const std::string& name, Day day);
  Counter* find(const std::string& name);
  static void start_again(Counter& counter, Day day);
  static void forget_jobs(Counter& counter);
  [[nodiscard]] std::string store_key(const std::string& name, Day day) const;
  [[nodiscard]] std::uint64_t floor_of(const Counter& counter) const;
  [[nodiscard]] bool is_guarded() const { return rules_.made_by == Rules::MadeBy::period_guard; }
  [[nodiscard]] bool more_exist(const Counter& counter) const;

  // A counter's segments.
  [[nodiscard]] std::uint64_t ids_in(const Segment& values) const;
  [[nodiscard]] std::uint64_t ids_held(const Counter& counter) const;
  [[nodiscard]] Run issue(Counter& counter, const Want& want);
  void hold(const std::string& name, Counter& counter, Segment segment, SegmentSize size);
  void add_held(Counter& counter, Segment segment, BootMs asked_at, BootMs expires);
  void add_to_reserve(const Counter& counter);
  void skip_to(HeldSegment& segment, std::uint64_t value);
  void drop_segments(Counter& counter);

  // shared_counters_spare.cpp
  [[nodiscard]] bool wants_spare(const std::string& name, const Counter& counter) const;
  StoreQueue::PlannedAdd plan_spare(Counter& counter);
  [[nodiscard]] std::uint64_t ids_spare(const Counter& counter) const;
  void use_spare(Counter& counter);

  // Its jobs with the store.
  void read_after_probe();
  void make_due(const std::string& name, Counter& counter);
  std::optional<StoreQueue::PlannedAdd> plan_add(const std::string& name);
  [[nodiscard]] const config::Generator* harmed_by_floor(const std::string& name,
                                                         const Counter& counter) const;
  StoreQueue::PlannedAdd read_beside(const std::string& name, Counter& counter,
                                     const config::Generator& other);
  StoreQueue::PlannedAdd planned(const std::string& name, Counter& counter, std::uint64_t ids,
                                 OnResult on_result);
  void submit(const std::string& name, Counter& counter, const RaiseCounter& job, OnResult on_result);
  std::function<void(const AddResult&)> in_flight(const std::string& name, Counter& counter,
                                                  OnResult on_result);
  bool accept_reading(const std::string& name, Counter& counter, const AddResult& result);
  void refuse(Counter& counter, Finding reason);

  // shared_counters_admin.cpp
  [[nodiscard]] std::optional<Refusal> check_repair(const std::string& name, const Counter& counter, Day day,
                                                    std::uint64_t above, std::uint64_t floor) const;
  Outcome<> read_for_admin(const std::string& name, Day day, const SharedProgress& progress);
  [[nodiscard]] bool awaits_repair(const std::string& name, const Counter& counter) const;
  void start_raise(const std::string& name, Counter& counter, std::uint64_t above,
                   const SharedProgress& progress);
  void repair_keys(std::uint64_t above);
  [[nodiscard]] Finding harm_finding(const std::string& name, const config::Generator& other,
                                     std::uint64_t above) const;

  // shared_counters_keys.cpp
  void await_witness(const std::string& name, Counter& counter);
  void on_witness(const std::vector<std::string>& keys, const AddResult& result);
  [[nodiscard]] bool may_make(const Counter& counter);
  void start_new_keys_above(std::uint64_t above);

  // shared_counters_status.cpp
  void track(const std::string& name, const Counter& counter);
  void update_lists(const std::string& name, const Counter& counter);
  [[nodiscard]] std::optional<Finding> problem(const std::string& name, const Counter& counter) const;
  [[nodiscard]] std::vector<Finding> first_problems(Day day) const;
  [[nodiscard]] std::optional<Millis> reserve_lasts() const;

  config::Generator generator_;
  Rules rules_;
  Deps deps_;
  SegmentSize::Rules sizing_;
  std::uint64_t floor_at_start_;
  CounterSet<Counter> counters_;
  CounterRecord new_keys_;
  std::vector<std::string> unmade_;  // They wait for the next witness.

  Lists lists_;
  Kept kept_;
};

}  // namespace idmint::core
