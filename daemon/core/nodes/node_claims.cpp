#include "daemon/core/nodes/node_claims.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "daemon/core/nodes/claim_token.hpp"
#include "daemon/core/nodes/pool_move.hpp"
#include "daemon/core/nodes/set_aside.hpp"
#include "daemon/core/state/possible_duplicates.hpp"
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
  if (is_other_instance || last.mark == 0) last.mark = random_();
  if (is_other_instance && last.claim && !last.claim->empty()) last.claim = {.node = last.claim->node};
  if (!last.claim || !pool_.contains(last.claim->node)) return;

  kept_.preferred_node = last.claim->node;
  if (last.claim->empty()) return;
  kept_.claims.push_back(*last.claim);
  fleet_.set_node(last.claim->node);
  kept_.window = std::clamp(std::max(last.window, last.claim->until - present()), kept_.window, pool_.window);
  // At a new address, the store must first show that it is the same one.
  if (last.address == configured_.address) kept_.state = Holding{};
}

bool NodeClaims::has_pool_of(const NodeClaims& other) const {
  return pool_.store == other.pool_.store && pool_.from == other.pool_.from && pool_.to == other.pool_.to &&
         store_.is_same_place(other.store_);
}

// The old engine's job will get no answer. The next try is at once, as the admin may have mended something.
void NodeClaims::take_over(const NodeClaims& old) {
  kept_ = old.kept_;
  kept_.window = std::min(kept_.window, pool_.window);
  if (const Swapping* attempt = swap_under_way()) {
    kept_.state = Unconfirmed{*attempt};
  } else if (!std::holds_alternative<Holding>(kept_.state)) {
    kept_.state = Unclaimed{};
  }
}

UnixMs NodeClaims::present() const {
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
    if (is_due(boot() + (kept_.claims.back().until - present() - kept_.window * 9 / 10))) renew();
  } else if (const auto* erasing = std::get_if<Erasing>(&kept_.state)) {
    if (saves_.is_durable(erasing->save)) give_back(Swap{erasing->then});
  } else if (const auto* recording = std::get_if<Recording>(&kept_.state)) {
    if (saves_.is_durable(recording->save)) kept_.state = Stopped{};
  }
  if (!stopped() && is_due(stop_deadline_)) kept_.state = Stopped{};
}

std::string NodeClaims::new_token(UnixMs from, std::uint64_t lineage) {
  if (!kept_.nonce) kept_.nonce = static_cast<std::uint32_t>(random_());
  return ClaimToken{saved().mark, from, lineage, *kept_.nonce, ++kept_.swaps_made}.text();
}

NodeRecord NodeClaims::record(const Claim& claim, std::uint64_t lineage, NodeHistory history) {
  // An ID is dated at the start of its tick.
  history = extended(std::move(history), {identity_.host_name, claim.from, claim.until},
                     gate_.clock().steady() - longest_tick_);
  return {claim.node, claim.until, identity_.host_name, with_history(layouts_, history),
          new_token(claim.from, lineage)};
}

// Whether the record is from a swap whose reply was lost, or from an earlier run of this instance, which may
// have been killed before it could save. Once this run has won a swap, no record of an earlier run is left,
// and our mark with another nonce would be a clone's.
bool NodeClaims::is_own_unconfirmed(const NodeRecord& record) const {
  const auto token = ClaimToken::read(record.token);
  return token && token->mark == saves_.host().pool->mark && pool_.contains(record.node) &&
         (!kept_.has_won || token->nonce == kept_.nonce);
}

void NodeClaims::list() {
  kept_.state = Listing{};
  submit(ListNodes{}, [this](const JobResult& result) { on_listed(result); });
}

