#include "daemon/core/fleet/node_claims.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "protocol/base/text.hpp"

namespace idmint::core {

NodeClaims::NodeClaims(config::NodePool pool, Identity identity, std::string layouts, Host& host,
                       StoreQueue& store)
    : pool_(std::move(pool)),
      identity_(std::move(identity)),
      layouts_(std::move(layouts)),
      host_(host),
      store_(store),
      window_(std::min(first_window, pool_.window)) {
  const std::optional<SavedClaim> saved = host_.ledger.host().claim;
  if (!saved || saved->store != pool_.store || saved->claim.node < pool_.from || saved->claim.node > pool_.to)
    return;
  preferred_ = saved->claim.node;
  // Any other instance may be a clone, whose original still uses the claim.
  renewable_ = saved->instance == identity_.instance && saved->claim.from < saved->claim.until;
  if (!renewable_) return;
  claims_.push_back(saved->claim);
  window_ = std::clamp(saved->claim.until - present(), window_, pool_.window);
}

UnixMs NodeClaims::present() const {
  return std::max({host_.clock.now(), host_.watermark.cursor(), wanted_});
}

Outcome<Claim> NodeClaims::claim_for(UnixMs start) {
  wanted_ = std::max(wanted_, start);
  const auto claim = std::ranges::find_if(claims_, [start](const Claim& held) { return start < held.until; });
  if (claim != claims_.end()) return *claim;
  if (trouble_ && !store_.link().failing()) return trouble_->as_refusal(Code::no_node);
  if (store_.link().down(host_.boot())) return store_trouble().as_refusal(Code::unavailable);
  return store_.await(host_.boot());
}

void NodeClaims::advance(BootMs& wake) {
  if (busy_) return;
  // Renewing after a tenth of the window leaves nine tenths to ride out an outage.
  BootMs due = retry_at_;
  if (renewable_ && !unsettled_) due = host_.boot() + (claims_.back().until - present() - window_ * 9 / 10);
  if (due > host_.boot()) {
    wake = std::min(wake, due);
  } else if (unsettled_) {
    swap(*unsettled_);  // it may have been applied, and then the token will show it
  } else if (renewable_) {
    window_ = std::min(window_ * 2, pool_.window);
    swap({claims_.back().until, record(claims_.back().node, present() + window_)});
  } else {
    busy_ = true;
    store_.submit_urgent(ListNodes{}, [this](const JobResult& result) { on_listed(result); });
  }
}

NodeRecord NodeClaims::record(std::uint64_t node, UnixMs until) {
  return {node, until, identity_.host_name, layouts_, std::to_string(host_.random())};
}

void NodeClaims::on_listed(const JobResult& result) {
  const Nodes* nodes = settle(result);
  if (nodes == nullptr) return;
  window_ = std::min(first_window, pool_.window);
  if (const std::optional<Swap> job = choose(*nodes)) {
    trouble_.reset();
    swap(*job);
  } else {
    pause(
        {"no_node",
         fmt::format("no node number is free: all from {} to {} are claimed", pool_.from, pool_.to),
         "widen the range under `node:`, or stop a host that `idmint nodes` lists; this host keeps trying"});
  }
}

const Nodes* NodeClaims::settle(const JobResult& result) {
  busy_ = false;
  if (const auto* rejected = std::get_if<Rejected>(&result)) {
    pause({"no_node", fmt::format("node numbers can't be claimed from the store {}", quote(pool_.store)),
           rejected->reason});
  }
  return std::get_if<Nodes>(&result);
}

void NodeClaims::pause(Finding trouble) {
  if (!trouble_)
    host_.notices.push_back({Severity::error, fmt::format("{}; {}", trouble.message, trouble.cure)});
  trouble_ = std::move(trouble);
  retry_at_ = host_.boot() + 1s;
}

std::optional<Swap> NodeClaims::choose(const Nodes& nodes) {
  const auto take_over = [this](const NodeRecord& old) {
    return Swap{old.until, record(old.node, std::max(present(), old.until) + window_)};
  };
  const auto take_new = [this](std::uint64_t node) {
    return Swap{std::nullopt, record(node, present() + window_)};
  };

  // A retired number counts as taken: the store has no record of one that was fixed.
  std::set<std::uint64_t> recorded;
  if (const Rewind& rewind = host_.ledger.host().rewind; host_.watermark.loaded() < rewind.from) {
    recorded = {rewind.retired_nodes.lower_bound(pool_.from), rewind.retired_nodes.upper_bound(pool_.to)};
  }
  Nodes free;
  for (const NodeRecord& old : nodes) {
    if (old.node < pool_.from || old.node > pool_.to || recorded.contains(old.node)) continue;
    // What a clean stop gave back can start a little ahead of the clock, as our own cursors do.
    if (old.node == preferred_ && old.until <= present()) return take_over(old);
    recorded.insert(old.node);
    if (old.until <= host_.clock.now()) free.push_back(old);
  }
  if (preferred_ && !recorded.contains(*preferred_)) return take_new(*preferred_);

  // Hosts that start together all want the same number, so those who lose the race scatter.
  const std::uint64_t scatter = lost_a_race_ ? host_.random() : 0;
  const std::uint64_t size = pool_.to - pool_.from + 1;
  if (recorded.size() < size) {
    std::uint64_t index = scatter % size;
    while (recorded.contains(pool_.from + index)) index = (index + 1) % size;
    return take_new(pool_.from + index);
  }
  if (free.empty()) return std::nullopt;
  std::ranges::sort(free, {}, &NodeRecord::until);
  return take_over(free[scatter % free.size()]);
}

void NodeClaims::swap(const Swap& job) {
  busy_ = true;
  store_.submit_urgent(job, [this, job](const JobResult& result) { on_swapped(job, result); });
}

void NodeClaims::on_swapped(const Swap& job, const JobResult& result) {
  const Nodes* nodes = settle(result);
  unsettled_ = nodes == nullptr ? std::optional{job} : std::nullopt;
  if (nodes == nullptr) return;
  trouble_.reset();
  const std::uint64_t node = job.record.node;
  const bool won = !nodes->empty() && nodes->front().token == job.record.token;
  const bool forgotten = renewable_ && (nodes->empty() || nodes->front().until < job.expected);
  if (won && renewable_) {
    claims_.back().until = job.record.until;
  } else if (won) {
    std::erase_if(claims_, [this](const Claim& old) { return old.until <= host_.clock.now(); });
    claims_.push_back({node, job.expected.value_or(UnixMs{}), job.record.until});
    host_.notices.push_back(
        {Severity::info, fmt::format("claimed node {} from the store {}", node, quote(pool_.store))});
  } else if (forgotten) {
    // Other hosts can no longer see our claim, so it protects nothing.
    claims_.clear();
    save({.node = node});
    host_.notices.push_back(
        {Severity::error,
         fmt::format(
             "the store {} lost its record of node {}; claiming anew, but check recent IDs for duplicates",
             quote(pool_.store), node)});
  } else if (renewable_) {
    host_.notices.push_back(
        {Severity::warning, fmt::format("another host took over node {}; claiming anew", node)});
  }
  renewable_ = won;
  lost_a_race_ = !won;
  preferred_ = won || forgotten ? std::optional{node} : std::nullopt;
  if (won) save(claims_.back());
}

SaveNumber NodeClaims::save(const Claim& claim) {
  host_.ledger.host().claim = {claim, pool_.store, identity_.instance};
  host_.ledger.host().nodes_used.insert(claim.node);
  return host_.ledger.save_by(host_.boot());
}

Outcome<Nodes> NodeClaims::list(BootMs asked_at) {
  if (listed_at_ >= asked_at) return listed_;
  if (!std::exchange(listing_, true)) {
    store_.submit(ListNodes{}, [this](const JobResult& result) {
      listing_ = false;
      if (std::holds_alternative<Fault>(result)) return;
      listed_at_ = store_.link().started_at();
      if (const auto* nodes = std::get_if<Nodes>(&result)) {
        listed_ = *nodes;
      } else {
        listed_ = Refusal{Code::unavailable, std::get<Rejected>(result).reason};
      }
    });
  }
  return store_.await(host_.boot());
}

// Out of reach of the store, the claim is worth more to the next run, so the store is tried first.
void NodeClaims::stop() {
  if (!renewable_ || store_.link().stalled(host_.boot())) return;
  stop_by_ = host_.boot() + stop_patience;
  store_.submit_urgent(Probe{}, [this](const JobResult& result) {
    if (std::holds_alternative<Healthy>(result) && host_.boot() < stop_by_) {
      erased_by_ = save({.node = claims_.back().node});
    } else {
      stop_by_ = {};
    }
  });
}

bool NodeClaims::finish_stop(BootMs& wake) {
  if (erased_by_ && host_.ledger.holds(*erased_by_)) {
    // Sent once, whatever comes of it: a second could arrive after another host has claimed the same
    // interval.
    erased_by_.reset();
    const Claim& claim = claims_.back();
    const UnixMs unused_from = std::clamp(host_.watermark.at_stop(), claim.from, claim.until);
    store_.submit_urgent(Swap{claim.until, record(claim.node, unused_from)},
                         [this](const JobResult& /*result*/) { stop_by_ = {}; });
  }
  if (host_.boot() >= stop_by_) return true;
  wake = std::min(wake, stop_by_);
  return false;
}

Finding NodeClaims::store_trouble() const {
  Finding finding = store_.link().finding("no_node", host_.boot());
  finding.message = fmt::format("this host holds no claim on a node number, and {}", finding.message);
  return finding;
}

void NodeClaims::describe(bool needed, Report& report) const {
  report.node_origin = fmt::format("store {}", pool_.store);
  if (!store_.risk().empty()) report.warnings.push_back(store_.risk_finding("node numbers"));
  const auto claim =
      std::ranges::find_if(claims_, [this](const Claim& held) { return present() < held.until; });
  if (claim != claims_.end()) {
    report.node = claim->node;
    report.claim_until = claims_.back().until;
    if (trouble_) report.warnings.push_back(*trouble_);
  } else if (needed && store_.link().stalled(host_.boot())) {
    report.problems.push_back(store_trouble());
  } else if (needed) {
    report.problems.push_back(
        trouble_.value_or(Finding{"no_node", "a node number is being claimed", "ask again in a moment"}));
  }
}

}  // namespace idmint::core
