#include "daemon/core/fleet/node_claims.hpp"

#include <algorithm>
#include <set>
#include <utility>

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

}  // namespace

NodeClaims::NodeClaims(const config::Config& config, Identity identity, const TickGate& gate,
                       SaveTracker& saves, StoreQueue& store, Random& random, Notices& notices)
    : pool_(config.node.pool.value()),
      identity_(std::move(identity)),
      layouts_(snowflake_layouts(config)),
      gate_(gate),
      saves_(saves),
      store_(store),
      notices_(notices),
      random_(random),
      window_(std::min(first_window, pool_.window)) {
  const std::optional<SavedClaim>& saved = saves_.host().claim;
  if (!saved || saved->store != pool_.store || !pool_.contains(saved->claim.node)) return;
  preferred_node_ = saved->claim.node;
  // Any other instance may be a clone, whose original still uses the claim.
  if (saved->instance != identity_.instance || saved->claim.from >= saved->claim.until) return;
  state_ = Holding{};
  claims_.push_back(saved->claim);
  window_ = std::clamp(saved->claim.until - present(), window_, pool_.window);
}

UnixMs NodeClaims::present() const {
  return std::max({gate_.clock().now(), gate_.watermark().furthest_cursor(), highest_tick_wanted_});
}

bool NodeClaims::is_renewable() const {
  if (const auto* swapping = std::get_if<Swapping>(&state_)) return swapping->is_renewal;
  if (const auto* unconfirmed = std::get_if<Unconfirmed>(&state_)) return unconfirmed->attempt.is_renewal;
  return std::holds_alternative<Holding>(state_);
}

Outcome<Claim> NodeClaims::claim_for(UnixMs start) {
  highest_tick_wanted_ = std::max(highest_tick_wanted_, start);
  const auto claim = std::ranges::find_if(claims_, [start](const Claim& held) { return start < held.until; });
  if (claim != claims_.end()) return *claim;
  if (last_error_ && !store_.health().failing()) return last_error_->as_refusal(Code::no_node);
  if (store_.health().down(boot())) return store_down_finding().as_refusal(Code::unavailable);
  return store_.wait_for_job(boot());
}

void NodeClaims::advance(BootMs& wake) {
  const auto is_due = [&](BootMs time) {
    if (time > boot()) wake = std::min(wake, time);
    return time <= boot();
  };
  if (const auto* unclaimed = std::get_if<Unclaimed>(&state_)) {
    if (is_due(unclaimed->retry_at)) list();
  } else if (const auto* unconfirmed = std::get_if<Unconfirmed>(&state_)) {
    // It may have been applied, and then the record's token will show that.
    if (is_due(unconfirmed->retry_at)) swap(Swapping{unconfirmed->attempt});
  } else if (std::holds_alternative<Holding>(state_)) {
    // Renewing after a tenth of the window leaves nine tenths to ride out an outage.
    if (is_due(boot() + (claims_.back().until - present() - window_ * 9 / 10))) renew();
  } else if (const auto* erasing = std::get_if<Erasing>(&state_)) {
    if (saves_.is_durable(erasing->save)) give_back();
  }
  if (!stopped() && is_due(stop_deadline_)) state_ = Stopped{};
}

NodeRecord NodeClaims::record(std::uint64_t node, UnixMs until) {
  return {node, until, identity_.host_name, layouts_, std::to_string(random_())};
}

void NodeClaims::list() {
  state_ = Listing{};
  store_.submit_urgent(ListNodes{}, [this](const JobResult& result) { on_listed(result); });
}

void NodeClaims::on_listed(const JobResult& result) {
  const auto* nodes = std::get_if<Nodes>(&result);
  if (nodes == nullptr) {
    state_ = Unclaimed{pause_if_refused(result)};
    return;
  }
  window_ = std::min(first_window, pool_.window);
  if (const std::optional<Swap> chosen = choose(*nodes)) {
    last_error_.reset();
    return swap({*chosen});
  }
  state_ = Unclaimed{pause(
      {"no_node", fmt::format("no node number is free: all from {} to {} are claimed", pool_.from, pool_.to),
       "widen the range under `node:`, or stop a host that `idmint nodes` lists; this host keeps trying"})};
}

BootMs NodeClaims::pause(Finding reason) {
  if (!last_error_) notices_.push_back({Severity::error, reason.text()});
  last_error_ = std::move(reason);
  return boot() + 1s;
}

// A store that gave no answer needs no pause here, since its queue backs off.
BootMs NodeClaims::pause_if_refused(const JobResult& result) {
  const StoreError* refusal = error_in(result, StoreError::Kind::refused);
  if (refusal == nullptr) return boot();
  return pause({"no_node", fmt::format("node numbers can't be claimed from the store {}", quote(pool_.store)),
                refusal->what()});
}

