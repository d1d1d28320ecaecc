#include "tests/simulation/faults.hpp"

#include "daemon/core/store/fleet_records.hpp"

namespace idmint::sim {
namespace {

using Shows = FakeStore::Shows;

bool has_unseen_join(const World& world) {
  return std::ranges::any_of(world.hosts, [&world](const Host& host) {
    return host.is_watching && host.joins_seen < world.joined_at.size() &&
           host.was_troubled_since(world.joined_at[host.joins_seen]);
  });
}

std::string token_in(const StoreData& data, const std::string& name) {
  const auto found = data.records.find(name);
  return found != data.records.end() ? found->second.token : "";
}

void note_lost_claims(World& world, const StoreData& older) {
  std::set<std::pair<std::string, std::optional<std::uint64_t>>> named;
  for (const auto& [name, record] : older.records) {
    if (!name.starts_with(core::host_prefix)) continue;
    const core::HostEntry host = core::decode_host(record.value);
    named.emplace(host.name, host.node);
  }
  for (const auto& [node, record] : world.store.nodes) {
    const auto kept = older.nodes.find(node);
    if ((kept != older.nodes.end() && kept->second.token == record.token) ||
        named.contains({record.owner, node}))
      continue;
    const Host& holder = *std::ranges::find(world.hosts, record.owner,
                                            [](const Host& host) { return host.machine.host_name; });
    world.checker.outside_guarantees.lost_claims.insert({node, {&holder, world.time, record.until}});
  }
}

// Only a host that has lost a write of its own can tell such a store from one that has merely restarted, or
// is new.
void note_who_can_notice(World& world, const StoreData& older) {
  std::vector<const Host*> losers;
  for (const Host& host : world.hosts) {
    if (host.was_troubled_since(world.time) || !host.is_watching) continue;
    const std::string name = cat(core::host_prefix, host.machine.host_id());
    const auto own = world.store.records.find(name);
    if (own == world.store.records.end() || token_in(older, name) == own->second.token) continue;
    losers.push_back(&host);
  }
  world.after(world.scenario.heartbeat * 5 / 2, [&world, losers, since = world.time] {
    if (std::ranges::all_of(losers, [since](const Host* host) { return host->was_troubled_since(since); }))
      world.checker.outside_guarantees.no_host_could_notice = true;
  });
}

void go_back(World& world, const StoreData& older, Shows shows) {
  if (has_unseen_join(world) || !world.faults_on) return;
  const bool has_fleet = older.records.contains(std::string{core::fleet_record_name});
  if (world.scenario.has_only_store_faults && (!has_fleet || shows != Shows::identity)) return;
  world.note(world.hosts[0], "the store loses data, and ",
             !has_fleet                 ? "has no fleet"
             : shows == Shows::identity ? "has a new identity"
                                        : "restarts");
  ++world.checker.losses;
  note_lost_claims(world, older);
  if (shows != Shows::identity || !has_fleet) note_who_can_notice(world, older);
  world.store.go_back_to(older, shows);
}

// Somebody restores the table of counters alone, or deletes a row. Daily counters have no marks to go by.
void lower_counters(World& world) {
  world.note(world.hosts[0], "the store's counters are lowered");
  for (const auto& [key, mark] : world.store.marks) {
    if (world.dice.one_in(2)) {
      world.store.counters.erase(key);
    } else {
      world.store.counters[key] = mark / 2;
    }
  }
}

}  // namespace

void lose_store_data(World& world) {
  Dice& dice = world.dice;
  const auto fail_over_soon = [&world](Millis lag) {
    world.after(lag, [&world, older = StoreData{world.store}] { go_back(world, older, Shows::identity); });
  };
  switch (dice.below(10)) {
    case 0: return lower_counters(world);
    case 1: go_back(world, {}, dice.pick({Shows::identity, Shows::start})); break;
    case 2:
    case 3:
    case 4:
    case 5: fail_over_soon(dice.between(1ms, dice.pick<Millis>({50ms, 3s}))); break;
    default:
      if (world.store_backup)
        go_back(world, *world.store_backup, dice.pick({Shows::identity, Shows::identity, Shows::start}));
      if (!world.store_backup || dice.one_in(2)) world.store_backup = StoreData{world.store};
  }
  if (!dice.one_in(3)) return;
  world.after(dice.between(0ms, world.scenario.heartbeat * 5), [&world, fail_over_soon] {
    fail_over_soon(world.dice.between(1ms, world.scenario.heartbeat * 2));
  });
}

}  // namespace idmint::sim
