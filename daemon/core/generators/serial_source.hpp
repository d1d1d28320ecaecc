#pragma once

#include <memory>

#include "daemon/core/clock/tick_gate.hpp"
#include "daemon/core/generators/source.hpp"

namespace idmint::core {

// A period above a counter that starts again in each one. See Serial for the number that they make.
//
// The period follows the trusted clock in the generator's zone, but never falls: each new one becomes the
// floor, which is saved no later than its first count. So a clock, a zone or a tzdata that goes back only
// makes a period last longer.
class SerialSource final : public Source {
 public:
  SerialSource(config::Generator config, Floor floor, TickGate& gate, const SaveTracker& saves,
               std::unique_ptr<Counters> counters);

  Outcome<Run> take(const std::string& name, const Want& want) override;
  [[nodiscard]] std::optional<Refusal> obstacle() override;
  [[nodiscard]] RunBounds bounds(const std::string& name) override;

  // `above` is a serial's number, or else a count in the present period.
  Outcome<Raised> raise(const std::string& name, std::uint64_t above, RaiseProgress& progress) override;

  // A position's tick is its period's first day.
  [[nodiscard]] std::optional<Offer> offer(const std::string& name) override;
  void skip_past(const std::string& name, CursorPosition last) override {
    counters_->skip_past(name, Day{std::chrono::days{last.tick}}, last.count);
  }

  void skip_until(UnixMs time) override { period_ = std::max(period_, period_at(time)); }
  void stop() override { counters_->stop(); }
  void take_over(Source& old) override { counters_->take_over(*dynamic_cast<SerialSource&>(old).counters_); }
  void describe(GeneratorReport& own, Report& report) const override;

 private:
  [[nodiscard]] const SerialFormat& format() const { return config().serial(); }
  [[nodiscard]] Day period_at(UnixMs time) const { return config().period_at(time); }
  [[nodiscard]] Day shared_period() const {
    return format().period_of(Serial::of(counters_->shared_floor()).period);
  }
  [[nodiscard]] Day present_period() const;
  [[nodiscard]] std::uint64_t floor_in(Day period) const;
  [[nodiscard]] std::optional<Finding> lack_of_text(Day period) const;
  [[nodiscard]] std::optional<Refusal> check_raise(Serial above) const;
  void enter(Day period);

  TickGate& gate_;
  std::unique_ptr<Counters> counters_;
  Day period_;
};

}  // namespace idmint::core
