// How the engine sets a node number aside for backfills, and records their runs. The record is in the state
// and, if the host has a pool, in the pool's store, where every host of the fleet finds it.
#include "daemon/core/engine.hpp"
#include "daemon/core/nodes/set_aside.hpp"

namespace idmint::core {
namespace {

[[noreturn]] void refuse_taken_node(std::uint64_t node, std::string_view cause) {
  throw BadInput(
      "node {} {}, so its IDs could repeat others; choose a number that is outside the pool and no host's",
      node, cause);
}

void check_node_is_spare(const HostRecord& host, const config::Node& own, std::uint64_t node) {
  if (own.number == node) refuse_taken_node(node, "is the one that the daemon uses");
  if (host.nodes_used.contains(node)) refuse_taken_node(node, "has been used by the daemon");
  if (own.pool && own.pool->contains(node)) {
    refuse_taken_node(
        node, fmt::format("is in the pool that hosts claim from ({} to {})", own.pool->from, own.pool->to));
  }
}

}  // namespace

Outcome<Reply> Engine::attempt(const SetAside& request, Waiter& waiter) try {
  if (waiter.change) return change_once(waiter, nullptr);
  check_node_is_spare(saves_.host(), node_config_, request.node);
  BackfillRuns runs = saves_.host().backfills;
  if (pool_) {
    if (auto shared = share_backfills(request, runs, waiter); !shared) return shared.blocked();
  }
  if (!request.run) return Confirmation{format_runs(runs_of_node(runs, request.node))};

  add_run(runs, *request.run, request.extended);
  return change_once(waiter, [&] {
    saves_.edit_host().backfills = std::move(runs);
    std::string message = fmt::format("node {} is set aside for {}, with IDs from {} to {}", request.node,
                                      request.run->is_sql_function() ? "an SQL function" : "a backfill",
                                      request.run->lowest_id, request.run->highest_id);
    notices_.push_back({Severity::info, message});
    return message;
  });
} catch (const BadInput& error) {
  return Blocked{Refusal{Code::invalid, error.what()}};
}

// Adds the store's runs to `runs`, and succeeds once the store has acknowledged the request's own.
Outcome<> Engine::share_backfills(const SetAside& request, BackfillRuns& runs, Waiter& waiter) {
  Fleet& fleet = fleet_named(fleets_, node_config_.pool->store);
  StoreQueue& store = fleet.store();
  if (!waiter.set_aside)
    waiter.set_aside = std::make_shared<SetAsideProgress>(SetAsideProgress{waiter.asked_at});
  SetAsideProgress& progress = *waiter.set_aside;
  if (progress.is_stored) return {};
  if (progress.refusal) return *progress.refusal;
  if (progress.is_swapping) return store.wait_for_job(clock_.boot());
  if (!fleet.is_open()) return fleet.wait_until_open();

  Outcome<Nodes> nodes = pool_->lister.list(progress.list_after, clock_.boot());
  if (!nodes) return nodes.blocked();
  Swap swap;
  if (const auto stored = std::ranges::find(*nodes, request.node, &NodeRecord::node);
      stored != nodes->end()) {
    if (!is_set_aside(*stored))
      refuse_taken_node(request.node, fmt::format("has been claimed by the host {}", quote(stored->owner)));
    runs.merge(parse_runs(stored->layouts));
    swap = {.expected = stored->until, .expected_token = stored->token};
  }
  if (!request.run) return {};

  add_run(runs, *request.run, request.extended);
  swap.record = set_aside_record(request.node, runs_of_node(runs, request.node), random_());
  progress.is_swapping = true;
  store.submit(swap, [this, progress = waiter.set_aside, swap](const JobResult& result) {
    *progress = {.list_after = clock_.boot(), .is_stored = has_won(swap, result)};
    if (const StoreError* error = error_in(result, StoreError::Kind::refused))
      progress->refusal = Refusal{Code::unavailable, error->what()};
  });
  return store.wait_for_job(clock_.boot());
}

}  // namespace idmint::core
