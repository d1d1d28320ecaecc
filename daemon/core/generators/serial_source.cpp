#include "daemon/core/generators/serial_source.hpp"

#include <algorithm>
#include <utility>

#include "protocol/base/text.hpp"

namespace idmint::core {

SerialSource::SerialSource(config::Generator config, Floor floor, TickGate& gate, const SaveTracker& saves,
                           std::unique_ptr<Counters> counters, std::unique_ptr<PeriodGuard> guard)
    : Source(std::move(config), std::move(floor)),
      gate_(gate),
      counters_(std::move(counters)),
      guard_(std::move(guard)),
      period_(std::max(Serial::of(this->floor().value().value_or(0)).period,
                       period_at(saves.host().lost_until))) {}

void SerialSource::take_over(Source& old) {
  const auto& before = dynamic_cast<SerialSource&>(old);
  counters_->take_over(*before.counters_);
  if (guard_) guard_->take_over(*before.guard_);
}

Day SerialSource::present_period() const {
  return std::max({period_, period_at(gate_.clock().now()),
                   guard_ ? format().period_of(guard_->earliest_period()) : Day{}});
}

std::uint64_t SerialSource::floor_in(Day period) const {
  const Serial lowest = Serial::of(floor().value().value_or(0));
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

// No counter is made in the store for a key that would be refused.
Outcome<std::uint64_t> SerialSource::open_in_store(const std::string& name, const Want& want) {
  if (!counters_->make_room(name, period_)) return too_many_keys(config());
  return guard_->open(name, period_, want);
}

// An admin does not wait in the counter's queue, which is all that the guard wakes.
Outcome<> SerialSource::open_for_admin(const std::string& name) {
  const Outcome<std::uint64_t> opened = open_in_store(name, {.asked_at = never});
  if (opened) return {};
  const auto* wait = std::get_if<Wait>(&opened.blocked());
  return wait != nullptr ? Wait{wait->until, wait->reason, wait->on_timeout} : opened.blocked();
}

Outcome<Run> SerialSource::take(const std::string& name, const Want& want) {
  if (auto refusal = gate_.follow_date()) return *std::move(refusal);
  const Day period = present_period();
  if (const auto finding = lack_of_text(period)) return finding->as_refusal(Code::exhausted);
  enter(period);

  std::uint64_t floor = floor_in(period);
  if (guard_) {
    Outcome<std::uint64_t> shared_floor = open_in_store(name, want);
    if (!shared_floor) return shared_floor.blocked();
    floor = std::max(floor, *shared_floor);
  }
  Outcome<Run> run = counters_->take(name, period, floor, want);
  if (run) run->first = Serial{period, run->first}.number();
  return run;
}

std::optional<Refusal> SerialSource::obstacle() {
  const Day period = present_period();
  if (const auto finding = lack_of_text(period)) return finding->as_refusal(Code::exhausted);
  if (auto refusal = gate_.rollback_refusal()) return refusal;
  if (const auto finding = guard_ ? guard_->problem() : std::nullopt)
    return finding->as_refusal(Code::unavailable);
  if (auto refusal = counters_->obstacle(period, floor_in(period))) return refusal;
  if (guard_ && !guard_->has_looked()) return store_not_heard(config());
  return std::nullopt;
}

RunBounds SerialSource::bounds(const std::string& name) {
  const RunBounds count = counters_->bounds(name);
  return {count.check, Serial{period_, std::min(count.durable_limit, Serial::max_count + 1)}.number()};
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
  // Any host may have issued IDs since an earlier raise, so repeating that one repairs nothing. Nor does
  // the raise above 0 that sets a serial up, in a period that this host has not used yet.
  const std::uint64_t known = std::max(floor().value().value_or(0), Serial{above.period}.number());
  if (guard_ && guard_->is_lost() && above.number() <= known) {
    return Refusal{Code::unavailable,
                   fmt::format("{}; N must be above {}", guard_->problem()->text(), config().show(known))};
  }
  return std::nullopt;
}

// Finds out whether this raise is to repair the store.
Outcome<> SerialSource::look_for_loss(bool is_whole, RaiseProgress& progress) {
  if (!progress.look) {
    progress.look = guard_->next_look();
    progress.repairs_loss = is_whole && guard_->is_lost();
  }
  if (auto looked = guard_->look(*progress.look); !looked) return looked;
  // An admin who doesn't know of a loss must not paper it over, and one key can't speak for the rest.
  if (const auto finding = guard_->problem();
      finding && (guard_->is_lost() ? !progress.repairs_loss : !is_whole))
    return finding->as_refusal(Code::unavailable);
  // A store that has not been set up is repaired like one that has lost everything.
  progress.repairs_loss = guard_->needs_restoring();
  return {};
}

Outcome<> SerialSource::choose_target(std::uint64_t above, RaiseProgress& progress) const {
  if (const auto finding = lack_of_text(present_period())) return finding->as_refusal(Code::exhausted);
  const Serial target = above <= Serial::max_count ? Serial{present_period(), above} : Serial::of(above);
  if (auto refusal = check_raise(target)) return *std::move(refusal);
  progress.target = target.number();
  return {};
}

Outcome<std::string> SerialSource::raise(const std::string& name, std::uint64_t above,
                                         const SharedProgress& progress) {
  const bool is_whole = name == config().name;
  if (!progress->target) {
    if (auto looked = guard_ ? look_for_loss(is_whole, *progress) : Outcome<>{}; !looked)
      return looked.blocked();
    if (auto chosen = choose_target(above, *progress); !chosen) return chosen.blocked();
  }

  // Every count of a later period is above an ID of an earlier one.
  const Serial target = Serial::of(*progress->target);
  enter(std::max(present_period(), target.period));
  const std::uint64_t count = target.period == period_ ? target.count : 0;
  if (guard_ && !progress->repairs_loss) {
    if (auto opened = open_for_admin(name); !opened) return opened.blocked();
  }
  Outcome<std::string> moved = counters_->raise(name, period_, count, floor_in(period_), progress);
  if (!moved) return moved;
  // A target in an earlier period is passed only once the disk has the present one.
  if (is_whole || target.period < period_) {
    if (auto raised = edit_floor().raise(target.number(), is_whole, gate_.clock().boot()); !raised)
      return raised.blocked();
  }
  if (progress->repairs_loss) {
    if (auto restored = guard_->restore(target); !restored) return restored.blocked();
    // The counter needs its mark, or it would look new if it were lost before its first use.
    if (auto marked = open_for_admin(name); !marked) return marked.blocked();
  }
  return fmt::format("{}{}{}", *moved, is_whole && config().needs_key() ? "; this covers every key" : "",
                     format().period() == SerialFormat::Period::forever
                         ? ""
                         : fmt::format("; that is for the period from {}", format_date(period_)));
}

Outcome<RaisePlan> SerialSource::plan_raise(const std::string& name, std::uint64_t above,
                                            const SharedProgress& progress) {
  if (guard_ && !progress->target) {
    if (!progress->look) {
      progress->look = guard_->next_look();
      progress->repairs_loss = guard_->is_lost();
    }
    if (auto looked = guard_->look(*progress->look); !looked) return looked.blocked();
    const std::optional<Finding> problem = guard_->problem();
    if (problem && name != config().name) return problem->as_refusal(Code::unavailable);
    if (guard_->is_lost() && !progress->repairs_loss) progress->found_loss = problem;
  }
  if (!progress->target) {
    if (auto chosen = choose_target(above, *progress); !chosen) return chosen.blocked();
  }

  const Serial target = Serial::of(*progress->target);
  const Day period = std::max(present_period(), target.period);
  Outcome<RaisePlan> plan = counters_->plan_raise(name, period, target.period == period ? target.count : 0,
                                                  floor_in(period), progress);
  if (!plan) return plan;
  if (name == config().name && config().needs_key()) plan->change += "; this covers every key";
  if (format().period() != SerialFormat::Period::forever)
    plan->change += fmt::format("; that is for the period from {}", format_date(period));
  if (period > present_period()) {
    plan->warnings.push_back(
        {"huge_jump",
         fmt::format("this would move the date of {} ahead to {}, and it never goes back",
                     quote(config().name), format_date(period)),
         "check the date in the ID"});
  }
  return plan;
}

void SerialSource::describe(GeneratorReport& own, Report& report) const {
  const Day period = present_period();
  const std::optional<Finding> problem =
      guard_ && guard_->problem() ? guard_->problem() : lack_of_text(period);
  if (problem) report.problems.push_back(*problem);
  counters_->describe(period, floor_in(period), own, report);
  const Day by_clock = std::max(period_at(gate_.clock().now() + 1min), Day{});
  if (period <= by_clock) return;
  const std::string way_back =
      guard_ && format().period_of(guard_->earliest_period()) > by_clock
          ? "the generator another name, since a raise has put that date in the store"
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
