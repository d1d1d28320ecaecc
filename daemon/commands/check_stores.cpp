// The part of `idmintd --check` that --online adds.
#include "daemon/commands/commands.hpp"
#include "daemon/core/config_check/fleet_settings_check.hpp"
#include "daemon/core/counters/shared_counters.hpp"
#include "daemon/core/nodes/pool_move.hpp"
#include "daemon/core/nodes/pool_readers.hpp"
#include "daemon/runtime/system_clock.hpp"
#include "daemon/stores/store.hpp"

namespace idmint::commands {
namespace {

using core::StoreError;

core::Exchanged exchange_or_throw(stores::Store& store, const core::Exchange& exchange) {
  core::Exchanged exchanged = store.run(exchange);
  if (const auto* error = std::get_if<StoreError>(&exchanged.result)) throw StoreError{*error};
  return exchanged;
}

core::JobResult run_or_throw(stores::Store& store, core::Job job) {
  return exchange_or_throw(store, {std::move(job)}).result;
}

// The generator's own counter, and the first few keys that this host has used.
std::map<std::string, core::CounterRecord> counters_of(const config::Generator& generator,
                                                       const core::Snapshot& state) {
  std::map<std::string, core::CounterRecord> counters{{generator.name, {}}};
  state.counters_of(generator.name).for_each([&](std::string_view key, const core::CounterRecord& record) {
    if (key.empty() || counters.size() <= core::counters_shown)
      counters[core::counter_name(generator.name, key)] = record;
  });
  return counters;
}

core::AddResult read_counter(const config::Generator& generator, const std::string& key,
                             stores::Store& store) {
  const core::Add reading{.key = key,
                          .needs_durability = !generator.traits().is_daily() && !generator.accept_data_loss};
  core::AddResult result = std::get<core::Added>(run_or_throw(store, core::AddMany{{reading}})).at(0);
  if (const auto* error = std::get_if<StoreError>(&result)) throw StoreError{*error};
  return result;
}

core::Finding counter_lost(const std::string& name) {
  return {"counter_lost",
          fmt::format("the counter of {} is missing or lower than this host has seen it", quote(name)),
          "check that this is the right store, and whether it has lost data"};
}

// The fleet's records, as a daemon that started now would find them.
struct FleetView {
  core::FleetRecord record;
  core::Hosts hosts;
};

// Like the daemon, it makes the table of a fleet that this host has never seen.
FleetView check_fleet(const core::Snapshot& state, stores::Store& store,
                      std::vector<core::Finding>& warnings) {
  const auto known = state.host.fleets.find(store.config().name);
  const bool is_new =
      known == state.host.fleets.end() || known->second.place != core::place_of(store.config());
  const std::string record_name{core::fleet_record_name};
  const core::Records records =
      exchange_or_throw(store, {core::CheckIn{}, {}, {record_name}, std::string{core::host_prefix}, is_new})
          .view.value()
          .records;
  FleetView fleet;
  for (const auto& [name, record] : records) {
    if (name == record_name) {
      fleet.record = core::decode_fleet(record.value);
    } else {
      fleet.hosts[name.substr(core::host_prefix.size())] = core::decode_host(record.value);
    }
  }
  if (known != state.host.fleets.end()) fleet.hosts.erase(known->second.host_id);

  const core::RollCall& call = fleet.record.call;
  const std::string run_recover =
      fmt::format("run `idmint store recover {}`, which says what to do", store.config().name);
  if (!call.is_on && (!call.is_settled() || !call.shared_counters.empty())) {
    warnings.push_back({"store_changed",
                        fmt::format("the store {} waits for an admin, since {}", quote(store.config().name),
                                    core::why_waiting(call)),
                        run_recover});
  }
  return fleet;
}

// Why the fleet would refuse the generator.
std::optional<core::Finding> check_settings(const config::Generator& generator, const FleetView& fleet,
                                            stores::Store& store) {
  const core::FleetRules& rules = fleet.record.rules;
  const auto recorded = rules.generators.find(generator.name);
  if (recorded == rules.generators.end() ||
      recorded->second.editions.back().same_ids_as(core::FleetIdSettings::of(generator)))
    return std::nullopt;
  core::SettingsChange change{generator, rules, runtime::wall_time() + fleet.record.period + 1s};
  if (const std::string key = change.old_key(); !key.empty()) {
    const core::AddResult old = read_counter(generator, key, store);
    if (const auto* read = std::get_if<core::Counted>(&old)) change.old_counter = read->before;
  }
  if (auto refusal = change.refusal(fleet.hosts, "")) return refusal;
  fmt::print("  {} has other settings than its fleet, and would replace those.\n", generator.name);
  return std::nullopt;
}

void check_serial_is_set_up(const config::Generator& generator, stores::Store& store,
                            std::vector<core::Finding>& warnings) {
  if (std::holds_alternative<core::Missing>(
          read_counter(generator, core::LegacySerial::setup_key(generator), store)))
    warnings.push_back(core::not_set_up(generator));
}

core::Day present_day(const config::Generator& generator) {
  const UnixMs now = runtime::wall_time();
  if (generator.traits().is_serial()) return generator.period_at(now);
  return generator.traits().is_daily() ? std::chrono::floor<std::chrono::days>(now + generator.utc_offset)
                                       : core::Day{};
}

void check_counters(const config::Generator& generator, const core::Snapshot& state, bool is_set_up,
                    stores::Store& store, std::vector<core::Finding>& warnings) {
  if (generator.traits().is_serial() && !is_set_up) check_serial_is_set_up(generator, store, warnings);
  const core::Day day = present_day(generator);
  for (const auto& [name, record] : counters_of(generator, state)) {
    const std::string key = generator.store_key(name, day);
    const core::AddResult result = read_counter(generator, key, store);
    if (std::holds_alternative<core::Locked>(result)) {
      fmt::print("  {} counts in {}, which another transaction has locked.\n", name, key);
      continue;
    }
    const auto* read = std::get_if<core::Counted>(&result);
    fmt::print("  {} counts in {}, which {}.\n", name, key,
               read != nullptr ? fmt::format("is at {}", std::max<std::uint64_t>(read->before, 1) - 1)
                               : "does not exist");
    if (record.day == day && (read != nullptr ? read->before : 0) < record.limit) {
      warnings.push_back(counter_lost(name));
    } else if (read == nullptr && generator.traits().source == config::Source::counter &&
               !(is_set_up && generator.start_after)) {
      warnings.push_back(core::missing_counter(generator, name));
    }
  }
  if (generator.takes_keys() && generator.max_keys > 0)
    fmt::print("  {}:KEY counts in {}.\n", generator.name, generator.key_format.render("KEY", day));
}

// No record has this number or this time, so the swap changes nothing. A SQL server still refuses it to a
// user who may only read.
void check_may_claim(stores::Store& store) {
  run_or_throw(store, core::Swap{end_of_time, {.node = max_id, .until = end_of_time}});
}

void check_pool(const config::Config& config, const core::PoolRecord& saved, stores::Store& store,
                std::vector<core::Finding>& warnings) {
  const auto nodes = std::get<core::Nodes>(run_or_throw(store, core::ListNodes{}));
  fmt::print("  It has records of {} node numbers.\n", nodes.size());
  check_may_claim(store);
  const config::NodePool& pool = config.node.pool.value();
  if (!(saved.claim && pool.contains(saved.claim->node)) &&
      core::free_numbers(pool, nodes, runtime::wall_time()) == 0) {
    warnings.push_back(
        {"no_node",
         fmt::format("other hosts have claimed all node numbers from {} to {}", pool.from, pool.to),
         "widen the range under `node:`, or stop a host that `idmint nodes` lists"});
  }
  const core::PoolRecord configured = core::configured_pool(config);
  if (saved.address != configured.address) {
    if (!core::is_same_store(saved, nodes)) throw BadInput(core::unsafe_move(saved, configured).text());
    warnings.push_back(core::new_address(saved, configured));
  }
  if (!core::has_forgotten_claim(saved, nodes)) return;
  warnings.push_back(
      {"duplicates_possible",
       fmt::format("the store {} has lost its record of node {}", quote(saved.store), saved.claim->node),
       "keep new hosts from starting until the running ones have claimed their numbers again"});
}

}  // namespace

std::vector<std::string> check_stores(const config::Config& config, const core::Snapshot& state,
                                      std::vector<core::Finding>& warnings) {
  std::vector<std::string> faults;
  for (const config::Store& settings : config.stores) {
    const std::string name =
        fmt::format("store {} ({} at {})", quote(settings.name), settings.type(), settings.address());
    try {
      const auto store = stores::make_store(settings);
      const FleetView fleet = check_fleet(state, *store, warnings);
      const std::string risk = std::get<core::Healthy>(run_or_throw(*store, core::Probe{})).risk;
      fmt::print("The {} answers.\n  It lists {} other host{}.\n", name, fleet.hosts.size(),
                 fleet.hosts.size() == 1 ? "" : "s");
      if (!risk.empty())
        warnings.push_back({"store_may_lose_data",
                            fmt::format("the {} can lose acknowledged writes: {}", name, risk),
                            "correct those settings, or accept a chance of duplicates after a loss"});
      if (config.node.pool && config.node.pool->store == settings.name)
        check_pool(config, state.host.pool.value(), *store, warnings);
      for (const config::Generator& generator : config.generators) {
        if (generator.store == settings.name)
          check_counters(generator, state, fleet.record.rules.is_set_up, *store, warnings);
        if (config.store_of(generator) != settings.name) continue;
        if (const auto refusal = check_settings(generator, fleet, *store)) faults.push_back(refusal->text());
      }
    } catch (const std::runtime_error& error) {
      faults.push_back(fmt::format("the {} can't be used: {}", name, error.what()));
    }
  }
  return faults;
}

}  // namespace idmint::commands
