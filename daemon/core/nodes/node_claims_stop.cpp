// How a clean stop gives the rest of a claim back.
#include <algorithm>

#include "daemon/core/nodes/claim_token.hpp"
#include "daemon/core/nodes/node_claims.hpp"

namespace idmint::core {

// If the store can't be reached, the next start needs the saved claim. So the store is tried before it is
// erased.
void NodeClaims::stop() {
  // A store that is gone for good can't say which numbers are held, so the admin's range must do.
  if (!kept_.has_seen_records && saved().address == configured_.address) note_numbers_held({});
  const Swapping* attempt = swap_under_way();
  const bool has_claim =
      attempt != nullptr ? attempt->is_renewal : std::holds_alternative<Holding>(kept_.state);
  if (!has_claim || store_.health().stalled(boot()) || !fleet_.is_open() || restore_at_) {
    kept_.state = Stopped{};
    return;
  }
  kept_.state = Probing{};
  stop_deadline_ = boot() + max_stop_delay;
  submit(ListNodes{}, [this](const JobResult& result) {
    kept_.state = Stopped{};
    const auto* nodes = std::get_if<Nodes>(&result);
    if (nodes == nullptr || boot() >= stop_deadline_) return;
    if (!kept_.history) recall_history(*nodes);
    erase_claim(*nodes);
  });
}

// The store may have applied a renewal whose reply this run never got. Giving back the claim as it was before
// would then fail, and the number would stay blocked, even for this host.
Swap NodeClaims::giving_back(const Nodes& nodes) {
  const Claim& claim = kept_.claims.back();
  const UnixMs unused_from = gate_.watermark().at_stop();
  const auto found = std::ranges::find(nodes, claim.node, &NodeRecord::node);
  if (found == nodes.end() || found->until <= claim.until || !is_own_unconfirmed(*found))
    return moving_end_to(std::clamp(unused_from, claim.from, claim.until));
  const UnixMs from = std::min(ClaimToken::read(found->token).value().from, found->until);
  return moving_end_to(std::clamp(unused_from, from, found->until), *found);
}

void NodeClaims::erase_claim(const Nodes& nodes) {
  note_numbers_held(nodes);
  saved().instance.clear();
  kept_.state = Erasing{save({.node = kept_.claims.back().node}), giving_back(nodes)};
}

// This is sent once, whatever comes of it. A second could arrive after another host has claimed the same
// interval.
void NodeClaims::give_back(const Swap& swap) {
  kept_.state = GivingBack{};
  submit(swap, [this, swap](const JobResult& result) { on_given_back(swap, result); });
}

void NodeClaims::on_given_back(const Swap& swap, const JobResult& result) {
  const NodeRecord& written = swap.record;
  kept_.state = Stopped{};
  const auto* stored = std::get_if<Nodes>(&result);
  if (stored == nullptr) return;
  if (has_won(swap, result)) {
    // By this time the next start can tell the store from an older copy of it.
    saved().record_id = ClaimToken::read(written.token).value().record_id;
    kept_.state = Recording{save({written.node, written.until, written.until})};
    return;
  }
  // A longer claim with our instance ID is a renewal that was still on its way. A shorter one means that the
  // store has gone back.
  const auto token = stored->empty() ? std::nullopt : ClaimToken::read(stored->front().token);
  const bool is_late_renewal =
      token && token->instance_id == saved().instance_id && stored->front().until > kept_.claims.back().until;
  if (is_late_renewal || is_back_at_claim(swap, *stored) || !overlaps(kept_.claims.back(), *stored)) return;
  report_overlap(kept_.claims.back());
  kept_.state = Recording{saves_.save_by(boot())};
}

}  // namespace idmint::core
