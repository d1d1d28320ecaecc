#pragma once

#include "daemon/core/counters/shared_counters.hpp"
#include "daemon/core/state/possible_duplicates.hpp"

// What the kinds of shared counter do about a store that has lost data.
namespace idmint::core {

// A sequence's value is its whole ID, so a value that is given twice is a duplicate. It never makes a missing
// counter, wants a store that loses nothing, and stops after a loss until an admin raises it.
class SharedSequenceCounters : public SharedCounters {
 public:
  SharedSequenceCounters(const config::Generator& generator, const Snapshot& start, Deps deps,
                         Rules::MadeBy made_by = Rules::MadeBy::admin)
      : SharedCounters(generator, {32, 5min, std::nullopt, !generator.accept_data_loss, made_by}, start,
                       deps) {}

 private:
  void on_loss(const std::string& name, Counter& counter) override {
    counter.condition = Lost{};
    remember(name, counter);
    deps().notices.push_back(loss_finding(name).as_notice(Severity::error));
    if (generator().create_keys) stop_making_keys();
  }

  [[nodiscard]] bool wants_reading(const Counter& counter) const override { return !counter.is<Lost>(); }
};

// A serial is as strict, but a PeriodGuard makes its counters and watches the store.
class SharedSerialCounters final : public SharedSequenceCounters {
 public:
  SharedSerialCounters(const config::Generator& generator, const Snapshot& start, Deps deps)
      : SharedSequenceCounters(generator, start, deps, Rules::MadeBy::period_guard) {}

 private:
  // A period's counter may not have been made yet, and may be deleted once the period is over.
  [[nodiscard]] bool wants_reading(const Counter& counter) const override {
    const Day period = generator().serial().period_of(generator().zone.date_at(deps().clock.now()));
    const bool is_in_use = counter.seen > 0 && counter.saved.record().day >= period;
    return counter.is<Refused>() || (is_in_use && !counter.is<Lost>());
  }
};

// A daily ID also has the second, so a count can safely be used again in a later one. Segments expire
// quickly, which bounds how long any host goes on with values that the store has forgotten. After a loss the
// counter waits that long, and goes on.
// That protects nothing from a host whose clock differs, or that took the lower values before this one
// noticed, so the loss is also reported as possible duplicates.
class SharedDailyCounters final : public SharedCounters {
 public:
  static constexpr Millis expiry = 2s;

  SharedDailyCounters(const config::Generator& generator, const Snapshot& start, Deps deps)
      : SharedCounters(generator, {1, expiry / 4, expiry, false, Rules::MadeBy::first_use}, start, deps) {}

 private:
  void on_loss(const std::string& /*name*/, Counter& counter) override {
    // An old segment's last second must be over before its values are used again.
    counter.condition = Paused{now() + expiry + 1s};
    counter.seen = 0;
    counter.saved.start_again(counter.saved.record().day);

    // The store was whole when this host last saw it, which was today at the earliest.
    const UnixMs day_began = counter.saved.record().day - generator().utc_offset;
    const UnixMs present = std::max(deps().clock.now(), deps().saves.host().watermark);
    report_possible_duplicates(
        fmt::format("the store {} lost data, and gave out values for IDs of {} a second time",
                    quote(generator().store), quote(generator().name)),
        {std::min(std::max(counter.seen_at, day_began), present) - expiry, present + expiry}, now(),
        deps().saves, deps().notices);
  }

  [[nodiscard]] bool wants_reading(const Counter& counter) const override { return counter.is<Refused>(); }
};

}  // namespace idmint::core
