#include "daemon/core/engine.hpp"

#include <algorithm>
#include <utility>

#include "daemon/core/config_check/config_warnings.hpp"
#include "daemon/core/config_check/unsafe_generators.hpp"
#include "daemon/core/state/pauses.hpp"
#include "daemon/core/state/possible_duplicates.hpp"
#include "protocol/base/overloaded.hpp"
#include "protocol/base/text.hpp"

namespace idmint::core {

Engine::Engine(const config::Config& config, const Snapshot& start, Now now, const Identity& identity,
               PageMaker* pages)
    : development_(config.development),
      state_(config.state),
      node_config_(config.node),
      random_(identity.seed),
      clock_(config.clock, start.host, now, notices_),
      saves_(start),
      gate_(config, clock_, saves_),
      fleets_(make_fleets(config, identity)),
      fixed_node_(config.node),
      pool_(config.node.pool ? std::make_unique<Pool>(config, identity, *this,
                                                      fleet_named(fleets_, config.node.pool->store))
                             : nullptr),
      nodes_(pool_ ? static_cast<NodeSource&>(pool_->claims) : fixed_node_),
      waiting_([this](Waiter& waiter) { return attempt(waiter); },
               [this](const Waiter& waiter, const Wait* wait) { on_given_up(waiter, wait); }),
      generators_(config, start, {gate_, saves_, nodes_, fleets_, waiting_, random_, notices_}),
      loans_(pages, gate_, random_, notices_),
      removed_generators_(removed_generators(config, start)),
      host_only_(host_only(start)) {
  HostRecord& host = saves_.edit_host();
  host.started = true;
  if (config.needs_node() || host.fixed_node != config.node.number)
    host.fixed_node = config.needs_node() ? config.node.number : std::nullopt;
  if (host.fixed_node) host.nodes_used.insert(*host.fixed_node);
  if (const auto paused = PauseList{host.paused}.finding(generator_names()))
    notices_.push_back(paused->as_notice(Severity::warning));
}

std::deque<Fleet> Engine::make_fleets(const config::Config& config, const Identity& identity) {
  std::deque<Fleet> fleets;
  for (const config::Store& store : config.stores)
    fleets.emplace_back(config, store, identity,
                        Fleet::Deps{clock_, saves_, random_, notices_, [this] { loans_.end_all(); }});
  return fleets;
}

void Engine::step(Now now, Asked&& asked, Effects& effects) {
  if (!clock_.has_observed(now)) clock_.observe(now, notices_);
  on_asked(std::move(asked), now.boot, effects);
  end_step(effects);
}

void Engine::step(Now now, Event&& event, Effects& effects) {
  clock_.observe(now, notices_);
  // A client that leaves changes nothing for those who wait.
  const bool is_hang_up = std::holds_alternative<Gone>(event);
  if (!is_hang_up) waiting_.wake_all(Awaits::any_event);
  if (std::holds_alternative<Saved>(event)) waiting_.wake_all(Awaits::save);
  std::visit(Overloaded{
                 [&](Gone& gone) { on_gone(gone.ticket); },
                 [&](Saved& saved) { gate_.end_save(saved.error, notices_); },
                 [&](Done& done) { on_done(std::move(done)); },
                 [&](Stop& stop) { on_stop(stop); },
                 [&](Reloaded& reloaded) { last_reload_ = std::move(reloaded); },
                 [&](Wake& wake) {
                   if (wake.for_report) loans_.catch_up();
                 },
             },
             event);
  // What a store or the disk has just said may lengthen a loan, or forbid it.
  if (!is_hang_up) loans_.review();
  end_step(effects);
}

void Engine::end_step(Effects& effects) {
  if (clock_.boot() >= loans_.next_review()) loans_.review();
  do {
    waiting_.serve(clock_.boot(), effects.answers);
    start_due_work(effects);
  } while (waiting_.has_woken());

  loans_.report_taken(effects.taken);
  std::ranges::move(notices_, std::back_inserter(effects.notices));
  notices_.clear();
}

void Engine::on_asked(Asked&& asked, BootMs asked_at, Effects& effects) {
  if (stopping_) return;
  if (!asked.asker) asked.asker = unknown_asker_;
  asked.timeout = std::min(asked.timeout, max_timeout);
  const Ticket ticket = asked.ticket;
  Waiter waiter{std::move(asked), asked_at};
  if (auto refusal = std::holds_alternative<Next>(waiter.request)
                         ? enter_for_ids(std::move(waiter), effects.answers)
                         : enter_other(std::move(waiter), effects.answers))
    effects.answers.emplace_back(ticket, *std::move(refusal));
}

// These two put a request in its queue, unless they refuse it.
std::optional<Refusal> Engine::enter_for_ids(Waiter&& waiter, std::vector<Answer>& answers) {
  auto& next = std::get<Next>(waiter.request);
  waiter.generator = generators_.find(next.name);
  if (waiter.generator == nullptr) return generators_.check(next.name);
  Generator& generator = *waiter.generator;
  generator.was_asked_for = true;
  if (next.count == 0) return Refusal{Code::invalid, "the count is 0; ask for at least one ID"};
  if (auto refusal = generator.check(next.name, next.wants_numbers)) return refusal;

  const BootMs now = clock_.boot();
  const UserRateLimiter::Share share = generator.rate_limiter.reserve(
      *waiter.asker, std::min(next.count, max_run_count), now, waiter.deadline);
  next.count = share.count;
  waiter.rate_limited_until = share.from == now ? waiter.asked_at : share.from;
  const std::string& queue = generator.queue.empty() ? next.name : generator.queue;
  waiting_.enter(queue, std::move(waiter), answers);
  return std::nullopt;
}

std::optional<Refusal> Engine::enter_other(Waiter&& waiter, std::vector<Answer>& answers) {
  const auto* preview = std::get_if<PreviewRaise>(&waiter.request);
  const auto* raise = preview != nullptr ? &preview->raise : std::get_if<Raise>(&waiter.request);
  if (auto refusal = raise != nullptr ? generators_.check(raise->name) : std::nullopt) return refusal;
  // No name starts with a colon, so admin requests never share a queue with requests for IDs.
  const std::string queue = fmt::format(":{}{}", waiter.request.index(), raise != nullptr ? raise->name : "");
  waiting_.enter(queue, std::move(waiter), answers);
  return std::nullopt;
}

void Engine::on_done(Done&& done) {
  const std::set<std::string> awaited = saves_.host().awaiting_fleet;
  fleets_.at(done.store).end_exchange(std::move(done.exchanged));
  waiting_.wake_all(Awaits::fleet);
  if (!awaited.empty()) waiting_.wake_all(Awaits::resume);
  if (awaited != saves_.host().awaiting_fleet) loans_.end_all();
}

void Engine::on_gone(Ticket ticket) {
  waiting_.leave(ticket);
  loans_.leave(ticket);
}

void Engine::on_given_up(const Waiter& waiter, const Wait* wait) {
  const auto* next = std::get_if<Next>(&waiter.request);
  if (next == nullptr) return;
  Generator& generator = *waiter.generator;
  generator.rate_limiter.settle(waiter.asker, next->count, 0);
  if (wait != nullptr && wait->awaits == Awaits::store)
    fleet_named(fleets_, generator.config().store)
        .store()
        .note_too_slow(clock_.boot() - waiter.rate_limited_until, clock_.boot());
}

std::optional<Refusal> Engine::awaits_admin(const Generator& generator) const {
  if (auto refusal = PauseList{saves_.host().paused}.refusal(generator.config().name)) return refusal;
  if (generator.unsafe) return generator.unsafe->as_refusal(Code::unavailable);
  if (generator.depends_on_state && !saves_.host().copied.empty())
    return state_copied(saves_.host()).as_refusal(Code::unavailable);
  if (const Floor& floor = generator.source->floor(); floor.is_unknown())
    return floor.unknown_finding().as_refusal(Code::unavailable);
  return std::nullopt;
}

std::vector<std::string> Engine::generator_names() const {
  return texts_of(generators_.all(), [](const Generator& generator) { return generator.config().name; });
}

// An admin's request may move a cursor or forbid its use, so every loan ends first.
Outcome<Reply> Engine::attempt(Waiter& waiter) {
  if (waits_for_reload(waiter)) return saves_.wait_for_disk(clock_.boot());
  const Request& request = waiter.request;
  if (const auto* next = std::get_if<Next>(&request)) return attempt(*next, waiter);
  if (!std::holds_alternative<Ready>(request) && !std::holds_alternative<ListNodeHolders>(request) &&
      !std::holds_alternative<Reload>(request) && !std::holds_alternative<SetAside>(request) &&
      !std::holds_alternative<StoreHosts>(request))
    loans_.end_all();
  return std::visit([&](const auto& own) { return attempt(own, waiter); }, request);
}

Outcome<Reply> Engine::attempt(const Ready& ready, Waiter& /*waiter*/) {
  for (const std::string& name : ready.names.empty() ? generator_names() : ready.names) {
    if (auto refusal = generators_.check(name)) return Blocked{*std::move(refusal)};
    if (!split_name(name).key.empty())
      return Blocked{
          Refusal{Code::invalid, "only a whole generator can be ready; leave out the colon and the key"}};
    const Generator& generator = generators_.at(name);
    if (ready.names.empty() && generator.is_dormant()) continue;
    std::optional<Refusal> refusal = awaits_admin(generator);
    if (const auto blocked =
            !refusal && generator.fleet_check ? generator.fleet_check->obstacle() : std::nullopt) {
      const auto* wait = std::get_if<Wait>(&*blocked);
      refusal = wait != nullptr
                    ? Refusal{Code::unavailable, fmt::format("it is waiting for {}", wait->reason)}
                    : std::get<Refusal>(*blocked);
    }
    if (!refusal) refusal = generator.source->obstacle();
    if (refusal)
      return Blocked{
          Refusal{refusal->code, fmt::format("{} is not ready: {}", quote(name), refusal->message)}};
  }
  return Confirmation{"ready"};
}

Outcome<Run> Engine::take_run(Generator& generator, const std::string& name, const Want& want) {
  if (const auto wait =
          PauseList{saves_.host().paused}.wait(generator.config().name, clock_.now(), clock_.boot()))
    return Blocked{*wait};
  if (auto refusal = awaits_admin(generator)) return Blocked{*std::move(refusal)};
  if (auto blocked = generator.fleet_check ? generator.fleet_check->obstacle() : std::nullopt)
    return *std::move(blocked);
  Outcome<Run> run = generator.source->take(name, want);
  if (run) {
    const RunBounds bounds = generator.source->bounds(name);
    bounds.check.pass(*run, bounds.durable_limit);
  }
  return run;
}

Outcome<Reply> Engine::attempt(const Next& next, Waiter& waiter) {
  Generator& generator = *waiter.generator;
  LentWord* lent = loans_.recall(generator, next.name);
  Outcome<Run> run = take_run(generator, next.name, {next.count, waiter.queue_length, waiter.asked_at});
  Loans::release(lent, run && waiter.queue_length == 1);
  if (run || std::holds_alternative<Refusal>(run.blocked()))
    generator.rate_limiter.settle(waiter.asker, next.count, run ? run->count : 0);
  if (!run) return run.blocked();

  const config::Generator& config = generator.config();
  if (generator.issued == 0 && config.traits().unique_by_chance() &&
      saves_.edit_host().uuid_generators.insert(config.name).second)
    saves_.save_by(clock_.boot() + 1s);
  generator.issued += run->count;
  if (config.traits().has_counter())
    generator.range.note(config, next.name, run->last(), generator.rate_limiter, clock_.boot(), notices_);
  // The client counts the window from when it asked. Time in the queue must not age IDs that were made after
  // it.
  const Millis waited = std::max(clock_.boot() - waiter.asked_at - 1ms, 0ms);
  Grant grant{.run = *run,
              .window = config.prefetch > 0ms ? config.prefetch + waited : 0ms,
              .form = config.traits().form,
              .text = config.text ? &*config.text : nullptr,
              .field_mask = config.layout.caller_mask()};
  if (grant.field_mask != 0)
    grant.run.first |= field_bits(grant.field_mask, to_number(split_name(next.name).key).value_or(0));
  if (next.abilities.borrows)
    loans_.lend(generator, next.name, next.abilities, waiter.ticket, waiter.asker, grant);
  return grant;
}

void Engine::on_stop(const Stop& stop) {
  if (stopping_) return;
  if (stop.for_reload) {
    if (!disk_check_save_) disk_check_save_ = saves_.save_by(clock_.boot());
    return;
  }
  stopping_ = true;
  disk_check_save_.reset();
  waiting_.clear();
  for (Fleet& fleet : fleets_) fleet.stop();
  end_issuing();
  if (pool_) pool_->claims.stop();
}

// Every stop comes through here, whether it is for good or for a reload.
void Engine::end_issuing() {
  if (last_save_) return;
  loans_.end_all();
  for (const Generator& generator : generators_.all()) generator.source->stop();
  last_save_ = gate_.stop();
}

void Engine::start_due_work(Effects& effects) {
  effects.wake = std::min(waiting_.next_alarm(), loans_.next_review());
  if (pool_) pool_->claims.advance(effects.wake);
  if (disk_check_save_) advance_reload(effects);
  // A host's record goes last, as giving back its claim writes to it.
  const bool may_leave = stopping_ && (!pool_ || pool_->claims.stopped());
  for (std::size_t store = 0; store < fleets_.size(); ++store) {
    if (may_leave) fleets_[store].leave();
    auto exchange = fleets_[store].begin_due_exchange(effects.wake);
    if (exchange) effects.jobs.push_back({store, *std::move(exchange)});
  }
  effects.stopped =
      may_leave && saves_.is_durable(last_save_.value()) && std::ranges::all_of(fleets_, &Fleet::has_left);
  if (auto changes = gate_.begin_due_save(effects.wake)) effects.save = std::move(changes);
}

void Engine::describe(const Generator& generator, Report& report) {
  const Floor& floor = generator.source->floor();
  if (!generator.is_dormant()) {
    if (generator.unsafe) report.problems.push_back(*generator.unsafe);
    if (floor.is_unknown()) report.problems.push_back(floor.unknown_finding());
  }
  if (generator.fleet_check && generator.fleet_check->refusal())
    report.problems.push_back(*generator.fleet_check->refusal());
  GeneratorReport own{.config = generator.config(), .issued = generator.issued, .floor = floor.value()};
  if (own.config.traits().unique_by_chance()) own.unique_by = "chance";
  generator.source->describe(own, report);
  own.is_scope_verified = own.unique_by.empty() || !generator.depends_on_state;
  if (own.counters && floor.is_unknown()) own.counters->positions.clear();
  report.generators.push_back(std::move(own));
}

Report Engine::report() const {
  bool has_timestamps = false;
  bool needs_node = false;
  bool depends_on_state = false;
  for (const Generator& generator : generators_.all()) {
    has_timestamps = has_timestamps || generator.config().traits().has_timestamp() ||
                     generator.config().traits().is_serial();
    needs_node = needs_node || generator.config().traits().needs_node;
    depends_on_state = depends_on_state || (generator.depends_on_state && !generator.is_dormant());
  }
  Report report;
  if (development_) report.warnings.push_back(in_development());
  const HostRecord& host = saves_.host();
  if (auto paused = PauseList{host.paused}.finding(generator_names()))
    report.problems.push_back(*std::move(paused));
  for (const auto& [what, span] : host.possible_duplicates)
    report.problems.push_back(duplicates_finding(what, span));
  if (!host.copied.empty())
    (depends_on_state ? report.problems : report.warnings).push_back(state_copied(host));
  report.nodes_used = host.nodes_used;
  gate_.describe(has_timestamps, report);
  nodes_.describe(needs_node, report);
  if (pool_) report.nodes_free = pool_->monitor.free();
  for (const Fleet& fleet : fleets_) fleet.describe(report);

  loans_.describe(report);

  for (const Generator& generator : generators_.all()) describe(generator, report);
  for (const auto& warning : {host_only_, removed_generators_}) {
    if (warning) report.warnings.push_back(*warning);
  }
  return report;
}

}  // namespace idmint::core
