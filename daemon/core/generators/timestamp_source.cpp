#include "daemon/core/generators/timestamp_source.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "protocol/base/text.hpp"

namespace idmint::core {

std::optional<Obstacle> Timestamped::raise(const std::string& /*name*/, std::uint64_t above) {
  const UnixMs latest = std::max(host_.clock.now() + host_.rules.max_jump, host_.watermark.durable());
  if (auto reason = unreachable(layout(), above, latest)) return Refusal{Code::invalid, *std::move(reason)};
  const Tick tick = layout().first_tick_above(above);
  skip_to(tick);
  return host_.admit_tick(layout().start_of(tick));
}

void Timestamped::describe(GeneratorReport& own, Report& report) const {
  const UnixMs next = layout().start_of(next_tick());
  host_.note_lead(config(), next, report);

  own.runs_out = layout().start_of(layout().end_tick());
  const Millis left = *own.runs_out - std::max(next, host_.clock.now());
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

std::optional<std::string> unreachable(const Layout& layout, std::uint64_t id, UnixMs latest) {
  const Tick tick = layout.first_tick_above(id);
  if (tick >= layout.end_tick()) {
    return fmt::format("the layout {} has no ID above {}; check the ID, or choose a wider layout",
                       layout.spec(), id);
  }
  if (layout.start_of(tick) <= latest) return std::nullopt;
  return fmt::format(
      "IDs above {} would be dated {}, more than clock.max_jump ahead, and would take all of this host's "
      "timestamps with them; check the ID, or give the generator an earlier epoch",
      id, format_time(layout.start_of(tick)));
}

}  // namespace idmint::core
