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
      date_(std::max(Serial::of(own_floor()).date, date_at(saves.host().lost_until))) {}

Day SerialSource::present_date() const {
  return std::max({date_, date_at(gate_.clock().now()), shared_date()});
}

// The count of `number`, if it is of that period.
std::uint64_t SerialSource::count_in(Day period, std::uint64_t number) const {
  const Serial serial = Serial::of(number);
  return format().period_of(serial.date) == period ? serial.count : 0;
}

std::uint64_t SerialSource::floor_in(Day period) const {
  return count_in(period, format().higher(own_floor(), counters_->shared_floor()));
}

std::optional<Finding> SerialSource::lack_of_text(Day date) const {
  if (format().can_write(date)) return std::nullopt;
  return Finding{
      "exhausted",
      fmt::format("the format of {} can't write the date {}", quote(config().name), format_date(date)),
      fmt::format(
          "if that date is wrong, correct the clock or {}; a year of two digits stands for 2000 to 2099",
          TrustedClock::start_ntp)};
}

// The counters forget the earlier period's keys. Saves keep their order, so the disk has the floor by then.
void SerialSource::enter(Day date) {
  date_ = date;
  if (Serial::of(own_floor()).date < date)
    edit_floor().move_up(format().higher(own_floor(), Serial{date}.number()));
}

Outcome<Run> SerialSource::take(const std::string& name, const Want& want) {
  if (auto refusal = gate_.follow_date()) return *std::move(refusal);
  const Day date = present_date();
  if (const auto finding = lack_of_text(date)) return finding->as_refusal(Code::exhausted);
  enter(date);
  if (needs_own_save(date)) {
    if (auto saved = edit_floor().await_save(gate_.clock().boot()); !saved) return saved.blocked();
  }
  const Day period = format().period_of(date);
  Outcome<Run> run = counters_->take(name, period, floor_in(period), want);
  if (run) run->first = Serial{date, run->first}.number();
  return run;
}

std::optional<Refusal> SerialSource::obstacle() {
  const Day date = present_date();
  if (const auto finding = lack_of_text(date)) return finding->as_refusal(Code::exhausted);
  if (auto refusal = gate_.rollback_refusal()) return refusal;
  const Day period = format().period_of(date);
  return counters_->obstacle(period, floor_in(period));
}

RunBounds SerialSource::bounds(const std::string& name) {
  const RunBounds count = counters_->bounds(name);
  return {count.check, Serial{date_, std::min(count.durable_limit, Serial::max_count + 1)}.number()};
}

// A borrower knows no date. So nothing is lent on terms that could outlast this one, even by a coarse clock.
// Lending in a date begins only after a take(), which has waited for that date to be saved.
std::optional<Offer> SerialSource::offer(const std::string& name) {
  constexpr Millis coarse_clock_lag = 100ms;
  const Day latest = std::max(date_at(gate_.clock().now() + loan::term + coarse_clock_lag), shared_date());
  if (latest > date_ || !gate_.lendable_until()) return std::nullopt;
  const Day period = format().period_of(date_);
  const std::optional<Segment> counts = counters_->offer(name, period, floor_in(period));
  const Tick day = date_.time_since_epoch().count();
  return counts ? std::optional{Offer{{day, counts->first}, {day + 1, counts->end}}} : std::nullopt;
}

std::optional<Refusal> SerialSource::check_raise(Serial above) const {
  const auto invalid = [](std::string message) { return Refusal{Code::invalid, std::move(message)}; };
  if (above.count >= config().max) {
    return invalid(
        fmt::format("{} has no count above {}, as its max is {}; check the ID, or raise `max` first",
                    quote(config().name), above.count, config().max));
  }
  if (above.date > std::max(date_, date_at(gate_.clock().now() + gate_.rules().max_jump))) {
    return invalid(
        fmt::format("that ID is dated {}, more than clock.max_jump ahead, and the date of {} could "
                    "never come back from there; check the ID",
                    format_date(above.date), quote(config().name)));
  }
  return std::nullopt;
}

Outcome<Raised> SerialSource::raise(const std::string& name, std::uint64_t above, RaiseProgress& progress) {
  const Day present = present_date();
  if (!progress.target) {
    if (const auto finding = lack_of_text(present)) return finding->as_refusal(Code::exhausted);
    const Serial chosen = above <= Serial::max_count ? Serial{present, above} : Serial::of(above);
    if (auto refusal = check_raise(chosen)) return *std::move(refusal);
    progress.target = chosen.number();
  }

  // Every count of a later period is above an ID of an earlier one.
  const Serial target = Serial::of(*progress.target);
  const Day date = std::max(present, target.date);
  const Day period = format().period_of(date);
  if (!progress.is_dry_run) enter(date);
  Outcome<Raised> raised =
      counters_->raise(name, period, count_in(period, target.number()), floor_in(period), progress);
  if (!raised) return raised;
  // A target of an earlier date is passed only once the disk has the present one.
  const bool is_for_all_keys = name == config().name;
  if (!progress.is_dry_run && (is_for_all_keys || target.date < period || needs_own_save(date))) {
    const std::uint64_t above_all = format().higher(own_floor(), is_for_all_keys ? target.number() : 0);
    if (auto saved = edit_floor().raise(above_all, is_for_all_keys, gate_.clock().boot()); !saved)
      return saved.blocked();
  }

  if (is_for_all_keys && config().needs_key()) raised->change += "; this covers every key";
  if (format().period() != SerialFormat::Period::forever)
    raised->change += fmt::format("; that is for the period from {}", format_date(period));
  if (progress.is_dry_run && date > present) {
    raised->warnings.push_back(
        {"huge_jump",
         fmt::format("this would move the date of {} ahead to {}, and it never goes back",
                     quote(config().name), format_date(date)),
         "check the date in the ID"});
  }
  return raised;
}

void SerialSource::describe(GeneratorReport& own, Report& report) const {
  const Day date = present_date();
  if (const auto problem = lack_of_text(date)) report.problems.push_back(*problem);
  const Day period = format().period_of(date);
  counters_->describe(period, floor_in(period), own, report);
  const Day by_clock = std::max(date_at(gate_.clock().now() + 1min), Day{});
  if (date <= by_clock) return;
  const std::string way_back = shared_date() > by_clock
                                   ? "the generator another name, since that date is in the store"
                                   : fmt::format("run `idmintd --rewind --drop-floor {}`", config().name);
  report.problems.push_back(
      {"date_ahead",
       fmt::format("{} writes texts as of {}, and the date in {} is {}", quote(config().name),
                   format_date(date), config().zone.name(),
                   format_date(config().zone.date_at(gate_.clock().now()))),
       fmt::format("check the clock, the zone, and any change of year_starts or of the format's year. Its "
                   "IDs stay unique, and keep that date until it has passed; "
                   "to leave it sooner, give the format another prefix and {}",
                   way_back)});
}

}  // namespace idmint::core
