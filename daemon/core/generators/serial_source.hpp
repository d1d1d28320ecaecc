#pragma once

#include <memory>

#include "daemon/core/clock/tick_gate.hpp"
#include "daemon/core/counters/period_guard.hpp"
#include "daemon/core/generators/source.hpp"

namespace idmint::core {

// A period above a counter that starts again in each one. See Serial for the number that they make.
//
// The period follows the trusted clock in the generator's zone, but never falls: each new one becomes the
// floor, which is saved no later than its first count. So a clock, a zone or a tzdata that goes back only
// makes a period last longer.
class SerialSource final : public Source {
 public:
  // `guard` is null unless the counters are in a store.
  SerialSource(config::Generator config, Floor floor, TickGate& gate, const SaveTracker& saves,
               std::unique_ptr<Counters> counters, std::unique_ptr<PeriodGuard> guard);

  Outcome<Run> take(const std::string& name, const Want& want) override;
  [[nodiscard]] std::optional<Refusal> obstacle() override;
  [[nodiscard]] RunBounds bounds(const std::string& name) override;

  // `above` is a serial's number, or else a count in the present period.
  Outcome<std::string> raise(const std::string& name, std::uint64_t above,
                             const SharedProgress& progress) override;
  Outcome<RaisePlan> plan_raise(const std::string& name, std::uint64_t above,
                                const SharedProgress& progress) override;

  void skip_until(UnixMs time) override { period_ = std::max(period_, period_at(time)); }
  void stop() override { counters_->stop(); }
  void take_over(Source& old) override;
  void describe(GeneratorReport& own, Report& report) const override;

 private:
  [[nodiscard]] const SerialFormat& format() const { return config().serial(); }
  [[nodiscard]] Day period_at(UnixMs time) const { return format().period_of(config().zone.date_at(time)); }
  [[nodiscard]] Day present_period() const;
  [[nodiscard]] std::uint64_t floor_in(Day period) const;
  [[nodiscard]] std::optional<Finding> lack_of_text(Day period) const;
  [[nodiscard]] std::optional<Refusal> check_raise(Serial above) const;
  void enter(Day period);
  Outcome<std::uint64_t> open_in_store(const std::string& name, const Want& want);
  Outcome<> open_for_admin(const std::string& name);
  Outcome<> look_for_loss(bool is_whole, RaiseProgress& progress);
  Outcome<> choose_target(std::uint64_t above, RaiseProgress& progress) const;

  TickGate& gate_;
  std::unique_ptr<Counters> counters_;
  std::unique_ptr<PeriodGuard> guard_;
  Day period_;
};

}  // namespace idmint::core
