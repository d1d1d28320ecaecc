#pragma once

#include <memory>

#include "daemon/core/clock/trusted_clock.hpp"
#include "daemon/core/generators/source.hpp"

namespace idmint::core {

// MySQL's AUTO_INCREMENT, with a counter for each key.
class SequenceSource final : public Source {
 public:
  SequenceSource(config::Generator config, Floor floor, const TrustedClock& clock, const SaveTracker& saves,
                 std::unique_ptr<Counters> counters)
      : Source(std::move(config), std::move(floor)),
        clock_(clock),
        saves_(saves),
        counters_(std::move(counters)) {}

  Outcome<Run> take(const std::string& name, const Want& want) override {
    return counters_->take(name, Day{}, floor_value(), want);
  }

  [[nodiscard]] std::optional<Refusal> obstacle() override {
    return counters_->obstacle(Day{}, floor_value());
  }

  [[nodiscard]] RunBounds bounds(const std::string& name) override { return counters_->bounds(name); }

  Outcome<Raised> raise(const std::string& name, std::uint64_t above, RaiseProgress& progress) override {
    if (above >= config().max) return past_max(name, above);
    Outcome<Raised> raised = counters_->raise(name, Day{}, above, floor_value(), progress);
    if (!raised || name != config().name || !config().store.empty()) return raised;
    if (!saves_.host().replaces_lost_state()) {
      if (!progress.is_dry_run) raised->change += "; each key is a counter of its own";
      return raised;
    }
    // Nobody can list the keys that the lost state had, so a raise of the generator covers them all.
    if (auto saved = progress.is_dry_run ? Outcome<>{} : edit_floor().raise(above, true, clock_.boot());
        !saved)
      return saved.blocked();
    raised->change += "; the state was lost or restored, so this covers every key too";
    return raised;
  }

  [[nodiscard]] std::optional<Offer> offer(const std::string& name) override {
    const std::optional<Segment> values = counters_->offer(name, Day{}, floor_value());
    return values ? std::optional{Offer{{0, values->first}, {1, values->end}}} : std::nullopt;
  }
  void skip_past(const std::string& name, CursorPosition last) override {
    counters_->skip_past(name, Day{}, last.count);
  }

  void stop() override { counters_->stop(); }
  void take_over(Source& old) override {
    counters_->take_over(*dynamic_cast<SequenceSource&>(old).counters_);
  }

  void describe(GeneratorReport& own, Report& report) const override {
    counters_->describe(Day{}, floor_value(), own, report);
  }

 private:
  [[nodiscard]] std::uint64_t floor_value() const {
    return std::max(floor().value().value_or(0), counters_->shared_floor());
  }

  [[nodiscard]] Refusal past_max(const std::string& name, std::uint64_t above) const {
    return {Code::invalid,
            fmt::format("{} has no ID above {}, as its max is {}; check the ID, or raise `max` first",
                        quote(name), above, config().max)};
  }

  const TrustedClock& clock_;
  const SaveTracker& saves_;
  std::unique_ptr<Counters> counters_;
};

}  // namespace idmint::core
