#include "daemon/core/engine.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "protocol/base/overloaded.hpp"
#include "protocol/base/text.hpp"

namespace idmint::core {
namespace {

using config::Type;

std::variant<Reply, Wait> blocked_by(Obstacle obstacle) {
  if (const auto* wait = std::get_if<Wait>(&obstacle)) return *wait;
  return Reply{std::get<Refusal>(std::move(obstacle))};
}

Form kind_of(Type type) {
  if (type == Type::uuid7) return Form::uuid7;
  return type == Type::uuid4 ? Form::uuid4 : Form::integer;
}

std::string snowflake_layouts(const config::Config& config) {
  std::set<std::string> layouts;
  for (const config::Generator& generator : config.generators) {
    if (generator.type != Type::snowflake) continue;
    const Layout& layout = generator.layout;
    layouts.insert(fmt::format("{}={}/{}@{}", generator.name, layout.spec(), format_duration(layout.tick()),
                               layout.epoch().time_since_epoch().count()));
  }
  return join({layouts.begin(), layouts.end()}, "\n");
}

std::unique_ptr<NodeClaims> make_claims(const config::Config& config, const Identity& identity, Host& host,
                                        std::deque<StoreQueue>& stores) {
  if (!config.node.pool) return nullptr;
  return std::make_unique<NodeClaims>(*config.node.pool, identity, snowflake_layouts(config), host,
                                      store_named(stores, config.node.pool->store));
}

}  // namespace

Engine::Engine(const config::Config& config, const Snapshot& start, Now now, const Identity& identity)
    : host_(config.clock, start, now, identity.seed),
      stores_(config.stores.begin(), config.stores.end()),
      fixed_node_(config.node),
      claims_(make_claims(config, identity, host_, stores_)),
      generators_(config, start, host_, nodes(), stores_),
      waiting_([this](const Waiter& waiter, std::size_t sharers) {
        return std::visit([&](const auto& request) { return attempt(request, waiter, sharers); },
                          waiter.request);
      }) {
  if (config.node.number) host_.ledger.host().nodes_used.insert(*config.node.number);
}

NodeSource& Engine::nodes() { return claims_ ? static_cast<NodeSource&>(*claims_) : fixed_node_; }

void Engine::step(Now now, Event event, Effects& effects) {
  host_.clock.observe(now, host_.notices);
  // A new request changes nothing for those who wait, but it must not overtake any whose turn has come.
  const bool lines_may_move = !std::holds_alternative<Asked>(event) || now.boot >= waiting_.wake();
  std::visit(Overloaded{
                 [&](Asked& asked) { on_asked(std::move(asked), effects); },
                 [&](Saved& saved) { host_.end_save(saved.error); },
                 [&](Done& done) { stores_.at(done.store).end_job(now.boot, done.result, host_.notices); },
                 [&](Stop&) { on_stop(); },
                 [](Wake&) {},
             },
             event);
  if (lines_may_move) waiting_.serve(now.boot, effects.answers);
  start_due_work(effects);

  std::ranges::move(host_.notices, std::back_inserter(effects.notices));
  host_.notices.clear();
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

  // No name starts with a colon, so the other requests' lines are theirs alone.
  std::string line;
  if (next != nullptr) line = generators_.find(next->name)->line;
  if (next != nullptr && line.empty()) line = next->name;
  if (next == nullptr)
    line = fmt::format(":{}{}", asked.request.index(), raise != nullptr ? raise->name : "");

  const BootMs now = host_.boot();
  waiting_.enter(line,
                 {asked.ticket, std::move(asked.request), now, now + std::min(asked.timeout, max_timeout)},
                 effects.answers);
}

Engine::Attempted Engine::attempt(const Next& next, const Waiter& waiter, std::size_t sharers) {
  if (next.count == 0) return Refusal{Code::invalid, "the count is 0; ask for at least one ID"};
  Generators::Entry& entry = *generators_.find(next.name);
  Take taken = entry.generator->take(next.name, std::min(next.count, max_run_count), sharers);
  if (auto* obstacle = std::get_if<Obstacle>(&taken)) return blocked_by(std::move(*obstacle));

  const config::Generator& config = entry.generator->config();
  const Run& run = std::get<Run>(taken);
  entry.issued += run.count;
  // The client counts the window from when it asked. Time in line must not age IDs that were made after it.
  const Millis waited = std::max(host_.boot() - waiter.asked_at - 1ms, 0ms);
  return Grant{run, config.prefetch > 0ms ? config.prefetch + waited : 0ms, kind_of(config.type)};
}

Engine::Attempted Engine::attempt(const Raise& raise, const Waiter& /*waiter*/, std::size_t /*sharers*/) {
  Generator& generator = *generators_.find(raise.name)->generator;
  if (kind_of(generator.config().type) != Form::integer) {
    return Refusal{Code::invalid,
                   fmt::format("{} makes UUIDs; only integer generators can be raised", quote(raise.name))};
  }
  if (auto obstacle = generator.raise(raise.name, raise.above)) return blocked_by(*std::move(obstacle));
  std::string message = fmt::format("{} now issues only IDs above {}", quote(raise.name), raise.above);
  const config::Generator& config = generator.config();
  if (config.traits().has_timestamp()) {
    const Millis lead =
        config.layout.start_of(config.layout.first_tick_above(raise.above) - Tick{1}) - host_.clock.now();
    if (lead > host_.rules.max_lead) {
      message += fmt::format("; they are dated {} ahead, as all of this host's will be after a restart",
                             format_roughly(lead));
    }
  } else if (raise.name == config.name) {
    message += "; each key is a counter of its own";
  }
  return Confirmation{message};
}

Engine::Attempted Engine::attempt(const AcceptClock& /*accept*/, const Waiter& /*waiter*/,
                                  std::size_t /*sharers*/) {
  if (host_.clock.jump() > 0ms) {
    host_.clock.accept();
    clock_save_ = host_.ledger.save_by(host_.boot());
  }
  if (!clock_save_) return Confirmation{"the clock has not jumped ahead, so there is nothing to accept"};
  if (!host_.ledger.holds(*clock_save_)) return blocked_by(host_.ledger.await(*clock_save_, host_.boot()));
  clock_save_.reset();
  return Confirmation{
      fmt::format("the clock is accepted, and IDs go on from {}", format_time(host_.clock.now()))};
}

Engine::Attempted Engine::attempt(const WhoHoldsNodes& /*who*/, const Waiter& waiter,
                                  std::size_t /*sharers*/) {
  if (!claims_) {
    return Refusal{Code::unsupported,
                   "this host's node number does not come from a store; to share a pool of "
                   "numbers, set `node: {store: NAME}` in the config"};
  }
  Outcome<Nodes> listed = claims_->list(waiter.asked_at);
  if (auto* obstacle = std::get_if<Obstacle>(&listed)) return blocked_by(std::move(*obstacle));
  return NodeList{std::get<Nodes>(std::move(listed)), host_.clock.now(), claims_->layouts()};
}

void Engine::on_stop() {
  if (last_save_) return;
  waiting_.clear();
  for (StoreQueue& store : stores_) store.stop();
  for (const Generators::Entry& entry : generators_.all()) entry.generator->stop();
  if (claims_) claims_->stop();
  last_save_ = host_.stop();
}

void Engine::start_due_work(Effects& effects) {
  effects.wake = waiting_.wake();
  if (claims_ && !last_save_) claims_->advance(effects.wake);
  effects.stopped =
      last_save_ && host_.ledger.holds(*last_save_) && (!claims_ || claims_->finish_stop(effects.wake));

  for (std::size_t store = 0; store < stores_.size(); ++store) {
    auto job = stores_[store].begin_due_job(host_.boot(), effects.wake);
    if (job) effects.jobs.push_back({store, *std::move(job)});
  }
  if (auto changes = host_.begin_due_save(effects.wake)) effects.save = std::move(changes);
}

Report Engine::report() const {
  const auto any = [this](auto is_so) {
    return std::ranges::any_of(generators_.all(),
                               [&](const auto& entry) { return is_so(entry.generator->config()); });
  };
  Report report;
  host_.describe(any([](const config::Generator& generator) { return generator.traits().has_timestamp(); }),
                 report);
  const NodeSource& nodes = claims_ ? static_cast<const NodeSource&>(*claims_) : fixed_node_;
  nodes.describe(any([](const config::Generator& generator) { return generator.type == Type::snowflake; }),
                 report);
  for (const StoreQueue& store : stores_) store.describe(host_.boot(), report);
  for (const Generators::Entry& entry : generators_.all()) {
    GeneratorReport own{entry.generator->config(), entry.issued};
    entry.generator->describe(own, report);
    report.generators.push_back(std::move(own));
  }
  return report;
}

}  // namespace idmint::core
