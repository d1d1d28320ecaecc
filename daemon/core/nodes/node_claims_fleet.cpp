// What a fleet's roll call does to a host's claim.
#include <algorithm>
#include <utility>

#include "daemon/core/nodes/claim_token.hpp"
#include "daemon/core/nodes/node_claims.hpp"

namespace idmint::core {

// A result is of no use if the records that came with it show a roll call.
void NodeClaims::submit(Job job, StoreQueue::OnResult on_result) {
  store_.submit_urgent(std::move(job), [this, on_result = std::move(on_result)](const JobResult& result) {
    fleet_.is_open() && !restore_at_ ? on_result(result)
                                     : on_result(StoreError::no_answer("a roll call is on"));
  });
}

// An admin's command may have made the table.
void NodeClaims::on_admin_change() {
  auto* unclaimed = std::get_if<Unclaimed>(&kept_.state);
  if (unclaimed == nullptr) return;
  unclaimed->retry_at = {};
  kept_.last_error.reset();
}

void NodeClaims::begin_restore() {
  ++restores_begun_;
  // At a new address, on_listed() decides whether the claim means anything.
  const bool has_claim = !kept_.claims.empty() &&
                         (saved().address == configured_.address || fleet_.record()->former_ids.empty());
  restore_at_ = has_claim ? std::optional{boot()} : std::nullopt;
}

bool NodeClaims::advance_restore(BootMs& wake) {
  if (!restore_at_ || *restore_at_ > boot()) {
    wake = std::min(wake, restore_at_.value_or(never));
    return !restore_at_;
  }
  restore_at_ = never;
  store_.submit(ListNodes{}, [this, number = restores_begun_](const JobResult& result) {
    if (number != restores_begun_) return;
    const auto* nodes = std::get_if<Nodes>(&result);
    if (nodes != nullptr) return restore(*nodes);
    restore_at_ = back_off_if_refused(result);
  });
  return false;
}

void NodeClaims::restore(const Nodes& nodes) {
  // Only the last claim is put back, so the others protect nothing.
  kept_.claims.erase(kept_.claims.begin(), std::prev(kept_.claims.end()));
  const Claim claim = kept_.claims.back();
  const auto found = std::ranges::find(nodes, claim.node, &NodeRecord::node);
  const auto token = found != nodes.end() ? ClaimToken::read(found->token) : std::nullopt;
  const bool is_others = found != nodes.end() && (!token || token->instance_id != saved().claim_instance_id);
  const bool is_late = !fleet_.record()->call.awaits_signatures();

  if (is_others && (is_late ? found->until > claim.from : found->until >= claim.until)) {
    // It was taken over, or it is an earlier holder's record from before that one gave its time back.
    if (overlaps(claim, {*found})) {
      if (is_late) report_overlap(claim);
      kept_.claims.clear();
      save({.node = claim.node});
    }
    kept_.state = Unclaimed{};
    return end_restore();
  }
  if (found != nodes.end() && found->until >= claim.until) {
    // It may be an earlier try at this, whose reply was lost.
    if (found->until == claim.until && kept_.history &&
        std::exchange(kept_.token, found->token) != found->token)
      kept_.state = Holding{};
    return end_restore();
  }

  const bool exists = found != nodes.end();
  const Swap swap{
      exists ? std::optional{found->until} : std::nullopt,
      record(claim, saved().record_id, kept_.history.value_or(exists ? history_in(*found) : NodeHistory{})),
      exists ? found->token : ""};
  store_.submit(swap, [this, number = restores_begun_, swap](const JobResult& result) {
    if (number != restores_begun_) return;
    restore_at_ = back_off_if_refused(result);
    if (!has_won(swap, result)) return;
    on_won(swap.record);
    end_restore();
  });
}

// A later holder may put its own claim back over one that has ended, which a renewal would take for a loss.
void NodeClaims::end_restore() {
  restore_at_.reset();
  kept_.store_checked = true;
  if (kept_.claims.empty() || kept_.claims.back().until > latest_time()) return;
  kept_.state = Unclaimed{};
  kept_.preferred_node = kept_.claims.back().node;
}

}  // namespace idmint::core
