#include "daemon/core/nodes/node_claims.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "daemon/core/nodes/claim_token.hpp"
#include "daemon/core/nodes/pool_move.hpp"
#include "protocol/base/assert.hpp"
#include "protocol/base/text.hpp"

namespace idmint::core {
namespace {

std::string snowflake_layouts(const config::Config& config) {
  std::set<std::string> layouts;
  for (const config::Generator& generator : config.generators) {
    if (!generator.traits().needs_node) continue;
    const Layout& layout = generator.layout;
    layouts.insert(fmt::format("{}={}/{}@{}", generator.name, layout.spec(), format_duration(layout.tick()),
                               layout.epoch().time_since_epoch().count()));
  }
  return join(layouts, "\n");
}

Millis longest_tick(const config::Config& config) {
  Millis longest{0};
  for (const config::Generator& generator : config.generators)
    if (generator.traits().needs_node) longest = std::max(longest, generator.layout.tick());
  return longest;
}

}  // namespace

NodeClaims::NodeClaims(const config::Config& config, Identity identity, const TickGate& gate,
                       SaveTracker& saves, Fleet& fleet, Random& random, Notices& notices)
    : pool_(config.node.pool.value()),
      configured_(configured_pool(config)),
      identity_(std::move(identity)),
      layouts_(snowflake_layouts(config)),
      longest_tick_(longest_tick(config)),
      gate_(gate),
      saves_(saves),
      fleet_(fleet),
      store_(fleet.store()),
      notices_(notices),
      random_(random),
      kept_{.window = std::min(first_window, pool_.window)} {
  fleet_.add(*this);
  PoolRecord& last = saved();
  // Any other instance may be a clone, whose original still uses the claim.
  const bool is_other_instance = std::exchange(last.instance, identity_.instance) != identity_.instance;
  if (is_other_instance || last.instance_id == 0) last.instance_id = random_();
  if (is_other_instance && last.claim && !last.claim->empty()) last.claim = {.node = last.claim->node};
  if (!last.claim || !pool_.contains(last.claim->node)) return;

  kept_.preferred_node = last.claim->node;
  if (last.claim->empty()) return;
  kept_.claims.push_back(*last.claim);
  fleet_.set_node(last.claim->node);
  kept_.window =
      std::clamp(std::max(last.window, last.claim->until - latest_time()), kept_.window, pool_.window);
  // At a new address, the store must first show that it is the same one.
  if (last.address == configured_.address) kept_.state = Holding{};
}

bool NodeClaims::has_pool_of(const NodeClaims& other) const {
  return pool_.store == other.pool_.store && pool_.from == other.pool_.from && pool_.to == other.pool_.to &&
         store_.is_same_place(other.store_);
}

// The old engine's job will get no answer. The next try is at once, as the admin may have fixed something.
void NodeClaims::take_over(const NodeClaims& old) {
  kept_ = old.kept_;
  kept_.window = std::min(kept_.window, pool_.window);
  if (const Swapping* attempt = swap_under_way()) {
    kept_.state = Unconfirmed{*attempt};
  } else if (!std::holds_alternative<Holding>(kept_.state)) {
    kept_.state = Unclaimed{};
  }
}

UnixMs NodeClaims::latest_time() const {
  return std::max({gate_.clock().steady(), gate_.watermark().furthest_cursor(), kept_.highest_tick_wanted});
}

const NodeClaims::Swapping* NodeClaims::swap_under_way() const {
  const auto* unconfirmed = std::get_if<Unconfirmed>(&kept_.state);
  return unconfirmed != nullptr ? &unconfirmed->attempt : std::get_if<Swapping>(&kept_.state);
}

Outcome<Claim> NodeClaims::claim_for(UnixMs start) {
  kept_.highest_tick_wanted = std::max(kept_.highest_tick_wanted, start);
  const auto claim =
      std::ranges::find_if(kept_.claims, [start](const Claim& held) { return start < held.until; });
  if (claim != kept_.claims.end()) return *claim;
  if (kept_.last_error && !store_.health().failing()) return kept_.last_error->as_refusal(Code::no_node);
  if (store_.health().down(boot())) return store_down_finding().as_refusal(Code::unavailable);
  Blocked blocked = fleet_.wait_until_open();
  std::get<Wait>(blocked).awaits = Awaits::any_event;
  return blocked;
}

void NodeClaims::advance(BootMs& wake) {
  const auto is_due = [&](BootMs time) {
    if (time > boot()) wake = std::min(wake, time);
    return time <= boot();
  };
  if (stop_deadline_ == never && (!fleet_.is_open() || restore_at_)) return;
  if (const auto* unclaimed = std::get_if<Unclaimed>(&kept_.state)) {
    if (is_due(unclaimed->retry_at)) list();
  } else if (const auto* unconfirmed = std::get_if<Unconfirmed>(&kept_.state)) {
    if (is_due(unconfirmed->retry_at)) swap_again(unconfirmed->attempt);
  } else if (std::holds_alternative<Holding>(kept_.state)) {
    // Renewing after a tenth of the window leaves nine tenths to ride out an outage.
    if (is_due(boot() + (kept_.claims.back().until - latest_time() - kept_.window * 9 / 10))) renew();
  } else if (const auto* erasing = std::get_if<Erasing>(&kept_.state)) {
    if (saves_.is_durable(erasing->save)) give_back(Swap{erasing->then});
  } else if (const auto* recording = std::get_if<Recording>(&kept_.state)) {
    if (saves_.is_durable(recording->save)) kept_.state = Stopped{};
  }
  if (!stopped() && is_due(stop_deadline_)) kept_.state = Stopped{};
}

std::string NodeClaims::new_token(UnixMs from, std::uint64_t record_id) {
  if (!kept_.nonce) kept_.nonce = static_cast<std::uint32_t>(random_());
  return ClaimToken{saved().instance_id, from, record_id, *kept_.nonce, ++kept_.swaps_made}.text();
}

NodeRecord NodeClaims::record(const Claim& claim, std::uint64_t record_id, NodeHistory history) {
  // An ID is dated at the start of its tick.
  history = extended(std::move(history), {identity_.host_name, claim.from, claim.until},
                     gate_.clock().steady() - longest_tick_);
  return {claim.node, claim.until, identity_.host_name, with_history(layouts_, history),
          new_token(claim.from, record_id)};
}

// Whether the record is from a swap whose reply was lost, or from an earlier run of this instance, which may
// have been killed before it could save. Once this run has won a swap, no record of an earlier run is left,
// and our instance ID with another nonce would be a clone's.
bool NodeClaims::is_own_unconfirmed(const NodeRecord& record) const {
  const auto token = ClaimToken::read(record.token);
  return token && token->instance_id == saves_.host().pool->instance_id && pool_.contains(record.node) &&
         (!kept_.has_won || token->nonce == kept_.nonce);
}

BootMs NodeClaims::back_off(Finding reason) {
  if (!kept_.last_error) notices_.push_back(reason.as_notice(Severity::error));
  kept_.last_error = std::move(reason);
  return boot() + 1s;
}

// A store that gave no answer needs no delay here, since its queue backs off.
BootMs NodeClaims::back_off_if_refused(const JobResult& result) {
  const StoreError* refusal = error_in(result, StoreError::Kind::refused);
  if (refusal == nullptr) return boot();
  return back_off({"no_node",
                   fmt::format("node numbers can't be claimed from the store {}", quote(pool_.store)),
                   refusal->what()});
}

// A swap replaces the whole record, so the history in it must be read before an earlier run's claim is
// renewed.
void NodeClaims::renew() {
  if (!kept_.history) {
    if (std::exchange(is_recalling_, true)) return;
    return submit(ListNodes{}, [this](const JobResult& result) {
      is_recalling_ = false;
      if (error_in(result, StoreError::Kind::no_answer) != nullptr) return;
      const auto* nodes = std::get_if<Nodes>(&result);
      if (nodes != nullptr) note_numbers_held(*nodes);
      recall_history(nodes != nullptr ? *nodes : Nodes{});
    });
  }
  kept_.window = std::min(kept_.window * 2, pool_.window);
  start_swap({moving_end_to(latest_time() + kept_.window), true});
}

Swap NodeClaims::moving_end_to(UnixMs until) {
  const Claim& claim = kept_.claims.back();
  return {claim.until, record({claim.node, claim.from, until}, saved().record_id, *kept_.history),
          kept_.token};
}

Swap NodeClaims::moving_end_to(UnixMs until, const NodeRecord& own) {
  const ClaimToken token = ClaimToken::read(own.token).value();
  return {own.until, record({own.node, token.from, until}, token.record_id, history_in(own)), own.token};
}

void NodeClaims::recall_history(const Nodes& nodes) {
  const auto record = std::ranges::find(nodes, kept_.claims.back().node, &NodeRecord::node);
  const bool is_found = record != nodes.end() && record->until == kept_.claims.back().until;
  kept_.history = is_found ? history_in(*record) : NodeHistory{};
  kept_.token = is_found ? record->token : "";
}

void NodeClaims::start_swap(const Swapping& attempt) {
  IDMINT_ASSERT(attempt.swap.expected < attempt.swap.record.until);
  kept_.state = attempt;
  submit(attempt.swap, [this, attempt](const JobResult& result) { on_swapped(attempt, result); });
}

// With the old token, a swap that does not apply would look like a win if the old one had been applied.
void NodeClaims::swap_again(Swapping attempt) {
  const ClaimToken old = ClaimToken::read(attempt.swap.record.token).value();
  attempt.swap.record.token = new_token(old.from, old.record_id);
  start_swap(attempt);
}

bool NodeClaims::renews_last_claim(const NodeRecord& own) const {
  return !kept_.claims.empty() && kept_.claims.back().node == own.node &&
         kept_.claims.back().from == ClaimToken::read(own.token).value().from;
}

// Writes over a record of our own that may not last, before any of its interval is used.
void NodeClaims::confirm(const NodeRecord& own) {
  const bool is_renewal = renews_last_claim(own);
  kept_.last_error.reset();
  start_swap({moving_end_to(std::max(latest_time() + kept_.window, own.until + 1ms), own), is_renewal});
}

void NodeClaims::on_swapped(const Swapping& attempt, const JobResult& result) {
  const auto* stored = std::get_if<Nodes>(&result);
  if (stored == nullptr) {
    kept_.state = Unconfirmed{attempt, back_off_if_refused(result)};
    return;
  }
  kept_.last_error.reset();
  kept_.lost_a_race = !has_won(attempt.swap, result);
  if (kept_.lost_a_race) return on_lost(attempt, *stored);
  kept_.has_won = kept_.store_checked = true;
  kept_.nonce.reset();
  on_won(attempt.swap.record);
}

void NodeClaims::on_won(const NodeRecord& won) {
  const ClaimToken token = ClaimToken::read(won.token).value();
  const Claim claim{won.node, token.from, won.until};
  if (renews_last_claim(won)) {
    kept_.claims.back() = claim;
  } else {
    std::erase_if(kept_.claims, [this](const Claim& old) { return old.until <= gate_.clock().steady(); });
    kept_.claims.push_back(claim);
    notices_.push_back(
        {Severity::info, fmt::format("claimed node {} from the store {}", claim.node, quote(pool_.store))});
  }
  kept_.last_error.reset();
  kept_.state = Holding{};
  kept_.history = history_in(won);
  kept_.token = won.token;
  saved().claim_instance_id = token.instance_id;
  saved().record_id = token.record_id;
  saved().window = kept_.window;
  fleet_.set_node(claim.node);
  save(claim);
}

SaveNumber NodeClaims::save(const Claim& claim) {
  saved().claim = claim;
  saves_.edit_host().nodes_used.insert(claim.node);
  return saves_.save_by(boot());
}

Finding NodeClaims::store_down_finding() const {
  Finding finding = store_.health().finding("no_node", boot());
  finding.message = "this host holds no claim on a node number, and " + finding.message;
  return finding;
}

void NodeClaims::describe(bool needed, Report& report) const {
  report.node_origin = "store " + pool_.store;
  if (!store_.risk().empty()) report.warnings.push_back(store_.risk_finding("node numbers"));
  const auto claim =
      std::ranges::find_if(kept_.claims, [this](const Claim& held) { return latest_time() < held.until; });
  if (claim != kept_.claims.end()) {
    report.node = claim->node;
    report.claim_until = kept_.claims.back().until;
    if (kept_.last_error) report.warnings.push_back(*kept_.last_error);
  } else if (needed && store_.health().stalled(boot())) {
    report.problems.push_back(store_down_finding());
  } else if (needed) {
    report.problems.push_back(kept_.last_error.value_or(
        Finding{"no_node", "a node number is being claimed", "ask again in a moment"}));
  }
}

}  // namespace idmint::core