// In order of preference: our last number, one that nobody has had, and the one that has been free longest.
std::optional<Swap> NodeClaims::choose(const Nodes& nodes) {
  const auto take_over = [this](const NodeRecord& old) {
    return Swap{old.until, record(old.node, std::max(present(), old.until) + window_)};
  };
  const auto take_new = [this](std::uint64_t node) {
    return Swap{std::nullopt, record(node, present() + window_)};
  };

  // A retired number counts as taken, since the store has no record of one that was fixed.
  std::set<std::uint64_t> taken;
  for (const std::uint64_t node : saves_.host().rewind.retired_nodes)
    if (pool_.contains(node) && gate_.watermark().loaded() < saves_.host().rewind.from) taken.insert(node);
  Nodes free;
  for (const NodeRecord& old : nodes) {
    if (!pool_.contains(old.node) || !taken.insert(old.node).second) continue;
    // What a clean stop gave back can start a little ahead of the clock, as our own cursors do.
    if (old.node == preferred_node_ && old.until <= present()) return take_over(old);
    if (old.until <= gate_.clock().now()) free.push_back(old);
  }
  if (preferred_node_ && !taken.contains(*preferred_node_)) return take_new(*preferred_node_);

  // Hosts that start together all want the same number, so those who lose the race pick at random.
  const std::uint64_t scatter = lost_a_race_ ? random_() : 0;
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

void NodeClaims::renew() {
  const Claim& claim = claims_.back();
  window_ = std::min(window_ * 2, pool_.window);
  swap({{claim.until, record(claim.node, present() + window_)}, true});
}

void NodeClaims::swap(const Swapping& attempt) {
  IDMINT_ASSERT(attempt.swap.expected < attempt.swap.record.until);
  state_ = attempt;
  store_.submit_urgent(attempt.swap,
                       [this, attempt](const JobResult& result) { on_swapped(attempt, result); });
}

void NodeClaims::on_swapped(const Swapping& attempt, const JobResult& result) {
  const auto* stored = std::get_if<Nodes>(&result);
  if (stored == nullptr) {
    state_ = Unconfirmed{attempt, pause_if_refused(result)};
    return;
  }
  last_error_.reset();
  lost_a_race_ = stored->empty() || stored->front().token != attempt.swap.record.token;
  lost_a_race_ ? on_lost(attempt, *stored) : on_won(attempt);
}

void NodeClaims::on_won(const Swapping& attempt) {
  const NodeRecord& won = attempt.swap.record;
  if (attempt.is_renewal) {
    claims_.back().until = won.until;
  } else {
    std::erase_if(claims_, [this](const Claim& old) { return old.until <= gate_.clock().now(); });
    claims_.push_back({won.node, attempt.swap.expected.value_or(UnixMs{}), won.until});
    notices_.push_back(
        {Severity::info, fmt::format("claimed node {} from the store {}", won.node, quote(pool_.store))});
  }
  state_ = Holding{};
  save(claims_.back());
}

void NodeClaims::on_lost(const Swapping& attempt, const Nodes& stored) {
  const std::uint64_t node = attempt.swap.record.node;
  state_ = Unclaimed{};
  preferred_node_.reset();
  if (!attempt.is_renewal) return;
  if (!stored.empty() && stored.front().until >= attempt.swap.expected) {
    notices_.push_back(
        {Severity::warning, fmt::format("another host took over node {}; claiming anew", node)});
    return;
  }
  // Other hosts can no longer see our claim, so it protects nothing.
  claims_.clear();
  preferred_node_ = node;
  save({.node = node});
  notices_.push_back(
      {Severity::error, fmt::format("the store {} lost its record of node {}; claiming anew, but check "
                                    "recent IDs for duplicates",
                                    quote(pool_.store), node)});
}

SaveNumber NodeClaims::save(const Claim& claim) {
  saves_.edit_host().claim = {claim, pool_.store, identity_.instance};
  saves_.edit_host().nodes_used.insert(claim.node);
  return saves_.save_by(boot());
}

// If the store can't be reached, the next start needs the saved claim. So the store is tried before it is
// erased.
void NodeClaims::stop() {
  if (!is_renewable() || store_.health().stalled(boot())) {
    state_ = Stopped{};
    return;
  }
  state_ = Probing{};
  stop_deadline_ = boot() + max_stop_delay;
  store_.submit_urgent(Probe{}, [this](const JobResult& result) {
    const bool reachable = std::holds_alternative<Healthy>(result) && boot() < stop_deadline_;
    state_ = reachable ? State{Erasing{save({.node = claims_.back().node})}} : Stopped{};
  });
}

// This is sent once, whatever comes of it. A second could arrive after another host has claimed the same
// interval.
void NodeClaims::give_back() {
  state_ = GivingBack{};
  const Claim& claim = claims_.back();
  const UnixMs unused_from = std::clamp(gate_.watermark().at_stop(), claim.from, claim.until);
  store_.submit_urgent(Swap{claim.until, record(claim.node, unused_from)},
                       [this](const JobResult& /*result*/) { state_ = Stopped{}; });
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
      std::ranges::find_if(claims_, [this](const Claim& held) { return present() < held.until; });
  if (claim != claims_.end()) {
    report.node = claim->node;
    report.claim_until = claims_.back().until;
    if (last_error_) report.warnings.push_back(*last_error_);
  } else if (needed && store_.health().stalled(boot())) {
    report.problems.push_back(store_down_finding());
  } else if (needed) {
    report.problems.push_back(
        last_error_.value_or(Finding{"no_node", "a node number is being claimed", "ask again in a moment"}));
  }
}

}  // namespace idmint::core
