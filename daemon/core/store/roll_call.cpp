#include "daemon/core/store/roll_call.hpp"

#include <algorithm>

#include "protocol/base/assert.hpp"

namespace idmint::core {
namespace {

// The joins that the record would have, had nothing been lost. It keeps only the last few.
Joins lost_joins(const FleetRecord& record, const Joins& seen) {
  Joins lost;
  for (const auto& [number, host] : seen) {
    const auto kept = record.joins.find(number);
    if (kept != record.joins.end() ? kept->second != host : number > record.last_join())
      lost.emplace(number, host);
  }
  return lost;
}

}  // namespace

ServerChange change_of(const Server& recorded, const Server& now, const config::Store& store,
                       bool may_lose_writes) {
  const bool is_other = now.identity != recorded.identity;
  if (is_other ? !store.has_lossless_failover : now.tables != recorded.tables) return ServerChange::fork;
  if (!is_other && now.start == recorded.start) return ServerChange::none;
  return may_lose_writes ? ServerChange::fork : ServerChange::restart;
}

bool find_loss(const FleetRecord& record, std::uint64_t stored_receipt, FleetMemory& memory) {
  if (memory.fleet_id.empty() || record.former_ids.contains(memory.fleet_id)) return false;
  Loss& loss = memory.loss;
  if (record.id != memory.fleet_id) {
    loss.cause = "it has lost its record of the fleet, or is another store";
    loss.doubt = "the list of hosts was lost too";
    loss.fleet_id = memory.fleet_id;
    return true;
  }
  const Joins lost = lost_joins(record, memory.joins);
  // A record that is missing was removed, unless the host's join is gone too.
  const bool lacks_own_join =
      std::ranges::any_of(lost, [&](const auto& join) { return join.second == memory.host_id; });
  const std::uint64_t receipt = stored_receipt > 0 || lacks_own_join ? stored_receipt : memory.receipt;
  if (lost.empty() && record.version >= memory.version && receipt >= memory.receipt) return false;

  loss.cause = "it has lost writes that it had acknowledged";
  for (const auto& [number, host] : lost) loss.hosts.insert(host);
  if (loss.hosts.erase(std::string{FleetRecord::recovery}) > 0)
    loss.doubt = "an admin's recovery was lost too";
  if (lost.size() == FleetRecord::most_joins_kept) loss.doubt = "more hosts had joined than any can name";
  if (receipt < memory.complete_from)
    loss.doubt =
        fmt::format("{} has since dropped or changed a generator", quote(name_of_host(memory.host_id)));
  return true;
}

void call_for_restart(FleetRecord& record) {
  RollCall& call = record.call;
  ++call.number;
  if (call.awaits_signatures()) return;
  if (call.is_settled() && call.shared_counters.empty()) call.cause = "its server has restarted";
  call.is_on = true;
  call.is_fork = false;
}

void call_for_fork(FleetRecord& record, std::string cause, std::string code, UnixMs since) {
  RollCall& call = record.call;
  if (call.is_recovered) {
    call.missing.clear();
    call.doubt.clear();
  }
  ++call.number;
  call.is_on = call.is_fork = true;
  call.is_recovered = call.lacks_witness = false;
  call.cause = std::move(cause);
  call.code = std::move(code);
  call.since = std::max(since, call.since + 1ms);
  call.joins_before = record.last_join();
}

// The hosts count as joining again, so that all see the loss of this write as they did the first.
void add_loss(FleetRecord& record, const Loss& loss) {
  RollCall& call = record.call;
  for (const std::string& host : loss.hosts) {
    const bool is_known = std::any_of(record.joins.upper_bound(call.joins_before), record.joins.end(),
                                      [&](const auto& join) { return join.second == host; });
    if (is_known) continue;
    call.missing.insert(host);
    record.add_join(host);
  }
  if (call.doubt.empty()) call.doubt = loss.doubt;
  if (!loss.fleet_id.empty()) record.former_ids.insert(loss.fleet_id);
}

FleetRules merged(FleetRules stored, const FleetRules& remembered) {
  if (remembered.revision > stored.revision) {
    stored.revision = remembered.revision;
    stored.paused = remembered.paused;
  }
  stored.is_set_up = stored.is_set_up || remembered.is_set_up;
  stored.is_sole_writer = stored.is_sole_writer || remembered.is_sole_writer;
  for (const auto& [name, known] : remembered.generators) {
    GeneratorRules& rules = stored.generators[name];
    const bool has_other_writers = rules.has_other_writers || known.has_other_writers;
    const std::uint64_t floor = std::max(rules.floor, known.floor);
    const bool is_same_edition = rules.editions == known.editions;
    if (std::pair{known.editions.size(), known.raises} > std::pair{rules.editions.size(), rules.raises})
      rules = known;
    if (is_same_edition) rules.floor = floor;
    rules.has_other_writers = has_other_writers;
  }
  return stored;
}

void make_shared_counters_wait(FleetRecord& record) {
  for (const auto& [name, rules] : record.rules.generators)
    if (rules.has_other_writers) record.call.shared_counters.insert(name);
}

void end_call(FleetRecord& record, const Hosts& hosts, UnixMs now, Millis window) {
  RollCall& call = record.call;
  IDMINT_ASSERT(call.awaits_signatures());
  call.is_on = false;
  call.lacks_witness = true;
  std::erase_if(call.nodes_held, [now](const auto& held) { return held.second <= now; });
  for (const auto& [id, host] : hosts) {
    window = std::max(window, host.window);
    if (host.signed_call == call.code) {
      call.missing.erase(id);
      call.lacks_witness = call.lacks_witness && !host.is_witness;
    } else {
      call.missing.insert(id);
      if (host.node) call.nodes_held[*host.node] = std::max(call.nodes_held[*host.node], now + host.window);
    }
  }
  if (!call.is_complete()) call.nodes_unsure_until = std::max(call.nodes_unsure_until, now + window);

  // The rules may have been lost with the rest.
  bool has_strict = std::ranges::any_of(hosts, [](const auto& entry) { return entry.second.has_strict; });
  for (const auto& [name, rules] : record.rules.generators)
    has_strict = has_strict || is_strict(rules.editions.back().type);
  make_shared_counters_wait(record);
  if (has_strict) return;
  call.missing.clear();
  call.lacks_witness = false;
  call.doubt.clear();
}

std::string why_waiting(const RollCall& call) {
  constexpr std::size_t most_named = 10;
  std::vector<std::string> reasons;
  if (!call.missing.empty()) {
    auto names = texts_of(call.missing, [](const std::string& id) { return quote(name_of_host(id)); });
    if (names.size() > most_named) {
      names.at(most_named) = fmt::format("{} more", names.size() - most_named);
      names.resize(most_named + 1);
    }
    reasons.push_back("these hosts have not signed: " + join(names, ", "));
  }
  if (!call.doubt.empty()) reasons.push_back(printable(call.doubt));
  if (call.lacks_witness && reasons.empty())
    reasons.emplace_back("no host has been running since before the change");
  if (!call.shared_counters.empty()) {
    reasons.push_back("another program, or an older idmintd, also writes to the counters of " +
                      join(texts_of(call.shared_counters, quote), ", "));
  }
  return join(reasons, ", and ");
}

}  // namespace idmint::core
