#include "daemon/core/config_check/config_check.hpp"

#include <algorithm>
#include <utility>

#include "daemon/core/clock/trusted_clock.hpp"
#include "daemon/core/config_check/serial_formats.hpp"
#include "daemon/core/config_check/unsafe_generators.hpp"
#include "daemon/core/nodes/pool_move.hpp"
#include "protocol/base/text.hpp"

namespace idmint::core {
namespace {

IdSettings settings_of(const config::Generator& generator) {
  return {generator.type,       generator.layout,
          generator.utc_offset, generator.progression,
          generator.store,      generator.key_format.is_default ? "" : generator.key_format.text,
          generator.start_after};
}

bool same_timestamps(const IdSettings& before, const IdSettings& after) {
  return before.type == after.type && before.layout.same_ids_as(after.layout) &&
         before.utc_offset == after.utc_offset;
}

bool same_counters(const IdSettings& before, const IdSettings& after) {
  return before.store == after.store && before.key_format == after.key_format;
}

// If the new values are among those that were this host's already, they can't meet another host's.
bool keeps_to_own_values(const IdSettings& before, const IdSettings& after) {
  const config::Progression& old = before.progression;
  return same_counters(before, after) && after.progression.increment % old.increment == 0 &&
         old.first_from(after.progression.offset) == after.progression.offset;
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
  compare("key_format",
          [](const IdSettings& s) { return s.key_format.empty() ? "the default" : printable(s.key_format); });
  return text;
}

// The floor covers the periods whose counters have been dropped.
std::uint64_t serials_below(const std::string& name, const Snapshot& state) {
  const std::string& spec = state.serials.at(name).format;
  const std::optional<std::uint64_t> floor = state.settings.at(name).floor;
  std::uint64_t counted = 0;
  state.counters_of(name).for_each([&](std::string_view /*key*/, const CounterRecord& record) {
    const std::uint64_t next = std::max(record.limit, record.floor_on(record.day) + 1);
    if (next > 1)
      counted = std::max(counted, Serial{record.day, std::min(next - 1, Serial::max_count)}.number());
  });
  // A counter knows only its period. The floor has the latest date in it.
  const std::uint64_t highest = spec.empty()
                                    ? std::max(floor.value_or(0), counted)
                                    : SerialFormat::from_spec(spec).higher(floor.value_or(0), counted);
  return highest > 0 ? highest + 1 : 0;
}

// No ID below this will be issued, going by the time field alone.
std::uint64_t will_issue_from(const IdSettings& settings, UnixMs watermark) {
  if (!settings.traits().has_timestamp()) return 0;
  const Layout& layout = settings.layout;
  return layout.lower_bound(settings.traits().is_daily() ? layout.tick_at(watermark)
                                                         : layout.first_tick_from(watermark));
}

// A store keeps its hosts apart under any increment and offset, so they may change one host at a time. But
// the values that the generator gains were left to some other writer, and only an admin knows how far that
// got.
void check_wider_share(const config::Generator& generator, const IdSettings& before,
                       const IdSettings& after) {
  if (generator.start_after > before.floor) return;
  throw BadInput(
      "{}: {} has changed so that it would issue values that it has left to another writer:{}\nChange it "
      "back; or stop that writer, and set start_after above its highest ID{}.",
      generator.origin, quote(generator.name), differences(before, after),
      before.floor ? fmt::format(" and above {}", generator.show(*before.floor)) : "");
}

IdSettings change_settings(const config::Generator& generator, const IdSettings& before,
                           const Snapshot& state) {
  IdSettings after = settings_of(generator);
  if (before.floor) after.floor = generator.higher(after.floor.value_or(0), *before.floor);
  after.floor_covers = before.floor_covers;
  const bool own_values = keeps_to_own_values(before, after);
  if (own_values && same_timestamps(before, after)) return after;

  const std::uint64_t bound = issued_below(generator.name, state);
  if (bound == 0) return after;
  if (!after.store.empty() && same_counters(before, after) && same_timestamps(before, after)) {
    check_wider_share(generator, before, after);
    return after;
  }
  // A local counter goes on waiting for its admin under any settings. One in a store would not.
  if (before.store.empty() && before.traits().has_counter() && !after.store.empty() &&
      (!state.host.copied.empty() || before.floor_is_unknown(state.host))) {
    throw BadInput(
        "{}: {} can't move to a store yet, since the state is a copy and may not know its latest IDs; start "
        "with the old settings, and do what `idmint status` says first",
        generator.origin, quote(generator.name));
  }
  // The old settings are forgotten now, so the floor remembers how far it got.
  after.floor = generator.higher(after.floor.value_or(0), bound - 1);
  if (own_values && will_issue_from(after, state.host.watermark) >= bound) return after;
  if (generator.start_after >= bound - 1) return after;
  throw BadInput(
      "{}: {} has changed so that new IDs could repeat or fall below issued ones:{}\nChange it back; or, for "
      "a new table only, give the new settings a new name{}.",
      generator.origin, quote(generator.name), differences(before, after),
      generator.traits().has_counter()
          ? fmt::format("; or set start_after above every host's IDs (this host's reach {})",
                        generator.show(bound - 1))
          : "");
}

// A floor counts too, since a serial would read another type's as a date.
void check_serial_type(const config::Generator& generator, const IdSettings& before, const Snapshot& state) {
  if (before.traits().is_serial() == generator.traits().is_serial()) return;
  if (before.floor.value_or(0) == 0 && issued_below(generator.name, state) == 0) return;
  throw BadInput(
      "{}: {} has been in use as a {}, and a serial's texts can't be kept apart from another type's IDs; "
      "change it back, and give the new type a new name",
      generator.origin, quote(generator.name), name_of(before.type));
}

// A serial's date never comes back from its floor, which must be in the new format's terms by now.
void check_start_date(const config::Generator& generator, const config::Clock& rules, const Snapshot& state,
                      UnixMs now) {
  const auto saved = state.settings.find(generator.name);
  if (!generator.start_after ||
      (saved != state.settings.end() && generator.start_after <= saved->second.floor))
    return;
  const Day date = Serial::of(*generator.start_after).date;
  if (date <= generator.zone.date_at(std::max(now, state.host.clock) + rules.max_jump)) return;
  throw BadInput(
      "{}: the start_after of {} is dated {}, more than clock.max_jump ahead; correct it, or the clock{}",
      generator.origin, quote(generator.name), format_date(date),
      generator.serial().has_fiscal_year()
          ? ". If it is a text of a year that began earlier, wait until then, or use another prefix"
          : "");
}

void record_settings(const config::Generator& generator, const config::Config& config, Snapshot& state,
                     UnixMs now) {
  const auto saved = state.settings.find(generator.name);
  if (saved != state.settings.end()) check_serial_type(generator, saved->second, state);
  if (generator.traits().is_serial()) {
    record_format(generator, state);
    check_start_date(generator, config.clock, state, now);
  }
  if (saved == state.settings.end()) {
    // A snowflake with no node, or whose time field has ended, issues nothing: its layout is still free to
    // choose.
    const bool ended = generator.layout.tick_at(std::max(state.host.watermark, state.host.clock)) >=
                       generator.layout.end_tick();
    if (generator.traits().has_counter() || (!ended && (config.node.number || config.node.pool)))
      state.settings.emplace(generator.name, settings_of(generator));
    return;
  }
  const IdSettings before = std::exchange(saved->second, change_settings(generator, saved->second, state));
  // The floor now covers all that the old counters knew, and their values would mean something else to the
  // new ones. A stored daily counter's record names its store key by the day, and new timestamps can make
  // today an earlier one, for which other hosts would use another key.
  const bool day_may_fall =
      generator.traits().is_daily() && !generator.store.empty() && !same_timestamps(before, saved->second);
  if (before.type != generator.type || !same_counters(before, saved->second) || day_may_fall) {
    state.counters.erase(generator.name);
    state.other_keys.erase(generator.name);
  }
}

// The watermark counts as a time that has come, so that a clock which went back can't stop a start.
void check_epoch(const config::Generator& generator, UnixMs now, UnixMs watermark) {
  const UnixMs epoch = generator.layout.epoch();
  if (epoch > std::max(now, watermark)) {
    throw BadInput(
        "{}: the epoch of {}, {}, is in the future; choose a past one, written like 2020-01-01T00:00:00Z, or "
        "if it is not {} now, {}",
        generator.origin, quote(generator.name), format_time(epoch), format_time(now),
        TrustedClock::start_ntp);
  }
}

// Only a generator that has such an epoch already may keep it. Without lasting state, nothing shows whether
// it has.
void check_epoch_is_meant(const config::Generator& generator, const config::Config& config,
                          const Snapshot& state) {
  if (!generator.epoch_like_date || config.state == config::State::ephemeral) return;
  const auto saved = state.settings.find(generator.name);
  if (saved != state.settings.end() && same_timestamps(saved->second, settings_of(generator))) return;
  throw BadInput(epoch_like_date(generator).text());
}

// A daily generator resumes within the watermark's second, where one that has left the config may have
// counted.
void pass_absent_generators(const config::Generator& generator, Snapshot& state) {
  IdSettings& settings = state.settings.at(generator.name);
  const Layout& layout = settings.layout;
  const std::uint64_t next_second = layout.lower_bound(layout.first_tick_from(state.host.watermark));
  for (const auto& [name, highest] : state.host.absent_generators) {
    if (highest >= will_issue_from(settings, state.host.watermark) && highest < next_second &&
        state.settings.at(name).traits().is_daily())
      settings.floor = std::max(settings.floor.value_or(0), highest);
  }
}

void check_fixed_node(const config::Config& config, const HostRecord& host) {
  if (!config.needs_node() || !config.node.number) return;
  const std::uint64_t node = *config.node.number;
  if (host.is_retired(node)) {
    throw BadInput(
        "{}: node {} was retired by --rewind, as its IDs reach {}; use the number that replaced it",
        config.node.origin, node, format_time(host.rewind.from));
  }
  if (!runs_of_node(host.backfills, node).empty())
    throw BadInput("{}: node {} is set aside for backfills or SQL; choose another", config.node.origin, node);
  const auto& pool = host.pool;
  if (host.fixed_node != node && pool && !pool->table.empty() && node >= pool->from && node <= pool->to &&
      !config.has_retired(pool->store)) {
    throw BadInput(
        "{}: node {} is in the pool of the store {}, from which other hosts may still claim it; choose a "
        "number outside {} to {} or, if no host uses that pool any more, list the store under `retired:`",
        config.node.origin, node, quote(pool->store), pool->from, pool->to);
  }
}

// The other hosts of the fleet may still have fixed numbers, of which the pool knows nothing.
void check_new_pool(const config::Config& config, const HostRecord& host) {
  if (!config.node.pool || config.node.pool->states_range || !host.fixed_node) return;
  throw BadInput(
      "{}: this host had the fixed node number {}, and other hosts may still have fixed ones, which the pool "
      "would give out again; set `from` and `to` under `node:` to numbers that no host has as its own",
      config.node.origin, *host.fixed_node);
}

void check_floor(const config::Generator& generator, const config::Clock& rules, const Snapshot& state,
                 UnixMs now) {
  const auto floor = settings_in_force(generator, state).floor;
  if (!floor) return;
  const bool trusted = now <= state.host.clock + rules.max_downtime;
  const UnixMs present = std::max({trusted ? now : UnixMs{}, state.host.clock, state.host.watermark});
  if (const auto refusal = check_reachable(generator.layout, *floor, present + rules.max_jump)) {
    const std::string source =
        floor == generator.start_after
            ? "its start_after"
            : fmt::format("its floor, which `idmintd --rewind --drop-floor {}` removes",
                          printable(generator.name));
    throw BadInput("{}: {} can't go on above {}: {}", generator.origin, quote(generator.name), source,
                   refusal->message);
  }
}

}  // namespace

std::optional<Refusal> check_reachable(const Layout& layout, std::uint64_t id, UnixMs latest) {
  const Tick tick = layout.first_tick_above(id);
  if (tick >= layout.end_tick()) {
    return Refusal{Code::invalid,
                   fmt::format("the layout {} has no ID above {}; check the ID, or choose a wider layout",
                               layout.spec(), id)};
  }
  if (layout.start_of(tick) <= latest) return std::nullopt;
  return Refusal{
      Code::invalid,
      fmt::format(
          "IDs above {} would be dated {}, more than clock.max_jump ahead, and would take all of this host's "
          "timestamps with them; check the ID, or give the generator an earlier epoch",
          id, format_time(layout.start_of(tick)))};
}

Finding epoch_like_date(const config::Generator& generator) {
  const UnixMs epoch = generator.layout.epoch() + generator.utc_offset;
  return {
      "epoch_like_date",
      fmt::format("{}: the epoch of {}, {}, looks like a date, but is read as Unix milliseconds, which is {}",
                  generator.origin, quote(generator.name), epoch.time_since_epoch().count(),
                  format_time(epoch)),
      fmt::format("write a date like 2020-01-01T00:00:00Z; or {}, if there are IDs with this epoch already",
                  format_time(epoch))};
}

// Whole seconds, since a daily generator resumes in the watermark's own second.
Snapshot fresh_state(UnixMs now, std::optional<UnixMs> not_before) {
  const UnixMs clock = std::chrono::floor<std::chrono::seconds>(now);
  const UnixMs watermark =
      std::chrono::ceil<std::chrono::seconds>(std::max(clock, not_before.value_or(clock)));
  return {.host = {.watermark = watermark, .clock = clock, .lost_until = not_before ? watermark : UnixMs{}}};
}

IdSettings settings_in_force(const config::Generator& generator, const Snapshot& state) {
  const auto saved = state.settings.find(generator.name);
  return saved == state.settings.end() || generator.traits().unique_by_chance() ? settings_of(generator)
                                                                                : saved->second;
}

std::uint64_t issued_below(const std::string& name, const Snapshot& state) {
  const IdSettings& settings = state.settings.at(name);
  if (settings.traits().is_serial()) return serials_below(name, state);
  std::uint64_t limit = 0;
  const auto take_in = [&](std::string_view /*key*/, const CounterRecord& record) {
    limit = std::max({limit, record.limit, record.floor.highest > 0 ? record.floor.highest + 1 : 0,
                      settings.traits().is_daily() ? record.peak.highest : 0});
  };
  state.counters_of(name).for_each(take_in);
  take_in("", state.other_keys_of(name));
  if (!settings.traits().has_timestamp() || (settings.traits().is_daily() && limit == 0)) return limit;
  const UnixMs latest = std::max(state.host.watermark, state.host.rewind.from);
  return settings.layout.lower_bound(settings.layout.first_tick_from(latest));
}

std::optional<std::uint64_t> highest_issued(const std::string& name, const Snapshot& state) {
  const std::uint64_t bound =
      state.host.started && state.settings.contains(name) ? issued_below(name, state) : 0;
  return bound > 0 ? std::optional{bound - 1} : std::nullopt;
}

Snapshot apply_config(const config::Config& config, Snapshot state, UnixMs now) {
  HostRecord& host = state.host;
  // State that has never been used may have waited in an image for any time, and has no IDs to protect.
  if (!host.started && !host.replaces_lost_state()) host.clock = std::max(host.clock, now);
  host.watermark = std::max(host.watermark, host.lost_until);

  check_fixed_node(config, host);
  check_new_pool(config, host);
  apply_pool(config, host);
  record_unsafe_generators(config, state);
  for (const config::Generator& generator : config.generators) {
    const IdSettings before = settings_in_force(generator, state);
    const bool is_new = !state.settings.contains(generator.name);
    const bool has_new_format = generator.traits().is_serial() && !is_recorded_format(generator, state);
    if (generator.traits().has_timestamp()) check_epoch(generator, now, host.watermark);
    check_epoch_is_meant(generator, config, state);
    if (!generator.traits().unique_by_chance()) record_settings(generator, config, state, now);
    if (generator.traits().is_daily()) pass_absent_generators(generator, state);

    // An unchanged floor is not checked against the clock again. If the clock has been set back since, the
    // floor would look too far ahead, and every start would be refused.
    const IdSettings after = settings_in_force(generator, state);
    const bool is_same_floor = !is_new && after.floor == before.floor && same_timestamps(before, after);
    // Before its store has answered, a snowflake could issue from a claim that it holds. A serial would move
    // its floor, and a format that the fleet then refuses would count as one that has been used.
    if (config.store_of(generator).empty()) {
      host.awaiting_fleet.erase(generator.name);
    } else if (has_new_format ||
               (generator.traits().needs_node && (is_new || !same_timestamps(before, after)))) {
      host.awaiting_fleet.insert(generator.name);
    }
    if (generator.traits().has_timestamp() && !is_same_floor)
      check_floor(generator, config.clock, state, now);
  }
  return state;
}

}  // namespace idmint::core
