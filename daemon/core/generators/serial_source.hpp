#pragma once

#include <memory>

#include "daemon/core/clock/tick_gate.hpp"
#include "daemon/core/generators/source.hpp"

namespace idmint::core {

// A date above a counter that starts again in each period. See Serial for the number that they make.
//
// The date follows the trusted clock in the generator's zone, but never falls: each new one becomes the
// floor, which is saved before its first text is issued. So a clock, a zone or a tzdata that goes back only
// makes a date last longer, and the state always knows the latest date that a text has had.
class SerialSource final : public Source {
 public:
  SerialSource(config::Generator config, Floor floor, TickGate& gate, const SaveTracker& saves,
               std::unique_ptr<Counters> counters);

  Outcome<Run> take(const std::string& name, const Want& want) override;
  [[nodiscard]] std::optional<Refusal> obstacle() override;
  [[nodiscard]] RunBounds bounds(const std::string& name) override;

  // `above` is a serial's number, or else a count in the present period.
  Outcome<Raised> raise(const std::string& name, std::uint64_t above, RaiseProgress& progress) override;

  // A position's tick is its date.
  [[nodiscard]] std::optional<Offer> offer(const std::string& name) override;
  void skip_past(const std::string& name, CursorPosition last) override {
    counters_->skip_past(name, format().period_of(Day{std::chrono::days{last.tick}}), last.count);
  }

  void skip_until(UnixMs time) override { date_ = std::max(date_, date_at(time)); }
  void stop() override { counters_->stop(); }
  void take_over(Source& old) override { counters_->take_over(*dynamic_cast<SerialSource&>(old).counters_); }
  void describe(GeneratorReport& own, Report& report) const override;

 private:
  [[nodiscard]] const SerialFormat& format() const { return config().serial(); }
  [[nodiscard]] Day date_at(UnixMs time) const { return config().date_at(time); }
  [[nodiscard]] Day shared_date() const {
    return format().date_of(Serial::of(counters_->shared_floor()).date);
  }
  [[nodiscard]] std::uint64_t own_floor() const { return floor().value().value_or(0); }
  [[nodiscard]] Day present_date() const;
  [[nodiscard]] std::uint64_t count_in(Day period, std::uint64_t number) const;
  [[nodiscard]] std::uint64_t floor_in(Day period) const;
  [[nodiscard]] std::optional<Finding> lack_of_text(Day date) const;
  [[nodiscard]] std::optional<Refusal> check_raise(Serial above) const;

  // A period's first date is saved along with its first counts. A later one can find counts that are ready.
  [[nodiscard]] bool needs_own_save(Day date) const { return date != format().period_of(date); }
  void enter(Day date);

  TickGate& gate_;
  std::unique_ptr<Counters> counters_;
  Day date_;
};

}  // namespace idmint::core
