#pragma once

#include <string>

#include "daemon/core/clock/trusted_clock.hpp"
#include "daemon/core/counters/counter_set.hpp"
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
        sizing_{.least = 32, .most = largest_segment(generator_, 1U << 30U), .should_last = 5s},
        counters_(generator_, start, saves),
        past_keys_(start.other_keys_of(generator_.name)) {}

  Outcome<Run> take(const std::string& name, Day day, std::uint64_t floor, const Want& want) override {
    Counter* counter = find(name, day);
    if (counter == nullptr) return too_many_keys(generator_);
    // After a rewind, this key may have counted on this day before its record was dropped.
    if (name != generator_.name) floor = std::max(floor, past_keys_.floor_on(day));

    const config::Progression& progression = generator_.progression;
    const std::uint64_t first = progression.first_from(counter->next_on(day, floor));
    const std::uint64_t durable = counter->saved.durable_limit(saves_);
    const std::uint64_t ready = progression.count_in(first, std::min(durable, generator_.max + 1));
    const Run run{first, progression.increment,
                  static_cast<std::uint32_t>(std::min<std::uint64_t>(want.count, ready))};
    if (run.count > 0) counter->next = run.last() + 1;
    counters_.note_next(name, day, std::max(first, counter->next));
    if (first > generator_.max) return counter_exhausted(generator_, name).as_refusal(Code::exhausted);

    // The next segment is reserved when half of this one is gone, so that steady use never waits.
    const bool low = ready - run.count <= counter->size.last() / 2;
    if (low && counter->saved.record().limit == durable && durable <= generator_.max)
      reserve_ahead(name, *counter, std::max(first, durable), want.count);
    if (run.count == 0) return saves_.wait_for(counter->saved.save(), clock_.boot());
    return run;
  }

  [[nodiscard]] std::optional<Refusal> obstacle(Day day, std::uint64_t floor) const override {
    const Counter& own = *counters_.active(generator_.name);
    const std::uint64_t first = generator_.progression.first_from(own.next_on(day, floor));
    if (first > generator_.max)
      return counter_exhausted(generator_, generator_.name).as_refusal(Code::exhausted);
    const bool has_reserve = day <= own.saved.record().day && first < own.saved.durable_limit(saves_);
    return has_reserve ? std::nullopt : saves_.disk().outage(clock_.boot());
  }

  [[nodiscard]] RunBounds bounds(const std::string& name) override {
    Counter& counter = *counters_.active(name);
    return {counter.check, counter.saved.durable_limit(saves_)};
  }

  Outcome<Raised> raise(const std::string& name, Day day, std::uint64_t above, std::uint64_t floor,
                        RaiseProgress& progress) override {
    if (!progress.before) {
      const std::optional<Counter> was = counters_.peek(name, day);
      if (!was) return too_many_keys(generator_);
      progress.before = was->next_on(day, floor) - 1;
      if (!progress.is_dry_run) raise_now(name, day, above, floor);
    }
    const std::uint64_t after = std::max(*progress.before, above);
    Raised raised{progress.show("its counter", fmt::format("at {}", *progress.before), after)};
    if (progress.is_dry_run) {
      raised.warnings = raise_warnings(generator_, name, counters_.has(name, day), *progress.before, after);
      return raised;
    }
    // Its period may have ended meanwhile, and the key must then take no room in the next.
    const Counter* counter = counters_.active(name);
    if (counter != nullptr && !saves_.is_durable(counter->saved.save()))
      return saves_.wait_for(counter->saved.save(), clock_.boot());
    return raised;
  }

  [[nodiscard]] std::optional<Segment> offer(const std::string& name, Day day, std::uint64_t floor) override {
    Counter* counter = counters_.active(name);
    if (counter == nullptr || counter->saved.record().day != day) return std::nullopt;
    const Segment values{generator_.progression.first_from(counter->next_on(day, floor)),
                         counter->saved.durable_limit(saves_)};
    const auto has_reserved = [&] {
      return counter->saved.record().limit > values.end || values.end > generator_.max;
    };
    // This reserves sooner than take() would, so that a steady borrower never has to ask.
    if (!has_reserved() &&
        generator_.progression.count_in(values.first, values.end) < counter->size.last() * 3 / 4)
      reserve_ahead(name, *counter, std::max(values.first, values.end), 1);
    return lendable_part(generator_, values, has_reserved() ? 0 : counter->size.last() / 2);
  }

  void skip_past(const std::string& name, Day day, std::uint64_t last) override {
    Counter* counter = counters_.active(name);
    if (counter == nullptr || counter->saved.record().day != day) return;
    counter->next = std::max(counter->next, last + 1);
    counters_.note_next(name, day, counter->next);
  }

  // Lowers each limit to just past what was issued, so that a clean stop leaves no gap.
  void stop() override {
    for (const auto& [name, counter] : counters_.all_active()) {
      CounterRecord record = counter.saved.record();
      if (std::exchange(record.limit, counter.next) != counter.next) saves_.write(name, record);
    }
  }

  void describe(Day day, std::uint64_t floor, GeneratorReport& own, Report& report) const override {
    auto fullest = counters_.fullest(day);
    if (const std::uint64_t next = counters_.active(generator_.name)->next_on(day, floor);
        next >= fullest.next)
      fullest = {generator_.name, day, next};
    describe_fullest(fullest.name, fullest.next, counters_.keys(day), own, report);
    own.counters->positions =
        counters_.positions(day, [&](const Counter& counter) { return counter.next_on(day, floor); });

    const config::Progression& progression = generator_.progression;
    if (progression.increment > 1 && generator_.states_offset)
      own.unique_by = fmt::format("offset {} of {}", progression.offset, progression.increment);
  }

 private:
  struct Counter {
    explicit Counter(const CounterRecord& loaded) : next(loaded.limit), saved(loaded) {}

    std::uint64_t next;  // No value at or above this was issued.
    SavedCounter saved;
    SegmentSize size;
    RunCheck check;

    // The lowest value that it could issue on `day`.
    [[nodiscard]] std::uint64_t next_on(Day day, std::uint64_t floor) const {
      return std::max({day > saved.record().day ? 0 : next, floor + 1, saved.record().floor_on(day) + 1});
    }
  };

  // Null when there is no room for a new key.
  Counter* find(const std::string& name, Day day) {
    counters_.move_to(day);
    Counter* counter = counters_.find(name);
    if (counter != nullptr && day > counter->saved.record().day) {
      counter->next = 0;
      counter->saved.start_again(day);
    }
    return counter;
  }

  void raise_now(const std::string& name, Day day, std::uint64_t above, std::uint64_t floor) {
    Counter* counter = find(name, day);
    IDMINT_ASSERT(counter != nullptr);
    counter->saved.raise_floor(above);
    counter->saved.propose(name, 0, clock_.boot(), saves_);
    counters_.note_next(name, day, counter->next_on(day, floor));
    counters_.show(name);
  }

  void reserve_ahead(const std::string& name, Counter& counter, std::uint64_t from, std::uint32_t wanted) {
    // A slow counter delays its save for a moment, so that others can share it.
    const Millis max_delay = std::min((clock_.boot() - counter.size.last_at()) / 8, Millis{250});
    const std::uint64_t size = counter.size.next(sizing_, wanted, clock_.boot());
    const std::uint64_t limit = std::min(from + size * generator_.progression.increment, generator_.max + 1);
    counter.saved.propose(name, limit, clock_.boot() + max_delay, saves_);
    counters_.show(name);
  }

  config::Generator generator_;
  const TrustedClock& clock_;
  SaveTracker& saves_;
  SegmentSize::Rules sizing_;
  CounterSet<Counter> counters_;
  CounterRecord past_keys_;
};

}  // namespace idmint::core
