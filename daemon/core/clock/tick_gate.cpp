#include "daemon/core/clock/tick_gate.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "protocol/base/text.hpp"

namespace idmint::core {
namespace {

// The most that one restart adds to the lead, with room to spare: a tick of 1 s and the cursor's margin.
constexpr Millis restart_excess = 2s;

// How long the lead that a crash leaves is not held against the daemon.
constexpr Millis settles_within = 10s;

}  // namespace

Host::Host(const config::Clock& clock_rules, const Snapshot& start, Now now, std::uint64_t seed)
    : rules(clock_rules),
      clock(rules, start.host.clock, now.boot),
      watermark(start.host.watermark, now.boot),
      ledger(start),
      random(seed),
      started_at_(now.boot),
      serves_from_(now.boot) {
  clock.observe(now, notices);
  // Each run starts past the last, so a restart loop would pile up lead unless it is waited off.
  // More than a restart can explain means that the clock went back, and that must cause no pause.
  const Millis excess = watermark.loaded() - clock.now() - lead_after_crash();
  if (excess > 0ms && excess <= restart_excess) serves_from_ += excess;
}

Millis Host::lead_after_crash() const {
  return std::max(Watermark::reserve, rules.max_lead + Watermark::cursor_margin);
}

Outcome<UnixMs> Host::time_to_follow() {
  if (rules.on_rollback == config::OnRollback::refuse && clock.rollback() > 0ms) {
    return rollback_finding().as_refusal(Code::clock_rollback);
  }
  watermark.asked(boot());
  if (boot() < serves_from_)
    return Wait{serves_from_, "the lead from a restart to pass; try again", Code::timeout};
  if (clock.now() < watermark.stock_starts()) return clock.now();
  if (ledger.disk().stalled(boot())) return watermark.stock_starts();
  return ledger.await(boot());
}

std::optional<Obstacle> Host::admit_tick(UnixMs start) {
  if (watermark.admit(start)) return std::nullopt;
  return ledger.await(boot());
}

std::optional<Snapshot> Host::begin_due_save(BootMs& wake) {
  BootMs due = ledger.next_save_at();
  if (!stopping_) {
    due = std::min(due, std::max(watermark.renewal_due(clock.now(), boot()), ledger.disk().free_at()));
  }
  if (due > boot()) {
    wake = std::min(wake, due);
    return std::nullopt;
  }
  ledger.host().watermark = stopping_ ? watermark.at_stop() : watermark.renewal(clock.now());
  ledger.host().clock = clock.highest();
  return ledger.begin_save(boot());
}

void Host::end_save(const std::optional<std::string>& error) {
  ledger.end_save(boot(), error, notices);
  if (!error) watermark.on_saved(ledger.host().watermark, boot());
}

SaveNumber Host::stop() {
  stopping_ = true;
  return ledger.save_by(boot());
}

Finding Host::rollback_finding() const {
  return {"clock_rollback", fmt::format("the clock went back by {} ms", clock.rollback().count()),
          rules.on_rollback == config::OnRollback::refuse
              ? "correct it, wait that long, or set clock.on_rollback to continue"
              : "correct it if it is wrong; IDs stay unique and increasing either way"};
}

void Host::note_lead(const config::Generator& generator, UnixMs next, Report& report) const {
  const Millis lead = next - clock.now();
  report.lead = std::max(report.lead, lead);

  const bool settling = boot() < started_at_ + settles_within && clock.rollback() == 0ms;
  const Millis allowed = settling ? lead_after_crash() + restart_excess : rules.max_lead;
  constexpr Millis rounding = 2ms;  // two clocks, each read to the millisecond
  if (lead <= allowed + generator.layout.tick() + rounding) return;
  if (std::ranges::find(report.problems, "clock_lead", &Finding::code) != report.problems.end()) return;
  report.problems.push_back(
      {"clock_lead", fmt::format("timestamps are {} ahead of the clock", format_roughly(lead)),
       "correct the clock if it is slow; otherwise IDs stay unique while the lead passes, and "
       "`idmintd --rewind` shows the way back from a long one"});
}

void Host::describe(bool has_timestamp, Report& report) const {
  report.now = clock.now();
  report.uptime = boot() - started_at_;
  report.watermark = watermark.durable();
  report.disk = ledger.disk().report(boot());

  if (clock.jump() > 0ms) (has_timestamp ? report.problems : report.warnings).push_back(clock.jump_finding());
  if (clock.rollback() > 0ms) {
    const bool refusing = has_timestamp && rules.on_rollback == config::OnRollback::refuse;
    (refusing ? report.problems : report.warnings).push_back(rollback_finding());
  }
  if (ledger.disk().stalled(boot())) {
    const bool harmful =
        ledger.disk().failing() || ledger.disk().down(boot()) || clock.now() >= watermark.stock_starts();
    (harmful ? report.problems : report.warnings).push_back(ledger.disk().finding("disk_stalled", boot()));
  }
}

}  // namespace idmint::core
