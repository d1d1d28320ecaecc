#pragma once

#include <string>
#include <unordered_map>

#include "daemon/core/clock/trusted_clock.hpp"
#include "daemon/core/counters/counters.hpp"
#include "protocol/base/text.hpp"

namespace idmint::core {

// Counters that reserve their segments in this host's state.
class LocalCounters final : public Counters {
 public:
  LocalCounters(config::Generator generator, const Snapshot& start, const TrustedClock& clock,
                SaveTracker& saves)
      : generator_(std::move(generator)),
        clock_(clock),
        saves_(saves),
        sizing_{.least = 32, .most = largest_segment(generator_, 1U << 30U), .should_last = 5s} {
    counters_[generator_.name] = {};
    start.for_each_counter(generator_.name, [this](const std::string& name, const CounterRecord& record) {
      counters_[name] = {record.day, record.limit, CounterLimit{record.limit}};
    });
  }

  Outcome<Run> take(const std::string& name, Day day, std::uint64_t floor, std::uint32_t count) override {
    Counter* counter = find(name);
    if (counter == nullptr) return too_many_keys(generator_);
    if (day > counter->day) *counter = {.day = day, .size = counter->size, .check = counter->check};

    const config::Progression& progression = generator_.progression;
    const std::uint64_t first = progression.first_from(std::max(counter->next, floor + 1));
    if (first > generator_.max) return counter_exhausted(generator_, name).as_refusal(Code::exhausted);

    const std::uint64_t durable = counter->limit.durable(saves_);
    const std::uint64_t ready = progression.count_in(first, std::min(durable, generator_.max + 1));
    const Run run{first, progression.increment,
                  static_cast<std::uint32_t>(std::min<std::uint64_t>(count, ready))};
    if (run.count > 0) counter->next = run.last() + 1;

    // The next segment is reserved when half of this one is gone, so that steady use never waits.
    const bool low = ready - run.count <= counter->size.last() / 2;
    if (low && counter->limit.proposed() == durable && durable <= generator_.max)
      reserve_ahead(name, *counter, std::max(first, durable), count);
    if (run.count == 0) return saves_.wait_for(counter->limit.save(), clock_.boot());
    return run;
  }

  [[nodiscard]] RunBounds bounds(const std::string& name) override {
    Counter& counter = counters_.at(name);
    return {counter.check, counter.limit.durable(saves_)};
  }

  Outcome<> raise(const std::string& name, std::uint64_t above) override {
    Counter* counter = find(name);
    if (counter == nullptr) return too_many_keys(generator_);
    counter->next = std::max(counter->next, above + 1);
    if (counter->limit.durable(saves_) > above) return {};
    if (counter->limit.proposed() <= above)
      counter->limit.propose(name, {counter->day, above + 1}, clock_.boot(), saves_);
    return saves_.wait_for(counter->limit.save(), clock_.boot());
  }

  // Lowers each limit to just past what was issued, so that a clean stop leaves no gap.
  void stop() override {
    for (const auto& [name, counter] : counters_) {
      if (counter.next != counter.limit.proposed())
        saves_.write(name, CounterRecord{counter.day, counter.next});
    }
  }

  void describe(Day day, std::uint64_t floor, GeneratorReport& own, Report& report) const override {
    const auto next_of = [day](const auto& entry) { return entry.second.day < day ? 0 : entry.second.next; };
    const auto& fullest = *std::ranges::max_element(counters_, {}, next_of);
    describe_fullest(fullest.first, std::max(next_of(fullest), floor + 1), keys(), own, report);

    const config::Progression& progression = generator_.progression;
    if (progression.increment > 1)
      own.unique_by = fmt::format("offset {} of {}", progression.offset, progression.increment);
  }

 private:
  struct Counter {
    Day day;
    std::uint64_t next = 0;  // No value at or above this was issued.
    CounterLimit limit;
    SegmentSize size;
    RunCheck check;
  };

  // Null when there is no room for a new key.
  Counter* find(const std::string& name) {
    if (const auto found = counters_.find(name); found != counters_.end()) return &found->second;
    return keys() < generator_.max_keys ? &counters_[name] : nullptr;
  }

  void reserve_ahead(const std::string& name, Counter& counter, std::uint64_t from, std::uint32_t wanted) {
    // A slow counter delays its save for a moment, so that others can share it.
    const Millis max_delay = std::min((clock_.boot() - counter.size.last_at()) / 8, Millis{250});
    const std::uint64_t size = counter.size.next(sizing_, wanted, clock_.boot());
    const std::uint64_t limit = std::min(from + size * generator_.progression.increment, generator_.max + 1);
    counter.limit.propose(name, {counter.day, limit}, clock_.boot() + max_delay, saves_);
  }

  [[nodiscard]] std::size_t keys() const { return counters_.size() - 1; }

  config::Generator generator_;
  const TrustedClock& clock_;
  SaveTracker& saves_;
  SegmentSize::Rules sizing_;
  std::unordered_map<std::string, Counter> counters_;
};

}  // namespace idmint::core
