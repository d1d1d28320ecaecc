#include "daemon/core/nodes/pool_move.hpp"

#include "daemon/core/nodes/claim_token.hpp"

namespace idmint::core {
namespace {

// Whether the store lacks this host's last write, as a copy does that was made before it.
bool is_behind(const PoolRecord& saved, const Nodes& nodes) {
  if (!saved.claim) return false;
  const Claim& claim = *saved.claim;
  const auto record = std::ranges::find(nodes, claim.node, &NodeRecord::node);
  if (record == nodes.end() || record->until < claim.until) return true;
  // An interval that reaches across the time from which we gave the number back is older than that.
  const auto token = ClaimToken::read(record->token);
  return claim.empty() && token && token->from < claim.until && claim.until < record->until;
}

}  // namespace

PoolRecord configured_pool(const config::Config& config, PoolRecord saved) {
  const config::NodePool& pool = config.node.pool.value();
  const config::Store& store = config.store(pool.store);
  saved.store = store.name;
  saved.table = store.nodes_place().value();
  saved.address = store.address();
  saved.from = pool.from;
  saved.to = pool.to;
  return saved;
}

void apply_pool(const config::Config& config, HostRecord& host) {
  if (!config.node.pool) return;
  const PoolRecord old = host.pool.value_or(PoolRecord{});
  const PoolRecord now = configured_pool(config, old);
  // Format 1 of the state has only the store's name.
  const bool same_store =
      old.table.empty() ? old.store == now.store : old.table == now.table && old.address == now.address;
  if (!old.claim) {
    host.pool = now;
  } else if (same_store) {
    // Other hosts may still hold numbers of the old range. NodeClaims narrows it once it knows better.
    host.pool = now;
    host.pool->from = std::min(old.from, now.from);
    host.pool->to = std::max(old.to, now.to);
  } else if (old.to < now.from || now.to < old.from) {
    host.pool = configured_pool(config);
  } else if (old.store != now.store || old.table != now.table) {
    throw BadInput("{}: {}", config.node.origin, unsafe_move(old, now).text());
  }
}

bool has_forgotten_claim(const PoolRecord& saved, const Nodes& nodes) {
  if (!saved.claim) return false;
  const auto record = std::ranges::find(nodes, saved.claim->node, &NodeRecord::node);
  if (record == nodes.end()) return true;
  const auto token = ClaimToken::read(record->token);
  return token && token->record_id != 0 && token->record_id != saved.record_id;
}

bool is_same_store(const PoolRecord& saved, const Nodes& nodes) {
  if (has_forgotten_claim(saved, nodes) || is_behind(saved, nodes)) return false;
  // A claim from a state of format 1 has nothing more to go by.
  return saved.claim_instance_id == 0 || std::ranges::any_of(nodes, [&](const NodeRecord& record) {
           const auto token = ClaimToken::read(record.token);
           return token && (token->instance_id == saved.claim_instance_id ||
                            (token->record_id != 0 && token->record_id == saved.record_id));
         });
}

Finding unsafe_move(const PoolRecord& from, const PoolRecord& to) {
  const auto describe = [](const PoolRecord& pool) {
    if (pool.table.empty())
      return fmt::format("the store {} (whose range this host learns when it next starts on it)",
                         quote(pool.store));
    return fmt::format("the store {} ({} at {}, numbers {} to {})", quote(pool.store), pool.table,
                       pool.address, pool.from, pool.to);
  };
  return {"no_node",
          fmt::format("the pool of node numbers has moved from {} to {}, and the two overlap, so hosts could "
                      "get the same number",
                      describe(from), describe(to)),
          "set `from` and `to` to numbers outside the old pool. If there are none, first restart every host "
          "with the old store's settings and a lower `to`, even if that store is gone, and wait until the "
          "claims on the other numbers have ended"};
}

Finding new_address(const PoolRecord& from, const PoolRecord& to) {
  return {"pool_moved",
          fmt::format("the store of node numbers has moved from {} to {}", from.address, to.address),
          "if that is a copy of the old one, no host may go on using the old one, or two could get the same "
          "number"};
}

}  // namespace idmint::core