void NodeClaims::on_listed(const JobResult& result) {
  const auto* nodes = std::get_if<Nodes>(&result);
  if (nodes == nullptr) {
    kept_.state = Unclaimed{pause_if_refused(result)};
    return;
  }
  if (saved().address != configured_.address) {
    if (!is_same_store(saved(), *nodes)) {
      kept_.state = Unclaimed{pause(unsafe_move(saved(), configured_))};
      return;
    }
    notices_.push_back(new_address(saved(), configured_).as_notice(Severity::warning));
  }
  if (!kept_.store_checked && has_forgotten_claim(saved(), *nodes)) {
    // The loss may have come during our last claim. And any number that looks free now may be another host's,
    // until that host renews it.
    const UnixMs last_renewed = std::min(gate_.watermark().loaded(), gate_.clock().steady()) - saved().window;
    report_loss(saved().claim->node, {last_renewed, present() + pool_.window});
  }
  kept_.store_checked = true;
  saved().address = configured_.address;
  note_numbers_held(*nodes);

  for (const NodeRecord& record : *nodes) {
    if (is_own_unconfirmed(record) && record.until > present()) return confirm(record);
  }
  if (const std::optional<Swap> chosen = choose(*nodes)) {
    kept_.last_error.reset();
    return start_swap({*chosen});
  }
  kept_.state = Unclaimed{pause(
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

BootMs NodeClaims::pause(Finding reason) {
  if (!kept_.last_error) notices_.push_back(reason.as_notice(Severity::error));
  kept_.last_error = std::move(reason);
  return boot() + 1s;
}

// A store that gave no answer needs no pause here, since its queue backs off.
BootMs NodeClaims::pause_if_refused(const JobResult& result) {
  const StoreError* refusal = error_in(result, StoreError::Kind::refused);
  if (refusal == nullptr) return boot();
  return pause({"no_node", fmt::format("node numbers can't be claimed from the store {}", quote(pool_.store)),
                refusal->what()});
}

// The numbers that are not free, whatever their records say.
std::set<std::uint64_t> NodeClaims::taken_unrecorded(const Nodes& nodes) const {
  const Rewind& rewind = saves_.host().rewind;
  // A retired number counts as taken, since the store has no record of one that was fixed.
  std::set<std::uint64_t> taken;
  for (const std::uint64_t node : rewind.retired_nodes)
    if (pool_.contains(node) && present() < rewind.from) taken.insert(node);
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

// In order of preference: our last number, one that nobody has had, and the one that has been free longest.
std::optional<Swap> NodeClaims::choose(const Nodes& nodes) {
  const Rewind& rewind = saves_.host().rewind;
  const auto take = [&](std::uint64_t node, std::optional<UnixMs> old_until, std::uint64_t lineage,
                        NodeHistory history) {
    // A host keeps the window that it has earned for as long as it keeps its number.
    kept_.window =
        std::min(std::max(first_window, node == kept_.preferred_node ? saved().window : 0ms), pool_.window);
    const UnixMs from =
        std::max(old_until.value_or(UnixMs{}), rewind.retired_nodes.contains(node) ? rewind.from : UnixMs{});
    return Swap{old_until,
                record({node, from, std::max(present(), from) + kept_.window}, lineage, std::move(history))};
  };
  const auto take_over = [&](const NodeRecord& old) {
    return take(old.node, old.until, ClaimToken::read(old.token).value_or(ClaimToken{}).lineage,
                history_in(old));
  };
  const auto take_new = [&](std::uint64_t node) { return take(node, std::nullopt, random_() | 1U, {}); };

  std::set<std::uint64_t> taken = taken_unrecorded(nodes);
  Nodes free;
  for (const NodeRecord& old : nodes) {
    if (!pool_.contains(old.node) || !taken.insert(old.node).second) continue;
    // What a clean stop gave back can start a little ahead of the clock, as our own cursors do.
    if (old.node == kept_.preferred_node && old.until <= present()) return take_over(old);
    if (old.until <= gate_.clock().now()) free.push_back(old);
  }
  if (kept_.preferred_node && !taken.contains(*kept_.preferred_node)) return take_new(*kept_.preferred_node);

  // Hosts that start together all want the same number, so those who lose the race pick at random. So does
  // any host while a missing one may hold a number that the store has forgotten, which is likely the lowest.
  const std::uint64_t scatter =
      kept_.lost_a_race || gate_.clock().now() < fleet_.record()->call.nodes_unsure_until ? random_() : 0;
  const std::uint64_t size = pool_.to - pool_.from + 1;
  if (taken.size() < size) {
    std::uint64_t index = scatter % size;
    while (taken.contains(pool_.from + index)) index = (index + 1) % size;
    return take_new(pool_.from + index);
  }
  if (free.empty()) return std::nullopt;
  std::ranges::sort(free, {}, &NodeRecord::until);
  return take_over(free[scatter % free.size()]);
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
  start_swap({moving_end_to(present() + kept_.window), true});
}

Swap NodeClaims::moving_end_to(UnixMs until) {
  const Claim& claim = kept_.claims.back();
  return {claim.until, record({claim.node, claim.from, until}, saved().lineage, *kept_.history), kept_.token};
}

Swap NodeClaims::moving_end_to(UnixMs until, const NodeRecord& own) {
  const ClaimToken token = ClaimToken::read(own.token).value();
  return {own.until, record({own.node, token.from, until}, token.lineage, history_in(own)), own.token};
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
  attempt.swap.record.token = new_token(old.from, old.lineage);
  start_swap(attempt);
}

// Writes over a record of our own that may not last, before any of its interval is used.
void NodeClaims::confirm(const NodeRecord& own) {
  const bool is_renewal = !kept_.claims.empty() && kept_.claims.back().node == own.node &&
                          kept_.claims.back().from == ClaimToken::read(own.token).value().from;
  kept_.last_error.reset();
  start_swap({moving_end_to(std::max(present() + kept_.window, own.until + 1ms), own), is_renewal});
}

void NodeClaims::on_swapped(const Swapping& attempt, const JobResult& result) {
  const auto* stored = std::get_if<Nodes>(&result);
  if (stored == nullptr) {
    kept_.state = Unconfirmed{attempt, pause_if_refused(result)};
    return;
  }
  kept_.last_error.reset();
  kept_.lost_a_race = stored->empty() || stored->front().token != attempt.swap.record.token;
  if (kept_.lost_a_race) return on_lost(attempt, *stored);
  kept_.has_won = kept_.store_checked = true;
  kept_.nonce.reset();
  hold(attempt.swap.record);
}

void NodeClaims::hold(const NodeRecord& won) {
  const ClaimToken token = ClaimToken::read(won.token).value();
  const Claim claim{won.node, token.from, won.until};
  if (!kept_.claims.empty() && kept_.claims.back().node == claim.node &&
      kept_.claims.back().from == claim.from) {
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
  saved().claim_mark = token.mark;
  saved().lineage = token.lineage;
  saved().window = kept_.window;
  fleet_.set_node(claim.node);
  save(claim);
}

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
  report_loss(claim.node, {last_renewed, std::max(last_renewed, std::min(present(), claim.until))});
}

// Whether the record that beat our renewal of `claim` shows that the store has forgotten a part of it.
bool NodeClaims::overlaps(const Claim& claim, const Nodes& stored) const {
  if (stored.empty() || stored.front().until < claim.until) return true;
  if (has_gap_at(history_in(stored.front()), claim.until - 1ms)) return true;
  if (const auto token = ClaimToken::read(stored.front().token))
    return token->from < claim.until || has_forgotten_claim(*saves_.host().pool, stored);
  // A bare token doesn't say where its interval starts. If our claim is from a state of format 1, the record
  // may be its last renewal.
  return gate_.clock().steady() < claim.until && saves_.host().pool->claim_mark != 0;
}

void NodeClaims::report_loss(std::uint64_t node, TimeSpan span) {
  report_possible_duplicates(fmt::format("the store {} lost its record of node {}, and two hosts may have "
                                         "made snowflake IDs with one number",
                                         quote(pool_.store), node),
                             span, boot(), saves_, notices_);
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
      std::ranges::find_if(kept_.claims, [this](const Claim& held) { return present() < held.until; });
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
