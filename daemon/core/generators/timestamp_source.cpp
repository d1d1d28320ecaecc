#include "daemon/core/generators/timestamp_source.hpp"

#include <algorithm>

#include "daemon/core/config_check/config_check.hpp"
#include "protocol/base/text.hpp"

namespace idmint::core {

Outcome<Raised> TimestampSource::raise(const std::string& name, std::uint64_t above,
                                       RaiseProgress& progress) {
  const UnixMs now = gate_.clock().now();
  const UnixMs latest = std::max(now + gate_.rules().max_jump, gate_.watermark().durable());
  if (auto refusal = check_reachable(layout(), above, latest)) return *std::move(refusal);
  if (!progress.before) progress.before = floor().value().value_or(0);
  Raised raised{
      progress.show("its floor", fmt::format("at {}", *progress.before), std::max(*progress.before, above))};
  if (progress.is_dry_run) return Raised{raised.change, raise_warnings(above)};

  const Tick tick = layout().first_tick_above(above);
  skip_to(tick);
  // Both are asked for before either is waited for, so that one save carries them.
  const Outcome<> admitted = gate_.admit_tick(layout().start_of(tick));
  const Outcome<> saved = edit_floor().raise(above, name == config().name, gate_.clock().boot());
  if (!admitted || !saved) return (admitted ? saved : admitted).blocked();
  if (const Millis lead = layout().start_of(tick - 1) - now; lead > gate_.rules().max_lead) {
    raised.change += fmt::format("; they are dated {} ahead, as all of this host's will be after a restart",
                                 format_roughly(lead));
  }
  return raised;
}

// Another host's latest ID may well be some seconds ahead.
std::vector<Finding> TimestampSource::raise_warnings(std::uint64_t above) const {
  const UnixMs dated = layout().time_of(above);
  const UnixMs now = gate_.clock().now();
  if (dated <= std::max(now, layout().start_of(next_tick())) + std::max<Millis>(gate_.rules().max_lead, 1min))
    return {};
  return {
      {"huge_jump",
       fmt::format("its IDs would be dated {} ahead, from {}, as would all of this host's after a restart",
                   format_roughly(dated - now), format_time(dated)),
       fmt::format("check that the ID is one of {}", quote(config().name))}};
}

std::optional<Refusal> TimestampSource::obstacle() {
  if (std::max(next_tick(), layout().tick_at(gate_.clock().now())) >= layout().end_tick())
    return time_exhausted(layout()).as_refusal(Code::exhausted);
  return gate_.obstacle();
}

void TimestampSource::describe(GeneratorReport& own, Report& report) const {
  const UnixMs next = layout().start_of(next_tick());
  gate_.note_lead(layout().tick(), next, report);

  own.runs_out = layout().start_of(layout().end_tick());
  const Millis left = *own.runs_out - std::max(next, gate_.clock().now());
  if (left > std::chrono::days{365}) return;
  Finding finding = time_exhausted(layout());
  finding.message = fmt::format("{}: {}", quote(config().name), finding.message);
  if (left > 0ms) finding.code = "running_out";
  (left > 0ms ? report.warnings : report.problems).push_back(std::move(finding));
}

Finding time_exhausted(const Layout& layout) {
  return {
      "exhausted",
      fmt::format("the time field of {} is exhausted from {}", layout.spec(),
                  format_time(layout.start_of(layout.end_tick()))),
      "widen the time field if a bit is free; a later epoch would repeat IDs, and suits only a new table"};
}

}  // namespace idmint::core
