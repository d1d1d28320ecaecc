#include "daemon/core/generators/config_check.hpp"

#include <algorithm>

#include "daemon/core/generators/timestamp_source.hpp"
#include "protocol/base/text.hpp"

namespace idmint::core {
namespace {

IdSettings settings_of(const config::Generator& generator) {
  return {generator.type, generator.layout, generator.utc_offset, generator.progression, generator.store};
}

bool same_timestamps(const IdSettings& before, const IdSettings& after) {
  return before.type == after.type && before.layout.same_ids_as(after.layout) &&
         before.utc_offset == after.utc_offset;
}

// If the new values are among those that were this host's already, they can't meet another host's.
bool keeps_to_own_values(const IdSettings& before, const IdSettings& after) {
  const config::Progression& old = before.progression;
  return before.store == after.store && after.progression.increment % old.increment == 0 &&
         old.first_from(after.progression.offset) == after.progression.offset;
}

// No ID at or above this was issued under `settings`.
std::uint64_t issued_below(const std::string& name, const IdSettings& settings, const Snapshot& state) {
  std::uint64_t limit = 0;
  state.for_each_counter(name, [&](const std::string&, const CounterRecord& record) {
    limit = std::max({limit, record.limit, settings.traits().is_daily() ? record.peak : 0});
  });
  if (!settings.traits().has_timestamp() || (settings.traits().is_daily() && limit == 0)) return limit;
  const UnixMs latest = std::max(state.host.watermark, state.host.rewind.from);
  return settings.layout.lower_bound(settings.layout.first_tick_from(latest));
}

// No ID below this will be issued under `settings`, going by its time field alone.
std::uint64_t will_issue_from(const IdSettings& settings, UnixMs watermark) {
  if (!settings.traits().has_timestamp()) return 0;
  const Layout& layout = settings.layout;
  return layout.lower_bound(settings.traits().is_daily() ? layout.tick_at(watermark)
                                                         : layout.first_tick_from(watermark));
}

std::string differences(const IdSettings& before, const IdSettings& after) {
  std::string text;
  const auto compare = [&](std::string_view setting, auto show) {
    if (show(before) != show(after))
      text += fmt::format("\n  {}: {} -> {}", setting, show(before), show(after));
  };
  compare("type", [](const IdSettings& s) { return name_of(s.type); });
  if (before.type != after.type) return text;
  compare("layout", [](const IdSettings& s) { return s.layout.spec(); });
  compare("epoch", [](const IdSettings& s) {
    const UnixMs epoch = s.layout.epoch() + s.utc_offset;
    return fmt::format("{} ({})", format_time(epoch), epoch.time_since_epoch().count());
  });
  compare("tick", [](const IdSettings& s) { return format_duration(s.layout.tick()); });
  compare("utc_offset", [](const IdSettings& s) { return format_utc_offset(s.utc_offset); });
  compare("increment", [](const IdSettings& s) { return s.progression.increment; });
  compare("offset", [](const IdSettings& s) { return s.progression.offset; });
  compare("store", [](const IdSettings& s) { return s.store.empty() ? "none" : printable(s.store); });
  return text;
}

IdSettings change_settings(const config::Generator& generator, const IdSettings& before,
                           const Snapshot& state) {
  IdSettings after = settings_of(generator);
  after.floor = before.floor;
  const bool own_values = keeps_to_own_values(before, after);
  if (own_values && same_timestamps(before, after)) return after;

  const std::uint64_t bound = issued_below(generator.name, before, state);
  if (bound == 0) return after;
  // The old settings are forgotten now, so the floor remembers how far it got.
  after.floor = std::max(after.floor.value_or(0), bound - 1);
  if (own_values && will_issue_from(after, state.host.watermark) >= bound) return after;
  if (generator.start_after >= bound - 1) {
    after.floor = std::max(after.floor, generator.start_after);
    return after;
  }
  throw BadInput(
      "{}: {} has changed so that new IDs could repeat or fall below issued ones:{}\nChange it back; or, for "
      "a new table only, give the new settings a new name{}.",
      generator.origin, quote(generator.name), differences(before, after),
      generator.traits().has_counter()
          ? fmt::format("; or set start_after above every host's IDs (this host's reach {})", bound - 1)
          : "");
}

// The watermark counts as a time that has come, so that a clock which went back can't stop a start.
void check_epoch(const config::Generator& generator, UnixMs present) {
  const UnixMs epoch = generator.layout.epoch();
  if (epoch > present) {
    throw BadInput("{}: the epoch of {}, {}, is in the future; choose a past one, or correct the clock",
                   generator.origin, quote(generator.name), format_time(epoch));
  }
}

void check_floor(const config::Generator& generator, const config::Clock& rules, const Snapshot& state,
                 UnixMs now) {
  const auto floor = floor_of(generator, state);
  if (!floor) return;
  const bool trusted = now <= state.host.clock + rules.max_downtime;
  const UnixMs present = std::max(trusted ? now : state.host.clock, state.host.watermark);
  if (const auto refusal = check_reachable(generator.layout, *floor, present + rules.max_jump)) {
    const char* source = floor == generator.start_after ? "its start_after" : "what it issued before";
    throw BadInput("{}: {} can't go on above {}: {}", generator.origin, quote(generator.name), source,
                   refusal->message);
  }
}

}  // namespace

// Whole seconds, since a daily generator resumes in the watermark's own second.
Snapshot fresh_state(UnixMs now, std::optional<UnixMs> not_before) {
  const UnixMs clock = std::chrono::floor<std::chrono::seconds>(now);
  const UnixMs watermark =
      std::chrono::ceil<std::chrono::seconds>(std::max(clock, not_before.value_or(clock)));
  return {.host = {.watermark = watermark, .clock = clock, .lost_until = not_before ? watermark : UnixMs{}}};
}

std::optional<std::uint64_t> floor_of(const config::Generator& generator, const Snapshot& state) {
  const auto settings = state.settings.find(generator.name);
  if (settings == state.settings.end() || generator.traits().unique_by_chance()) return generator.start_after;
  return std::max(generator.start_after, settings->second.floor);
}

Snapshot apply_config(const config::Config& config, Snapshot state, UnixMs now) {
  const Rewind& rewind = state.host.rewind;
  if (config.node.number && state.host.is_retired(*config.node.number)) {
    throw BadInput(
        "{}: node {} was retired by --rewind, as its IDs reach {}; use the number that replaced it",
        config.node.origin, *config.node.number, format_time(rewind.from));
  }
  for (const config::Generator& generator : config.generators) {
    const auto before = state.settings.find(generator.name);
    const bool is_recorded = !generator.traits().unique_by_chance();
    // A snowflake with no node, or whose time field has ended, issues nothing: its layout is still free to
    // choose.
    const bool ended = generator.layout.tick_at(state.host.watermark) >= generator.layout.end_tick();
    const bool can_issue =
        generator.traits().has_counter() || (!ended && (config.node.number || config.node.pool));
    if (generator.traits().has_timestamp()) check_epoch(generator, std::max(now, state.host.watermark));
    if (is_recorded && before != state.settings.end()) {
      before->second = change_settings(generator, before->second, state);
    } else if (is_recorded && can_issue) {
      state.settings.emplace(generator.name, settings_of(generator));
    }
    if (generator.traits().has_timestamp()) check_floor(generator, config.clock, state, now);
  }
  return state;
}

std::vector<std::string> likely_renames(const config::Config& config, const Snapshot& state) {
  std::vector<std::string> warnings;
  for (const auto& [name, settings] : state.settings) {
    const std::uint64_t bound = issued_below(name, settings, state);
    if (bound == 0 || std::ranges::count(config.generators, name, &config::Generator::name) > 0) continue;
    for (const config::Generator& generator : config.generators) {
      if (generator.type != settings.type || state.settings.contains(generator.name) ||
          generator.start_after >= bound - 1 ||
          will_issue_from(settings_of(generator), state.host.watermark) >= bound) {
        continue;
      }
      warnings.push_back(fmt::format(
          "{} has gone, and the new {} knows nothing of its IDs; if both feed one table, set start_after: {}",
          quote(name), quote(generator.name), bound - 1));
    }
  }
  return warnings;
}

}  // namespace idmint::core
