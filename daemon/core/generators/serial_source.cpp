#include "daemon/core/generators/serial_source.hpp"

#include <algorithm>
#include <utility>

#include "protocol/base/text.hpp"
#include "protocol/wire/loan.hpp"

namespace idmint::core {

SerialSource::SerialSource(config::Generator config, Floor floor, TickGate& gate, const SaveTracker& saves,
                           std::unique_ptr<Counters> counters)
    : Source(std::move(config), std::move(floor)),
      gate_(gate),
      counters_(std::move(counters)),
      period_(std::max(Serial::of(this->floor().value().value_or(0)).period,
                       period_at(saves.host().lost_until))) {}

Day SerialSource::present_period() const {
  return std::max({period_, period_at(gate_.clock().now()), shared_period()});
}

std::uint64_t SerialSource::floor_in(Day period) const {
  const Serial lowest = Serial::of(std::max(floor().value().value_or(0), counters_->shared_floor()));
  return lowest.period == period ? lowest.count : 0;
}

std::optional<Finding> SerialSource::lack_of_text(Day period) const {
  if (period >= format().first_period() && period < format().end_period()) return std::nullopt;
  return Finding{
      "exhausted",
      fmt::format("the format of {} can't write the date {}", quote(config().name), format_date(period)),
      fmt::format("if that date is wrong, correct the clock or {}; {{yy}} stands for 2000 to 2099",
                  TrustedClock::start_ntp)};
}

// The counters forget the earlier period's keys. Saves keep their order, so the disk has the floor by then.
void SerialSource::enter(Day period) {
  period_ = period;
  edit_floor().move_up(Serial{period}.number());
}

Outcome<Run> SerialSource::take(const std::string& name, const Want& want) {
  if (auto refusal = gate_.follow_date()) return *std::move(refusal);
  const Day period = present_period();
  if (const auto finding = lack_of_text(period)) return finding->as_refusal(Code::exhausted);
  enter(period);
  Outcome<Run> run = counters_->take(name, period, floor_in(period), want);
  if (run) run->first = Serial{period, run->first}.number();
  return run;
}

std::optional<Refusal> SerialSource::obstacle() {
  const Day period = present_period();
  if (const auto finding = lack_of_text(period)) return finding->as_refusal(Code::exhausted);
  if (auto refusal = gate_.rollback_refusal()) return refusal;
  return counters_->obstacle(period, floor_in(period));
}

RunBounds SerialSource::bounds(const std::string& name) {
  const RunBounds count = counters_->bounds(name);
  return {count.check, Serial{period_, std::min(count.durable_limit, Serial::max_count + 1)}.number()};
}

// A borrower knows no date. So nothing is lent on terms that could outlast the period, even by a coarse
// clock.
std::optional<Offer> SerialSource::offer(const std::string& name) {
  constexpr Millis coarse_clock_lag = 100ms;
  const Day latest =
      std::max(period_at(gate_.clock().now() + loan::term + coarse_clock_lag), shared_period());
  if (latest > period_ || !gate_.lendable_until()) return std::nullopt;
  const std::optional<Segment> counts = counters_->offer(name, period_, floor_in(period_));
  const Tick day = period_.time_since_epoch().count();
  return counts ? std::optional{Offer{{day, counts->first}, {day + 1, counts->end}}} : std::nullopt;
}

std::optional<Refusal> SerialSource::check_raise(Serial above) const {
  const auto invalid = [](std::string message) { return Refusal{Code::invalid, std::move(message)}; };
  if (above.count >= config().max) {
    return invalid(
        fmt::format("{} has no count above {}, as its max is {}; check the ID, or raise `max` first",
                    quote(config().name), above.count, config().max));
  }
  if (above.period > std::max(period_, period_at(gate_.clock().now() + gate_.rules().max_jump))) {
    return invalid(
        fmt::format("that ID is dated {}, more than clock.max_jump ahead, and the date of {} could "
                    "never come back from there; check the ID",
                    format_date(above.period), quote(config().name)));
  }
  return std::nullopt;
}

Outcome<Raised> SerialSource::raise(const std::string& name, std::uint64_t above, RaiseProgress& progress) {
  const Day present = present_period();
  if (!progress.target) {
    if (const auto finding = lack_of_text(present)) return finding->as_refusal(Code::exhausted);
    const Serial chosen = above <= Serial::max_count ? Serial{present, above} : Serial::of(above);
    if (auto refusal = check_raise(chosen)) return *std::move(refusal);
    progress.target = chosen.number();
  }

  // Every count of a later period is above an ID of an earlier one.
  const Serial target = Serial::of(*progress.target);
  const Day period = std::max(present, target.period);
  if (!progress.is_dry_run) enter(period);
  Outcome<Raised> raised =
      counters_->raise(name, period, target.period == period ? target.count : 0, floor_in(period), progress);
  if (!raised) return raised;
  // A target in an earlier period is passed only once the disk has the present one.
  const bool is_for_all_keys = name == config().name;
  if (!progress.is_dry_run && (is_for_all_keys || target.period < period)) {
    if (auto saved = edit_floor().raise(target.number(), is_for_all_keys, gate_.clock().boot()); !saved)
      return saved.blocked();
  }

  if (is_for_all_keys && config().needs_key()) raised->change += "; this covers every key";
  if (format().period() != SerialFormat::Period::forever)
    raised->change += fmt::format("; that is for the period from {}", format_date(period));
  if (progress.is_dry_run && period > present) {
    raised->warnings.push_back(
        {"huge_jump",
         fmt::format("this would move the date of {} ahead to {}, and it never goes back",
                     quote(config().name), format_date(period)),
         "check the date in the ID"});
  }
  return raised;
}

void SerialSource::describe(GeneratorReport& own, Report& report) const {
  const Day period = present_period();
  if (const auto problem = lack_of_text(period)) report.problems.push_back(*problem);
  counters_->describe(period, floor_in(period), own, report);
  const Day by_clock = std::max(period_at(gate_.clock().now() + 1min), Day{});
  if (period <= by_clock) return;
  const std::string way_back = shared_period() > by_clock
                                   ? "the generator another name, since that date is in the store"
                                   : fmt::format("run `idmintd --rewind --drop-floor {}`", config().name);
  report.problems.push_back(
      {"date_ahead",
       fmt::format("{} is in the period from {}, and the date in {} is {}", quote(config().name),
                   format_date(period), config().zone.name(),
                   format_date(config().zone.date_at(gate_.clock().now()))),
       fmt::format(
           "check the clock and the zone. Its IDs stay unique, and keep that date until it has passed; "
           "to leave it sooner, give the format another prefix and {}",
           way_back)});
}

}  // namespace idmint::core
