#include "tests/simulation/scenario.hpp"

#include <unordered_map>

#include "config/reader/reader.hpp"
#include "tests/support/cat.hpp"

namespace idmint::sim {

Scenario::Scenario(Dice& dice)
    : starts_at(parse_time("2027-01-01T00:00:00Z") - dice.between(0s, 30s)),  // New Year falls in most runs
      hosts(1 + dice.below(3)),
      fleet(dice.one_in(2)),
      has_only_mild_faults(!fleet && dice.one_in(3)),
      lossy(fleet && dice.one_in(2)),
      has_only_store_faults(lossy && dice.one_in(4)),
      upgraded(dice.one_in(3) && !has_only_store_faults),
      heartbeat(dice.pick<Millis>({100ms, 400ms, 1s, 1s})),
      start_after(dice.one_in(3) ? cat(", start_after: ", dice.pick({20, 1000})) : ""),
      names{"fast", "twin", "slow", "uuid7", "seq", "seq:key", "day", "day:key", "own", "no", "keyed:a"} {
  const char* policy = !has_only_mild_faults && dice.one_in(5) ? "refuse" : "continue";
  clock = cat("{on_rollback: ", policy, ", max_lead: ", dice.pick({"0", "20ms", "250ms", "4s"}),
              ", max_jump: 1m, max_downtime: 2m}");
  prefetch = dice.pick({"0", "10ms", "300ms"});
  window = dice.pick({"1s", "5s", "1m"});
  if (fleet) {
    counting = dice.pick({"", "", ", segment: 1", ", increment: 3, offset: 2, segment: 5", ", max_rate: 50"});
    create_keys = dice.one_in(3);
  }

  // A few busy names meet more often than many quiet ones.
  const std::size_t kept = 1 + dice.below(4);
  while (names.size() > kept)
    names.erase(names.begin() + static_cast<std::ptrdiff_t>(dice.below(names.size())));
  is_about_places = dice.one_in(8);
  if (is_about_places) names = {dice.pick({"seq:key", "day:key", "keyed:a"})};
  if (names.front() == "fast") names.emplace_back("twin");
  if (names.back() == "keyed:a") names.emplace_back("keyed:b");
  if (uses("seq:key")) names.emplace_back("seq:other");
  if (uses("day:key")) names.emplace_back("day:other");
  own_is_serial = dice.one_in(3);
  serial_date = dice.pick({"{yyyy}{MM}{dd}", "{yy}{MM}", "{yyyy}", ""});
  // A store from release 0.1.0 takes none of these.
  if (!upgraded && dice.one_in(2)) {
    std::tie(serial_date, serial_settings) =
        dice.pick<std::pair<const char*, const char*>>({{"{yyyy}{MM}{dd}", ", reset: never"},
                                                        {"{yy}{MM}", ", reset: year, year_starts: 04-01"},
                                                        {"{fy:2}{yy}", ", year_starts: 04-06"}});
  }
}

std::string Scenario::any_name(Dice& dice) const { return names[dice.below(names.size())]; }

std::string Scenario::any_zone(Dice& dice) { return dice.pick({"UTC", "UTC", "'+00:01'", "'-00:01'"}); }

std::string Scenario::any_own(Dice& dice) const {
  // Several of these formats can write each other's texts.
  if (own_is_serial) {
    const char* format =
        dice.one_in(2)
            ? dice.pick({"'S{yyyy}{MM}{dd}{n}'", "'S{yyyy}{MM}{dd}{n:2}'", "'S{yyyy}{MM}{n:3}'",
                         "'S{yyyy}{n:5}'", "'T{yyyy}{MM}{dd}{n}'", "'Y{yy}-{n}'", "'Y{yy}-{n:2}'", "'Y2{n}'"})
            : dice.pick({"'S{yyyy}{MM}{dd}{n}', reset: never",
                         "'S{yyyy}{MM}{dd}{n}', reset: year, year_starts: 01-02",
                         "'S{fy}{MM}{dd}{n}', year_starts: 12-31", "'Y{yy}-{n}', reset: never",
                         "'Y{fy:2}-{n}', year_starts: 04-01", "'Y{fy+1:2}-{n}'",
                         "'Y{fy+1:2}-{n}', year_starts: 04-01"});
    return cat("{type: serial, format: ", format, ", zone: ", any_zone(dice), '}');
  }
  const std::string floor = dice.one_in(4) ? cat(", start_after: ", dice.pick({3, 70, 900, 5000})) : "";
  const std::string epoch = cat(", epoch: 2026-12-31T23:50:0", dice.below(10), 'Z');
  const std::size_t increment = 1 + dice.below(4);
  const std::string steps = cat(", increment: ", increment, ", offset: ", 1 + dice.below(increment));
  switch (dice.below(5)) {
    case 0: return "";
    case 1: return cat("{type: sequence", steps, floor, '}');
    case 2: return cat("{type: daily, utc_offset: '+00:0", dice.below(2), '\'', epoch, steps, '}');
    default: break;
  }
  const char* layout =
      dice.pick({"time:30,node:3,sequence:2", "time:30,sequence:2,node:3", "time:30,node:3,sequence:3"});
  return cat("{type: snowflake, layout: '", layout, "', tick: ", dice.pick({"10ms", "20ms"}), epoch, floor,
             '}');
}

std::string Scenario::yaml(const HostSettings& host) const {
  const std::string apart =
      fleet ? "store: shared" + counting : cat("increment: ", most_hosts, ", offset: ", host.offset);
  const std::string common = cat(", prefetch: ", prefetch, "}\n");
  return cat("node: ",
             fleet ? cat("{store: shared, from: 1, to: ", last_pool_node, ", window: ", window, '}')
                   : cat(host.node),
             "\nclock: ", clock,  //
             fleet ? cat("\nstores: {shared: {type: etcd, endpoints: 'http://store.invalid', heartbeat: ",
                         heartbeat.count(), "ms}}\n")
                   : "\n",                                                              //
             "generators:\n",                                                           //
             "  fast: {type: snowflake, layout: 'time:41,node:3,sequence:2'", common,   //
             "  twin: {type: snowflake, layout: 'time:41,a:1,b:2,sequence:2'", common,  //
             "  slow: {type: snowflake, layout: 'time:31,sequence:7,node:3', tick: 1s", common,
             "  uuid7: {type: uuid7", common,  //
             "  seq: {type: sequence, ", apart, start_after, create_keys ? ", create_keys: true" : "",
             common,                                                               //
             "  day: {type: daily, epoch: 2022-01-01T00:00:00Z, ", apart, common,  //
             uses("no") ? cat("  no: {type: serial, format: 'N", serial_date, "-{n:2}', zone: ", host.zone,
                              serial_settings, ", ", apart, common)
                        : "",
             uses("keyed:a") ? cat("  keyed: {type: serial, format: '{key}-", serial_date,
                                   "{n}', zone: ", host.zone, serial_settings, ", ", apart, common)
                             : "");
}

// Reading YAML would take a third of the simulator's time, and the same texts come up again and again.
config::Config Scenario::config(const HostSettings& host) const {
  thread_local std::unordered_map<std::string, config::Config> parsed;
  const auto parse = [](const std::string& text) -> const config::Config& {
    const auto found = parsed.find(text);
    return found != parsed.end() ? found->second : parsed[text] = config::parse_config(text, "idmint.yaml");
  };
  config::Config whole = parse(yaml(host));
  if (host.own.empty())
    whole.retired = {"own"};
  else
    whole.generators.push_back(
        parse(cat("scope: host\ngenerators: {own: ", host.own, '}')).generators.front());
  return whole;
}

}  // namespace idmint::sim
