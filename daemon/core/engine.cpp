#include "daemon/core/engine.hpp"

#include <algorithm>
#include <utility>

#include "protocol/base/overloaded.hpp"
#include "protocol/base/text.hpp"

namespace idmint::core {

Engine::Engine(const config::Config& config, const Snapshot& start, Now now, const Identity& identity)
    : random_(identity.seed),
      clock_(config.clock, start.host.clock, now, notices_),
      saves_(start),
      gate_(config.clock, clock_, saves_),
      stores_(config.stores.begin(), config.stores.end()),
      fixed_node_(config.node),
      pool_([&]() -> std::unique_ptr<Pool> {
        if (!config.node.pool) return nullptr;
        StoreQueue& store = store_named(stores_, config.node.pool->store);
        return std::make_unique<Pool>(
            Pool{{config, identity, gate_, saves_, store, random_, notices_}, NodeLister{store}});
      }()),
      nodes_(pool_ ? static_cast<NodeSource&>(pool_->claims) : fixed_node_),
      generators_(config, start, {gate_, saves_, nodes_, stores_, random_, notices_}),
      waiting_([this](const Waiter& waiter) {
        return std::visit([&](const auto& request) { return attempt(request, waiter); }, waiter.request);
      }) {
  if (config.node.number) saves_.edit_host().nodes_used.insert(*config.node.number);
}

void Engine::step(Now now, Event event, Effects& effects) {
  clock_.observe(now, notices_);
  // A new request changes nothing for those who wait, but it must not overtake any whose turn has come.
  const bool queues_may_move = !std::holds_alternative<Asked>(event) || now.boot >= waiting_.wake();
  std::visit(Overloaded{
                 [&](Asked& asked) { on_asked(std::move(asked), effects); },
                 [&](Saved& saved) { gate_.end_save(saved.error, notices_); },
                 [&](Done& done) { stores_.at(done.store).end_job(now.boot, done.result, notices_); },
                 [&](Stop&) { on_stop(); },
                 [](Wake&) {},
             },
             event);
  if (queues_may_move) waiting_.serve(now.boot, effects.answers);
  start_due_work(effects);

  std::ranges::move(notices_, std::back_inserter(effects.notices));
  notices_.clear();
}

void Engine::on_asked(Asked asked, Effects& effects) {
  if (last_save_) return;
  const auto* next = std::get_if<Next>(&asked.request);
  const auto* raise = std::get_if<Raise>(&asked.request);
  if (next != nullptr || raise != nullptr) {
    if (auto refusal = generators_.check(next != nullptr ? next->name : raise->name)) {
      effects.answers.push_back({asked.ticket, *std::move(refusal)});
      return;
    }
  }

  // No name starts with a colon, so admin requests never share a queue with requests for IDs.
  std::string queue = next != nullptr
                          ? generators_.at(next->name).queue
                          : fmt::format(":{}{}", asked.request.index(), raise != nullptr ? raise->name : "");
  if (queue.empty()) queue = next->name;

  const BootMs now = clock_.boot();
  waiting_.enter(queue,
                 {asked.ticket, std::move(asked.request), now, now + std::min(asked.timeout, max_timeout)},
                 effects.answers);
}

Outcome<Reply> Engine::attempt(const Next& next, const Waiter& waiter) {
  if (next.count == 0) return Blocked{Refusal{Code::invalid, "the count is 0; ask for at least one ID"}};
  Generator& generator = generators_.at(next.name);
  Outcome<Run> run =
      generator.source->take(next.name, std::min(next.count, max_run_count), waiter.queue_length);
  if (!run) return run.blocked();

  const RunBounds bounds = generator.source->bounds(next.name);
  bounds.check.pass(*run, bounds.durable_limit);

  generator.issued += run->count;
  // The client counts the window from when it asked. Time in the queue must not age IDs that were made after
  // it.
  const Millis waited = std::max(clock_.boot() - waiter.asked_at - 1ms, 0ms);
  const config::Generator& config = generator.config();
  return Grant{*run, config.prefetch > 0ms ? config.prefetch + waited : 0ms, config.traits().form};
}

Outcome<Reply> Engine::attempt(const Raise& raise, const Waiter& /*waiter*/) {
  Generator& generator = generators_.at(raise.name);
  if (generator.config().traits().unique_by_chance()) {
    return Blocked{Refusal{Code::invalid, fmt::format("{} makes UUIDs; only integer generators can be raised",
                                                      quote(raise.name))}};
  }
  Outcome<std::string> remark = generator.source->raise(raise.name, raise.above);
  if (!remark) return remark.blocked();
  return Confirmation{fmt::format("{} now issues only IDs above {}{}{}", quote(raise.name), raise.above,
                                  remark->empty() ? "" : "; ", *remark)};
}

Outcome<Reply> Engine::attempt(const AcceptClock& /*accept*/, const Waiter& /*waiter*/) {
  if (clock_.jump() > 0ms) {
    clock_.accept();
    clock_save_ = saves_.save_by(clock_.boot());
  }
  if (!clock_save_) return Confirmation{"the clock has not jumped ahead, so there is nothing to accept"};
  if (!saves_.is_durable(*clock_save_)) return saves_.wait_for(*clock_save_, clock_.boot());
  clock_save_.reset();
  return Confirmation{fmt::format("the clock is accepted, and IDs go on from {}", format_time(clock_.now()))};
}

Outcome<Reply> Engine::attempt(const ListNodeHolders& /*list*/, const Waiter& waiter) {
  if (!pool_) {
    return Blocked{Refusal{Code::unsupported,
                           "this host's node number does not come from a store; to share a pool of "
                           "numbers, set `node: {store: NAME}` in the config"}};
  }
  Outcome<Nodes> nodes = pool_->lister.list(waiter.asked_at, clock_.boot());
  if (!nodes) return nodes.blocked();
  return NodeList{std::move(*nodes), clock_.now(), pool_->claims.layouts()};
}

void Engine::on_stop() {
  if (last_save_) return;
  waiting_.clear();
  for (StoreQueue& store : stores_) store.stop();
  for (const Generator& generator : generators_.all()) generator.source->stop();
  if (pool_) pool_->claims.stop();
  last_save_ = gate_.stop();
}

void Engine::start_due_work(Effects& effects) {
  effects.wake = waiting_.wake();
  if (pool_) pool_->claims.advance(effects.wake);
  effects.stopped = last_save_ && saves_.is_durable(*last_save_) && (!pool_ || pool_->claims.stopped());

  for (std::size_t store = 0; store < stores_.size(); ++store) {
    auto job = stores_[store].begin_due_job(clock_.boot(), effects.wake);
    if (job) effects.jobs.push_back({store, *std::move(job)});
  }
  if (auto changes = gate_.begin_due_save(effects.wake)) effects.save = std::move(changes);
}

Report Engine::report() const {
  bool has_timestamps = false;
  bool needs_node = false;
  for (const Generator& generator : generators_.all()) {
    has_timestamps = has_timestamps || generator.config().traits().has_timestamp();
    needs_node = needs_node || generator.config().traits().needs_node;
  }
  Report report;
  gate_.describe(has_timestamps, report);
  nodes_.describe(needs_node, report);
  for (const StoreQueue& store : stores_) store.describe(clock_.boot(), report);
  for (const Generator& generator : generators_.all()) {
    GeneratorReport own{generator.config(), generator.issued};
    if (own.config.traits().unique_by_chance()) own.unique_by = "chance";
    generator.source->describe(own, report);
    report.generators.push_back(std::move(own));
  }
  return report;
}

}  // namespace idmint::core
