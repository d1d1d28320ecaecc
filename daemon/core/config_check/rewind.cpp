#include "daemon/core/config_check/rewind.hpp"

#include <algorithm>
#include <utility>

#include "daemon/core/config_check/serial_formats.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::core {
namespace {

using Steps = std::vector<std::string>;

std::string list_of(const std::set<std::uint64_t>& nodes) {
  return nodes.empty() ? "none" : join(nodes, ", ");
}

void check_time_can_move(const HostRecord& host, UnixMs now) {
  // The lost state's node numbers and daily counts are unknown, so nothing could be kept clear of them.
  if (now < host.lost_until) {
    throw BadInput(
        "this state replaces a lost one, whose IDs may reach {}, and a rewind could repeat them; "
        "wait until then. If that time was a mistake, move the state away, set a node number "
        "that no host has had, and run `idmintd --init --not-before` again",
        format_time(host.lost_until));
  }
  if (!host.copied.empty())
    throw BadInput("the state is a copy, as {}; start idmintd and run `idmint adopt` first", host.copied);
}

bool lacks_new_node(const config::Config& config, const HostRecord& host) {
  const auto number = config.node.number;
  return config.needs_node() && !config.node.pool &&
         (number ? host.nodes_used.contains(*number) : !host.nodes_used.empty());
}

void move_time(const config::Config& config, HostRecord& host, UnixMs now, Steps& steps) {
  const UnixMs saved = std::max(host.watermark, host.clock);
  host.rewind = {std::max(host.rewind.from, saved), host.nodes_used};
  host.forget_instance();  // Its record in the store keeps the old number from other hosts.
  host.watermark = host.clock = now;

  steps.push_back(
      fmt::format("move the saved time from {} back to {}", format_time(saved), format_time(now)));
  if (config.needs_node() && (config.node.number || config.node.pool))
    steps.push_back(fmt::format("issue snowflakes as {}", config.node.number
                                                              ? fmt::format("node {}", *config.node.number)
                                                              : "a newly claimed node"));
  if (!host.nodes_used.empty()) {
    steps.push_back(fmt::format("retire these node numbers, which no host may be given before {}: {}",
                                format_time(host.rewind.from), list_of(host.nodes_used)));
  }
}

// The days that a daily counter has counted will come again. A store remembers each of them, and the state
// only the highest count.
void reset_daily_counters(Snapshot& state, Steps& steps) {
  bool any = false;
  for (const auto& entry : state.settings) {
    const std::string& generator = entry.first;
    const IdSettings& settings = entry.second;
    if (!settings.traits().is_daily()) continue;
    const bool is_local = settings.store.empty();
    const auto rewound = [&](const CounterRecord& counter, const std::string& name,
                             std::string_view instead) {
      const CounterRecord after{.peak = counter.peak,
                                .floor = is_local ? counter.peak : DayCounts{},
                                .floor_day = std::max(counter.day, counter.floor_day)};
      any = any || after.floor.highest > 0;
      if (after.floor.others >= UINT32_MAX) {
        steps.push_back(
            fmt::format("leave {} exhausted up to {}, as it may have used every count on any of those days; "
                        "use {} meanwhile",
                        name, format_date(after.floor_day), instead));
      }
      return after;
    };
    std::exchange(state.counters[generator], {})
        .for_each([&](std::string_view key, const CounterRecord& counter) {
          state.counters[generator][key] =
              rewound(counter, quote(counter_name(generator, key)), "another key");
        });
    state.other_keys[generator] =
        rewound(state.other_keys[generator], "each key of " + quote(generator), "another generator");
  }
  if (any)
    steps.emplace_back(
        "start each local daily counter above the counts that it may have used, until the days that it has "
        "counted have passed");
}

void drop_floor(const config::Config& config, const std::string& name, Snapshot& state, Steps& steps) {
  const auto settings = state.settings.find(name);
  if (settings == state.settings.end() || !settings->second.floor)
    throw BadInput("--drop-floor: {} has no floor; `idmint status --json` shows each generator's",
                   quote(name));
  const config::Generator* generator = config.find_generator(name);
  if (generator != nullptr && generator->start_after >= settings->second.floor)
    throw BadInput("{}: the start_after of {} would set its floor again; lower or remove it first",
                   generator->origin, quote(name));
  if (settings->second.traits().is_serial()) {
    retire_format(name, state);
    const auto is_same = [&](const auto& earlier) {
      return generator->serial()
          .translate(SerialFormat::from_spec(earlier.first), earlier.second)
          .has_value();
    };
    if (generator == nullptr || !generator->traits().is_serial() ||
        std::ranges::any_of(state.serials.at(name).earlier_formats, is_same)) {
      throw BadInput(
          "--drop-floor: {} could repeat its texts; first give its format a prefix that it has never "
          "been started with",
          quote(name));
    }
    steps.push_back(fmt::format("let {} start again from today's date, as {}", quote(name),
                                quote(generator->serial().text())));
    return;
  }
  steps.push_back(
      fmt::format("drop the floor of {}, {}; whatever it was set to keep clear of is no longer protected",
                  quote(name), *settings->second.floor));
  settings->second.floor.reset();
  settings->second.floor_covers = {};
}

void name_future_floors(const Snapshot& state, UnixMs now, Steps& steps) {
  for (const auto& [name, settings] : state.settings) {
    if (settings.traits().is_serial() && Serial::of(settings.floor.value_or(0)).date > now + 24h) {
      steps.push_back(
          fmt::format("leave {} at the date {}; to bring it back, give its format another prefix and add "
                      "`--drop-floor {}`",
                      quote(name), format_date(Serial::of(*settings.floor).date), printable(name)));
    }
    if (!settings.floor || !settings.traits().has_timestamp()) continue;
    const UnixMs dated = settings.layout.start_of(settings.layout.first_tick_above(*settings.floor));
    if (dated <= now) continue;
    steps.push_back(
        fmt::format("keep the floor of {}, {}, so its IDs are still dated from {} and will move the saved "
                    "time there again; if that floor was a mistake, add `--drop-floor {}`",
                    quote(name), *settings.floor, format_time(dated), printable(name)));
  }
}

}  // namespace

RewindPlan plan_rewind(const config::Config& config, Snapshot state, UnixMs now,
                       const std::vector<std::string>& drop_floors) {
  const UnixMs saved = std::max(state.host.watermark, state.host.clock);
  const bool moves_time = saved >= now + 1min;
  if (!moves_time && drop_floors.empty())
    throw BadInput("the saved time, {}, is less than a minute ahead; there is nothing to rewind",
                   format_time(saved));

  Steps steps;
  if (moves_time) {
    check_time_can_move(state.host, now);
    if (lacks_new_node(config, state.host)) {
      name_future_floors(state, now, steps);
      throw BadInput(
          "a rewind needs a node number that this state never used (it used: {}); set `node:` to one that no "
          "host has ever had, and try again{}{}",
          list_of(state.host.nodes_used), steps.empty() ? "" : ". It will then:\n  - ",
          join(steps, "\n  - "));
    }
    move_time(config, state.host, now, steps);
    reset_daily_counters(state, steps);
  }
  for (const std::string& name : drop_floors) drop_floor(config, name, state, steps);
  name_future_floors(state, now, steps);
  steps.emplace_back("leave the counters of sequences as they are");
  return {std::move(state), fmt::format("A rewind will:\n  - {}{}", join(steps, "\n  - "),
                                        moves_time ? "\nThis host repeats none of its IDs, but new ones will "
                                                     "be lower than those that were dated in the future."
                                                   : "")};
}

}  // namespace idmint::core
