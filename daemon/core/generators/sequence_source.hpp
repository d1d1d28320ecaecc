#pragma once

#include <memory>

#include "daemon/core/clock/trusted_clock.hpp"
#include "daemon/core/counters/counters.hpp"
#include "daemon/core/generators/source.hpp"
#include "protocol/base/text.hpp"

namespace idmint::core {

// MySQL's AUTO_INCREMENT, with a counter for each key.
class SequenceSource final : public Source {
 public:
  SequenceSource(config::Generator config, IdSettings settings, const TrustedClock& clock, SaveTracker& saves,
                 std::unique_ptr<Counters> counters)
      : Source(std::move(config)),
        settings_(std::move(settings)),
        clock_(clock),
        saves_(saves),
        counters_(std::move(counters)) {}

  Outcome<Run> take(const std::string& name, std::uint32_t count, std::size_t /*queue_length*/) override {
    if (awaits_floor()) return floor_unknown().as_refusal(Code::unavailable);
    return counters_->take(name, Day{}, floor(), count);
  }

  [[nodiscard]] RunBounds bounds(const std::string& name) override { return counters_->bounds(name); }

  Outcome<std::string> raise(const std::string& name, std::uint64_t above) override {
    if (above >= config().max) {
      return Refusal{
          Code::invalid,
          fmt::format("{} has no ID above {}, as its max is {}; check the ID, or raise `max` first",
                      quote(name), above, config().max)};
    }
    // Nobody can list the keys that the lost state had, so a raise of the generator covers them all.
    const bool covers_keys =
        saves_.host().replaces_lost_state() && config().store.empty() && name == config().name;
    if (covers_keys && settings_.floor < above) {
      settings_.floor = above;
      saves_.write(name, settings_);
      settings_save_ = saves_.save_by(clock_.boot());
    }
    if (!saves_.is_durable(settings_save_)) return saves_.wait_for(settings_save_, clock_.boot());
    if (auto raised = counters_->raise(name, above); !raised) return raised.blocked();
    return std::string{name == config().name ? "each key is a counter of its own" : ""};
  }

  void stop() override { counters_->stop(); }

  void describe(GeneratorReport& own, Report& report) const override {
    if (awaits_floor()) report.problems.push_back(floor_unknown());
    counters_->describe(Day{}, floor(), own, report);
  }

 private:
  // After the state was lost, nothing here knows where a local sequence had got to.
  [[nodiscard]] bool awaits_floor() const {
    return saves_.host().replaces_lost_state() && config().store.empty() && !settings_.floor;
  }

  [[nodiscard]] Finding floor_unknown() const {
    return {"counter_unknown",
            fmt::format(
                "the state was made with --not-before, so {} may have issued IDs that it has no record of",
                quote(config().name)),
            fmt::format(
                "run `idmint raise {} --above N`, where N is its highest ID under any key, or 0 if it was "
                "never used",
                config().name)};
  }

  [[nodiscard]] std::uint64_t floor() const {
    return std::max(config().start_after.value_or(0), settings_.floor.value_or(0));
  }

  IdSettings settings_;
  SaveNumber settings_save_ = 0;
  const TrustedClock& clock_;
  SaveTracker& saves_;
  std::unique_ptr<Counters> counters_;
};

}  // namespace idmint::core
