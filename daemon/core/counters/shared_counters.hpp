#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "daemon/core/clock/trusted_clock.hpp"
#include "daemon/core/counters/counters.hpp"
#include "daemon/core/fleet/store_queue.hpp"

namespace idmint::core {

// Status and `idmintd --check --online` name about this many of a generator's store keys.
inline constexpr std::size_t store_keys_shown = 10;

// A stored sequence whose counter this host has never seen.
Finding missing_counter(const config::Generator& generator, const std::string& name);

// Counters that take their segments from a store.
//
// One atomic add gives a segment to one host, so hosts never share a value while the store keeps its data.
// Each host also saves the highest value that the store has shown it, before it uses the segment. If the
// store later shows less, it has lost data, and what follows is the subclass's policy: see loss_policies.hpp.
//
// A counter is in one of four conditions, and in each it has at most one job with the store:
//   Usable      it issues from its segments, and asks for the next when half of the last one is gone;
//   Refused     the store has no such counter or turned the job down, and is asked again after a pause;
//   Paused      the store lost data, and other hosts' old segments must expire first;
//   Lost        the store lost data, and nothing is issued until an admin raises it, even after a restart.
class SharedCounters : public Counters {
 public:
  struct Deps {
    const TrustedClock& clock;
    SaveTracker& saves;
    StoreQueue& store;
    Notices& notices;
    const std::vector<config::Generator>& all_generators;
  };

  Outcome<Run> take(const std::string& name, Day day, std::uint64_t floor, std::uint32_t count) override;
  [[nodiscard]] RunBounds bounds(const std::string& name) override;
  Outcome<std::string> raise(const std::string& name, std::uint64_t above, std::uint64_t floor,
                             const SharedProgress& progress) override;
  void describe(Day day, std::uint64_t floor, GeneratorReport& own, Report& report) const override;

 protected:
  struct Rules {
    std::uint64_t smallest_segment;
    Millis segment_should_last;
    std::optional<Millis> segment_expires_after;  // counted from when it was asked for
    bool needs_durable_store;
    bool creates_counters;
  };

  struct Usable {};
  struct Refused {
    Finding reason;
    BootMs retry_at;
  };
  struct Paused {
    BootMs until;
  };
  struct Lost {};

  struct HeldSegment {
    Segment values;
    BootMs expires = never;
  };

  struct Counter {
    std::variant<Usable, Refused, Paused, Lost> condition;
    bool job_in_flight = false;
    SavedCounter saved;
    std::uint64_t seen = 0;  // The store has given out everything below this.
    UnixMs seen_at;          // 0 if that was in an earlier run
    std::vector<HeldSegment> held;
    SegmentSize size;
    std::uint64_t issued_lately = 0;  // since size.last_at()
    RunCheck check;

    template <typename Condition>
    [[nodiscard]] bool is() const {
      return std::holds_alternative<Condition>(condition);
    }
    [[nodiscard]] std::uint64_t values_held(BootMs now) const;
    [[nodiscard]] BootMs may_ask_at() const;
  };

  SharedCounters(config::Generator generator, const Rules& rules, const Snapshot& start, Deps deps);

  // The counter was found missing or lower than before. Its segments have been dropped.
  virtual void on_loss(const std::string& name, Counter& counter) = 0;

  // Whether to read the generator's own counter after each probe of the store.
  [[nodiscard]] virtual bool wants_reading(const Counter& counter) const = 0;

  // Saves the counter's condition, and the highest value that the store has shown.
  void remember(const std::string& name, Counter& counter);
  [[nodiscard]] Finding loss_finding(const std::string& name) const;
  [[nodiscard]] BootMs now() const { return deps_.clock.boot(); }
  [[nodiscard]] const Deps& deps() const { return deps_; }
  [[nodiscard]] const config::Generator& generator() const { return generator_; }

 private:
  Counter* find(const std::string& name);
  [[nodiscard]] std::string store_key(const std::string& name, Day day) const;
  [[nodiscard]] Add add_job(const std::string& name, const Counter& counter, std::uint64_t amount) const;
  [[nodiscard]] Finding harm_finding(const std::string& name, const config::Generator& other,
                                     std::uint64_t above) const;
  [[nodiscard]] Run issue(Counter& counter, std::uint64_t floor, std::uint32_t count);
  void refill(const std::string& name, Counter& counter, std::uint64_t floor, std::uint32_t wanted);
  bool start_raise_to_floor(const std::string& name, Counter& counter, std::uint64_t floor);
  void submit(const std::string& name, Counter& counter, Job job,
              std::function<void(Counter&, const JobResult&)> on_result);
  void add(const std::string& name, Counter& counter, SegmentSize size);
  bool accept_reading(const std::string& name, Counter& counter, const JobResult& result);
  void hold(Counter& counter, Segment segment);
  void start_raise(const std::string& name, Counter& counter, std::uint64_t above,
                   const SharedProgress& progress);
  [[nodiscard]] std::optional<Finding> problem(const std::string& name, const Counter& counter) const;

  config::Generator generator_;
  Rules rules_;
  Deps deps_;
  SegmentSize::Rules sizing_;
  std::unordered_map<std::string, Counter> counters_;
};

}  // namespace idmint::core
