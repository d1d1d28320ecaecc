// What a host does when its swap did not apply. Another host was first, or the store has lost data.
#include <algorithm>

#include "daemon/core/nodes/claim_token.hpp"
#include "daemon/core/nodes/node_claims.hpp"
#include "daemon/core/nodes/pool_move.hpp"
#include "daemon/core/state/possible_duplicates.hpp"

namespace idmint::core {

// Whether the swap went on from an unacknowledged renewal, which a failover has dropped since.
bool NodeClaims::is_back_at_claim(const Swap& swap, const Nodes& stored) const {
  return swap.expected > kept_.claims.back().until && !stored.empty() &&
         stored.front().until == kept_.claims.back().until;
}

void NodeClaims::on_lost(const Swapping& attempt, const Nodes& stored) {
  if (!stored.empty() && is_own_unconfirmed(stored.front()) &&
      (!attempt.is_renewal || stored.front().until > kept_.claims.back().until))
    return confirm(stored.front());
  if (attempt.is_renewal && is_back_at_claim(attempt.swap, stored)) {
    kept_.state = Holding{};
    return;
  }
  kept_.state = Unclaimed{};
  kept_.preferred_node.reset();
  if (!attempt.is_renewal) return;
  const Claim claim = kept_.claims.back();
  kept_.store_checked = true;
  if (!overlaps(claim, stored)) {
    notices_.push_back(
        {Severity::warning, fmt::format("another host took over node {}; claiming anew", claim.node)});
    return;
  }
  // Other hosts can no longer see our claim, so it protects nothing.
  kept_.claims.clear();
  kept_.preferred_node = claim.node;
  save({.node = claim.node});
  report_overlap(claim);
}

void NodeClaims::report_overlap(const Claim& claim) {
  const UnixMs last_renewed = std::min(claim.until - saved().window, gate_.clock().steady());
  report_loss(claim.node, {last_renewed, std::max(last_renewed, std::min(latest_time(), claim.until))});
}

// Whether the record that beat our renewal of `claim` shows that the store has forgotten a part of it.
bool NodeClaims::overlaps(const Claim& claim, const Nodes& stored) const {
  if (stored.empty() || stored.front().until < claim.until) return true;
  if (has_gap_at(history_in(stored.front()), claim.until - 1ms)) return true;
  if (const auto token = ClaimToken::read(stored.front().token))
    return token->from < claim.until || has_forgotten_claim(*saves_.host().pool, stored);
  // A bare token doesn't say where its interval starts. If our claim is from a state of format 1, the record
  // may be its last renewal.
  return gate_.clock().steady() < claim.until && saves_.host().pool->claim_instance_id != 0;
}

void NodeClaims::report_loss(std::uint64_t node, TimeSpan span) {
  report_possible_duplicates(fmt::format("the store {} lost its record of node {}, and two hosts may have "
                                         "made snowflake IDs with one number",
                                         quote(pool_.store), node),
                             span, boot(), saves_, notices_);
}

}  // namespace idmint::core
