// How a host with no claim reads the pool, and chooses a node number.
#include <algorithm>

#include "daemon/core/nodes/claim_token.hpp"
#include "daemon/core/nodes/node_claims.hpp"
#include "daemon/core/nodes/pool_move.hpp"
#include "daemon/core/nodes/set_aside.hpp"

namespace idmint::core {
namespace {

struct NodeChoice {
  std::uint64_t node = 0;
  std::optional<NodeRecord> record;  // nothing if no host has had the number
};

struct NodePreferences {
  std::optional<std::uint64_t> last_node;
  UnixMs last_node_free_by;   // Its record must end by then. It can be a little ahead of the clock.
  std::uint64_t scatter = 0;  // 0 picks the first candidate, and a random value a random one.
};

// In order of preference: this host's last number, one that nobody has had, and the one that has been free
// longest. The numbers in `taken` are never chosen.
std::optional<NodeChoice> choose_node(const config::NodePool& pool, const Nodes& records,
                                      std::set<std::uint64_t> taken, UnixMs now,
                                      const NodePreferences& preferred) {
  Nodes expired;
  for (const NodeRecord& record : records) {
    if (!pool.contains(record.node) || !taken.insert(record.node).second) continue;
    if (record.node == preferred.last_node && record.until <= preferred.last_node_free_by)
      return NodeChoice{record.node, record};
    if (record.until <= now) expired.push_back(record);
  }
  if (preferred.last_node && !taken.contains(*preferred.last_node)) return NodeChoice{*preferred.last_node};

  const std::uint64_t size = pool.to - pool.from + 1;
  if (taken.size() < size) {
    std::uint64_t index = preferred.scatter % size;
    while (taken.contains(pool.from + index)) index = (index + 1) % size;
    return NodeChoice{pool.from + index};
  }
  if (expired.empty()) return std::nullopt;
  std::ranges::sort(expired, {}, &NodeRecord::until);
  const NodeRecord& chosen = expired[preferred.scatter % expired.size()];
  return NodeChoice{chosen.node, chosen};
}

}  // namespace

void NodeClaims::list() {
  kept_.state = Listing{};
  submit(ListNodes{}, [this](const JobResult& result) { on_listed(result); });
}

void NodeClaims::on_listed(const JobResult& result) {
  const auto* nodes = std::get_if<Nodes>(&result);
  if (nodes == nullptr) {
    kept_.state = Unclaimed{back_off_if_refused(result)};
    return;
  }
  if (saved().address != configured_.address) {
    if (!is_same_store(saved(), *nodes)) {
      kept_.state = Unclaimed{back_off(unsafe_move(saved(), configured_))};
      return;
    }
    notices_.push_back(new_address(saved(), configured_).as_notice(Severity::warning));
  }
  if (!kept_.store_checked && has_forgotten_claim(saved(), *nodes)) {
    // The loss may have come during our last claim. And any number that looks free now may be another host's,
    // until that host renews it.
    const UnixMs last_renewed = std::min(gate_.watermark().loaded(), gate_.clock().steady()) - saved().window;
    report_loss(saved().claim->node, {last_renewed, latest_time() + pool_.window});
  }
  kept_.store_checked = true;
  saved().address = configured_.address;
  note_numbers_held(*nodes);

  for (const NodeRecord& record : *nodes) {
    if (is_own_unconfirmed(record) && record.until > latest_time()) return confirm(record);
  }
  if (const std::optional<Swap> chosen = first_swap(*nodes)) {
    kept_.last_error.reset();
    return start_swap({*chosen});
  }
  kept_.state = Unclaimed{back_off(
      {"no_node", fmt::format("no node number is free: all from {} to {} are claimed", pool_.from, pool_.to),
       "widen the range under `node:`, or stop a host that `idmint nodes` lists; this host keeps trying"})};
}

// The next start may be on another store. It must then keep clear of all that is still held in this one,
// whatever our own range is. This run may be killed, so it notes that whenever it has seen the records.
void NodeClaims::note_numbers_held(const Nodes& nodes) {
  kept_.has_seen_records = true;
  saved().from = pool_.from;
  saved().to = pool_.to;
  for (const NodeRecord& record : nodes) {
    if (record.until <= gate_.clock().steady() || is_set_aside(record)) continue;
    saved().from = std::min(saved().from, record.node);
    saved().to = std::max(saved().to, record.node);
  }
}

// The numbers that are not free, whatever their records say.
std::set<std::uint64_t> NodeClaims::taken_unrecorded(const Nodes& nodes) const {
  const Rewind& rewind = saves_.host().rewind;
  // A retired number counts as taken, since the store has no record of one that was fixed.
  std::set<std::uint64_t> taken;
  for (const std::uint64_t node : rewind.retired_nodes)
    if (pool_.contains(node) && latest_time() < rewind.from) taken.insert(node);
  const RollCall& call = fleet_.record()->call;
  for (const auto& [node, until] : call.nodes_held)
    if (pool_.contains(node) && gate_.clock().now() < until) taken.insert(node);
  // The table of nodes may have been restored alone.
  for (const auto& [id, host] : fleet_.roster().hosts()) {
    if (host.node && pool_.contains(*host.node) && id != fleet_.host_id() &&
        std::ranges::count(nodes, *host.node, &NodeRecord::node) == 0)
      taken.insert(*host.node);
  }
  return taken;
}

// The swap that would claim a free number, if there is one.
std::optional<Swap> NodeClaims::first_swap(const Nodes& nodes) {
  // Hosts that start together all want the same number, so those who lose the race pick at random. So does
  // any host while a missing one may hold a number that the store has forgotten, which is likely the lowest.
  const UnixMs now = gate_.clock().now();
  const bool scatters = kept_.lost_a_race || now < fleet_.record()->call.nodes_unsure_until;
  const std::optional<NodeChoice> choice =
      choose_node(pool_, nodes, taken_unrecorded(nodes), now,
                  {kept_.preferred_node, latest_time(), scatters ? random_() : 0});
  if (!choice) return std::nullopt;
  const auto& [node, old] = *choice;

  // A host that keeps its number also keeps the length that its claims have grown to.
  kept_.window =
      std::min(std::max(first_window, node == kept_.preferred_node ? saved().window : 0ms), pool_.window);
  const Rewind& rewind = saves_.host().rewind;
  const UnixMs from =
      std::max(old ? old->until : UnixMs{}, rewind.retired_nodes.contains(node) ? rewind.from : UnixMs{});
  const Claim claim{node, from, std::max(latest_time(), from) + kept_.window};
  if (!old) return Swap{std::nullopt, record(claim, random_() | 1U, {})};
  return Swap{old->until,
              record(claim, ClaimToken::read(old->token).value_or(ClaimToken{}).record_id, history_in(*old))};
}

}  // namespace idmint::core
