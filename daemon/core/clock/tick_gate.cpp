#include "daemon/core/clock/tick_gate.hpp"

#include <algorithm>
#include <utility>

#include "protocol/base/assert.hpp"
#include "protocol/base/text.hpp"

namespace idmint::core {
namespace {

// The most that one restart adds to the lead, with room to spare: a tick of 1 s and the cursor's margin.
constexpr Millis restart_excess = 2s;

// For this long after a start, the lead that a crash leaves is not reported as a problem.
constexpr Millis settles_within = 10s;

}  // namespace

TickGate::TickGate(const config::Config& config, TrustedClock& clock, SaveTracker& saves)
    : rules_(config.clock),
      clock_(clock),
      saves_(saves),
      is_watermark_guessed_(config.state == config::State::ephemeral && !config.development &&
                            !saves.host().started),
      watermark_(std::max(saves.host().watermark,
                          is_watermark_guessed_ ? clock.now() + rules_.max_lead + 1ms : UnixMs{}),
                 clock.boot()),
      kept_{.last_followed = clock.confirmed(), .started_at = clock.boot(), .waits_until = clock.boot()} {
  // Each start begins at the last watermark, so a restart loop would push timestamps ever further ahead. Wait
  // until that extra lead has passed. A larger lead than a restart can explain means that the clock went
  // back, and requests must not wait for that.
  const Millis excess = watermark_.loaded() - clock_.now() - lead_after_crash();
  if (excess > 0ms && excess <= restart_excess) kept_.waits_until += excess;
}

// A reload adds no lead, so skip the wait at startup.
void TickGate::take_over(const TickGate& old) {
  kept_ = old.kept_;
  watermark_.take_over(old.watermark_);
}

Millis TickGate::lead_after_crash() const {
  return std::max(Watermark::ahead_of_clock, rules_.max_lead + Watermark::ahead_of_cursors);
}

std::optional<Refusal> TickGate::rollback_refusal() const {
  if (rules_.on_rollback != config::OnRollback::refuse || clock_.rollback() == 0ms) return std::nullopt;
  return rollback_finding().as_refusal(Code::clock_rollback);
}

std::optional<Refusal> TickGate::follow_date() {
  auto refusal = rollback_refusal();
  if (!refusal) clock_.confirm();
  return refusal;
}

Outcome<UnixMs> TickGate::time_to_follow() {
  if (auto refusal = rollback_refusal()) return *std::move(refusal);
  watermark_.note_request(clock_.boot());
  if (clock_.boot() < kept_.waits_until)
    return Wait{kept_.waits_until, "the lead from a restart to pass; try again", Code::timeout,
                Awaits::nothing};

  clock_.confirm();
  if (clock_.now() - std::exchange(kept_.last_followed, clock_.now()) > Watermark::idle_after)
    kept_.idle_until = clock_.now();
  const UnixMs reserve_starts = watermark_.stall_reserve_starts();
  if (clock_.now() < reserve_starts) return clock_.now();
  if (saves_.disk().stalled(clock_.boot()) && watermark_.durable() > kept_.idle_until) return reserve_starts;
  return saves_.wait_for_disk(clock_.boot());
}

std::optional<Refusal> TickGate::obstacle() const {
  if (auto refusal = rollback_refusal()) return refusal;
  // This is the reserve that time_to_follow() falls back on, which a daemon that has been idle may not use.
  const bool has_reserve = watermark_.durable() > std::max(watermark_.furthest_cursor(), kept_.idle_until) &&
                           clock_.now() - kept_.last_followed <= Watermark::idle_after;
  return has_reserve ? std::nullopt : saves_.disk().outage(clock_.boot());
}

Outcome<> TickGate::admit_tick(UnixMs start) {
  IDMINT_ASSERT(!stopping_);
  clock_.confirm();
  if (watermark_.admit(start)) return {};
  return saves_.wait_for_disk(clock_.boot());
}

// A borrower can't detect every rollback, so nothing is lent under `on_rollback: refuse`.
std::optional<UnixMs> TickGate::lendable_until() const {
  const bool is_plain = clock_.confirmed() == clock_.wall() && clock_.rollback() == 0ms;
  if (!is_plain || rules_.on_rollback == config::OnRollback::refuse) return std::nullopt;
  // The watermark is far ahead after a raise, and a borrower must not be able to take other cursors there.
  return std::min(watermark_.stall_reserve_starts(), clock_.now() + Watermark::ahead_of_clock);
}

// This does not confirm a step of the clock, since no ID has used the stepped time yet.
void TickGate::note_lent_tick(UnixMs start) {
  const bool is_admitted = watermark_.admit(start);
  IDMINT_ASSERT(is_admitted && !stopping_);
  watermark_.note_request(clock_.boot());
  kept_.last_followed = std::max(kept_.last_followed, start);
}

std::optional<Snapshot> TickGate::begin_due_save(BootMs& wake) {
  // A restart must not turn a refused jump into downtime, which has a larger allowance.
  const bool jumped = clock_.jump() > 0ms;
  if (std::exchange(saves_.edit_host().jump_refused, jumped) != jumped) saves_.save_by(clock_.boot());

  BootMs due = saves_.next_save_at();
  if (!stopping_) {
    due = std::min(
        due, std::max(watermark_.renewal_due(clock_.confirmed(), clock_.boot()), saves_.disk().free_at()));
  }
  if (due > clock_.boot()) {
    wake = std::min(wake, due);
    return std::nullopt;
  }
  being_saved_ = stopping_ ? watermark_.at_stop() : watermark_.renewal(clock_.confirmed());
  return saves_.begin_save(clock_.boot(), being_saved_, clock_.highest());
}

void TickGate::end_save(const std::optional<std::string>& error, Notices& notices) {
  saves_.end_save(clock_.boot(), error, notices);
  if (!error) watermark_.on_saved(being_saved_, clock_.boot());
}

// It is a whole second, since a daily generator resumes in the watermark's own second.
UnixMs TickGate::past_earlier_daemons() const {
  const UnixMs started = clock_.now() - (clock_.boot() - kept_.started_at);
  return std::chrono::ceil<std::chrono::seconds>(
      std::max(started + lead_after_crash() + 1s, clock_.now() - 1s));
}

SaveNumber TickGate::stop() {
  stopping_ = true;
  return saves_.save_by(clock_.boot());
}

Finding TickGate::rollback_finding() const {
  return {"clock_rollback",
          fmt::format("the clock went back by {} ms{}, and reads {}", clock_.rollback().count(),
                      clock_.rollback() > 1min ? fmt::format(" ({})", format_roughly(clock_.rollback())) : "",
                      format_time(clock_.wall())),
          fmt::format("if it is wrong, correct it or {}; {}", TrustedClock::start_ntp,
                      rules_.on_rollback == config::OnRollback::refuse
                          ? "otherwise wait that long, or set clock.on_rollback to continue"
                          : "IDs stay unique and increasing either way")};
}

void TickGate::note_lead(Millis tick, UnixMs next, Report& report) const {
  const Millis lead = next - clock_.now();
  report.lead = std::max(report.lead, lead);

  const bool settling = clock_.boot() < kept_.started_at + settles_within && clock_.rollback() == 0ms;
  const Millis allowed = settling ? lead_after_crash() + restart_excess : rules_.max_lead;
  constexpr Millis rounding = 2ms;  // two clocks, each read to the millisecond
  if (lead <= allowed + tick + rounding) return;
  if (std::ranges::find(report.problems, "clock_lead", &Finding::code) != report.problems.end()) return;
  report.problems.push_back(
      {"clock_lead",
       fmt::format("the clock reads {}, and timestamps are {} ahead of it", format_time(clock_.wall()),
                   format_roughly(lead)),
       fmt::format(
           "if the clock is wrong, correct it or {}; otherwise IDs stay unique while the lead passes, and "
           "`idmintd --rewind` shows the way back from a long one",
           TrustedClock::start_ntp)});
}

void TickGate::describe(bool has_timestamps, Report& report) const {
  report.now = clock_.now();
  report.clock = clock_.wall();
  report.clock_steps = clock_.steps();
  report.uptime = clock_.boot() - kept_.started_at;
  report.watermark = watermark_.durable();
  report.disk = saves_.disk().report(clock_.boot());

  if (clock_.jump() > 0ms)
    (has_timestamps ? report.problems : report.warnings).push_back(clock_.jump_finding());
  if (clock_.rollback() > 0ms) {
    const bool refusing = has_timestamps && rules_.on_rollback == config::OnRollback::refuse;
    (refusing ? report.problems : report.warnings).push_back(rollback_finding());
  }
  if (saves_.disk().stalled(clock_.boot())) {
    const bool harmful =
        saves_.disk().failing_or_down(clock_.boot()) || clock_.now() >= watermark_.stall_reserve_starts();
    (harmful ? report.problems : report.warnings)
        .push_back(saves_.disk().finding("disk_stalled", clock_.boot()));
  }
}

}  // namespace idmint::core
