#include "tests/simulation/world.hpp"

#include <iostream>
#include <system_error>
#include <utility>

#include "daemon/core/store/fleet_records.hpp"
#include "protocol/base/text.hpp"
#include "tests/simulation/status_facts.hpp"
#include "tests/support/cat.hpp"

namespace idmint::sim {
namespace {

constexpr Millis store_timeout = 2s;
constexpr std::size_t most_actions_at_one_instant = 100'000;

}  // namespace

World::World(std::uint64_t seed, bool verbose)
    : dice(seed), scenario(dice), checker(scenario), verbose_(verbose) {
  store.counters = {{"seq", 0}, {"key", 0}, {"other", 0}};
  if (scenario.upgraded) store.counters.insert({{"no#witness", 0}, {"keyed#witness", 0}});
  if (scenario.create_keys)
    std::erase_if(store.counters,
                  [](const auto& counter) { return counter.first == "key" || counter.first == "other"; });
  // Counters with no marks have another writer, and so need an admin after any fork.
  if (!scenario.upgraded) store.marks = store.counters;
  if (verbose) std::cout << scenario.yaml({});
}

void World::run_for(Millis span) {
  const Millis end = time + span;
  for (std::size_t at_this_instant = 0; !agenda_.empty() && agenda_.begin()->first <= end;) {
    const auto next = agenda_.extract(agenda_.begin());
    at_this_instant = next.key() > time ? 0 : at_this_instant + 1;
    if (at_this_instant > most_actions_at_one_instant) throw Violation("spinning: time does not move on");
    time = std::max(time, next.key());
    next.mapped()();
  }
  time = end;
}

Host& World::add_host() {
  const std::size_t index = hosts.size();
  const HostSettings settings{index, index + 1, scenario.uses("own") ? scenario.any_own(dice) : ""};
  Host& host =
      hosts.emplace_back(Host{index, Machine{scenario.config(settings), true_time(), dice.any()}, settings});
  host.machine.host_name = cat("host", index);
  host.machine.pages->places = scenario.is_about_places ? 1 : LentPages::most_places;
  return host;
}

void World::configure(Host& host, const HostSettings& settings) const {
  host.settings = settings;
  host.machine.config = scenario.config(settings);
}

core::Now World::clocks_of(const Host& host) const {
  const Millis elapsed = time + time * host.drift_per_mille / 1000;
  return {scenario.starts_at + elapsed + host.clock_error, core::BootMs{1h} + elapsed};
}

// Runs an action on the daemon's event loop, unless the process has ended by then.
void World::in_process(Host& host, Millis delay, std::function<void()> action) {
  after(delay, [this, &host, process_number = host.process_number, action = std::move(action)]() mutable {
    if (host.process_number != process_number) return;
    if (time < host.suspended_until) return in_process(host, host.suspended_until - time, std::move(action));
    set_clocks(host);
    try {
      action();
    } catch (const Crash&) {
      note(host, "ends in the middle of a save");
      return end(host, host.crash_cuts_power);
    }
    carry_out(host);
  });
}

void World::start(Host& host) {
  set_clocks(host);
  const HostSettings before = host.settings;
  // The first start must succeed, since it trusts any clock, and only now is the clock sure to be right.
  if (faults_on && host.process_number > 0 && scenario.uses("own") && dice.one_in(3))
    configure(host, {before.node, before.offset, scenario.any_own(dice)});
  if (faults_on && (scenario.uses("no") || scenario.uses("keyed:a")) && dice.one_in(3))
    configure(host, {before.node, before.offset, host.settings.own, Scenario::any_zone(dice)});
  try {
    host.machine.start();
  } catch (const BadInput& refusal) {
    note(host, "refuses to start: ", refusal.what());
    if (host.settings.own == before.own)
      throw Violation(cat("an unchanged config was refused: ", refusal.what()));
    configure(host, before);
    return end(host, false);
  } catch (const std::logic_error& error) {
    throw Violation(error.what());
  } catch (...) {
    // Either config may be the recorded one now, and leaving "own" out suits both.
    note(host, "fails in its first save");
    if (!host.settings.own.empty()) configure(host, {before.node, before.offset, ""});
    return end(host, host.crash_cuts_power);
  }
  note(host, "starts, with own: ", host.settings.own);
  checker.on_started(host);
  host.started_at = time;
  host.is_new = false;
  host.troubled_until = std::max(host.troubled_until, time);
  carry_out(host);
}

void World::stop(Host& host) {
  in_process(host, 0ms, [this, &host] {
    host.stopping = true;
    host.machine.step(core::Stop{});
    in_process(host, 5s, [this, &host] { end(host, false); });
  });
}

void World::reload(Host& host) {
  if (!host.machine.running()) return;
  in_process(host, 0ms, [this, &host] {
    if (host.stopping || host.reloads_to) return;
    HostSettings& next = host.reloads_to.emplace(host.settings);
    if (scenario.uses("own") && dice.one_in(2)) next.own = scenario.any_own(dice);
    if (dice.one_in(3)) next.zone = Scenario::any_zone(dice);
    note(host, "begins a reload, with own: ", next.own);
    host.machine.step(core::Stop{.for_reload = true});
  });
}

void World::hand_over(Host& host) {
  if (host.stopping) return;
  const HostSettings next = std::exchange(host.reloads_to, std::nullopt).value();
  config::Config config = scenario.config(next);
  const bool is_same = next == host.settings && !dice.one_in(4);
  if (is_same) config.retired = host.machine.config.retired;
  if (!is_same && dice.one_in(2)) config.retired = {"own"};
  const StatusFacts before = is_same ? status_facts_of(host.machine) : StatusFacts{};
  carry_out(host);
  const std::optional<std::string> refusal = host.machine.hand_over(config);
  note(host, refusal.value_or("has reloaded"));
  if (refusal && next.own == host.settings.own)
    throw Violation("an unchanged config was refused: " + *refusal);
  if (!refusal) host.settings = next;
  if (is_same) check_reload_changed_nothing(before, status_facts_of(host.machine));
  host.troubled_until = std::max(host.troubled_until, time);
  ++checker.reloads;
}

void World::end(Host& host, bool power_cut) {
  host.is_watching = host.is_watching && (host.stopping || host.reloads_to) && !power_cut;
  host.reloads_to.reset();
  power_cut ? host.machine.lose_power() : host.machine.kill();
  ++host.process_number;
  host.stopping = false;
  host.alarm = core::never;
  host.suspended_until = 0ms;
  for (auto& [ticket, pending] : std::exchange(host.pending, {}))
    after(0ms, [reply = pending.on_reply] { reply({}); });
  after(dice.between(1ms, dice.pick({5ms, 300ms})), [this, &host, process_number = host.process_number] {
    if (host.process_number == process_number && !host.in_repair) start(host);
  });
}

void World::ask(Host& host, core::Request request, OnReply on_reply, Millis timeout) {
  if (!on_reply) on_reply = [](const std::optional<core::Reply>& /*reply*/) {};
  ask(host, Client{++last_ticket_}, std::move(request), std::move(on_reply), timeout);
}

World::Client World::new_client(std::string user) {
  return {++last_ticket_, std::make_shared<core::Asker>(core::Asker{std::move(user)})};
}

void World::leave(Host& host, const Client& client) {
  if (!host.machine.running()) return;
  in_process(host, 0ms, [&host, ticket = client.ticket] { host.machine.step(core::Gone{ticket}); });
}

void World::ask(Host& host, const Client& client, core::Request request, OnReply on_reply, Millis timeout) {
  if (!host.machine.running() || host.stopping)
    return after(20ms, [on_reply = std::move(on_reply)] { on_reply({}); });
  const core::Ticket ticket = client.ticket;
  if (std::holds_alternative<core::Raise>(request)) checker.allow_gap(host);
  host.pauses.on_asked(ticket, request);
  host.pending[ticket] = {request, time,
                          [&host, ticket, on_reply = std::move(on_reply)](std::optional<core::Reply> reply) {
                            host.pauses.on_ended(ticket);
                            on_reply(std::move(reply));
                          }};
  in_process(host, dice.between(0ms, 1ms), [&host, client, timeout, request = std::move(request)] {
    host.pending.at(client.ticket).arrived = true;
    host.machine.step(core::Asked{client.ticket, request, timeout, client.asker});
  });
}

void World::hang_up(Host& host) {
  in_process(host, 0ms, [this, &host] {
    if (host.pending.empty() || !host.pending.begin()->second.arrived) return;
    const auto gone = host.pending.extract(host.pending.begin());
    host.machine.step(core::Gone{gone.key()});
    after(1ms, [reply = gone.mapped().on_reply] { reply({}); });
  });
}

void World::carry_out(Host& host) {
  if (!host.machine.running()) return;
  const core::Effects effects = std::exchange(host.machine.effects, {});
  for (const core::Notice& notice : effects.notices) note(host, notice.text);
  if (!effects.notices.empty()) checker.on_notices(effects.notices);
  for (const core::Answer& given : effects.answers) answer(host, given);
  for (const core::StoreJob& job : effects.jobs) send_to_store(host, job);
  if (effects.save) {
    const Millis took = std::max(dice.between(0ms, 5ms), host.disk_frozen_until - time);
    in_process(host, took, [&host, changes = *effects.save, engine = host.machine.engine_number()] {
      if (host.machine.engine_number() == engine) host.machine.save(changes);
    });
  }
  if (effects.reload_refused) host.reloads_to.reset();
  if (effects.may_hand_over) in_process(host, dice.between(0ms, 5ms), [this, &host] { hand_over(host); });
  if (effects.stopped) return end(host, false);
  if (effects.wake >= host.alarm) return;
  host.alarm = effects.wake;
  in_process(host, std::max(effects.wake - host.machine.now.boot, 1ms), [&host, alarm = effects.wake] {
    if (host.alarm == alarm) host.alarm = core::never;
    host.machine.step(core::Wake{});
  });
}

void World::answer(Host& host, const core::Answer& answer) {
  const auto entry = host.pending.extract(answer.ticket);
  if (entry.empty()) throw Violation("a request was answered twice");
  const Host::Pending& pending = entry.mapped();
  if (const auto* next = std::get_if<core::Next>(&pending.request)) {
    if (const auto* grant = std::get_if<Grant>(&answer.reply)) {
      note(host, next->name, " gives ", grant->run.count, " from ", grant->run.first);
      checker.on_grant(host, next->name, *grant);
      checker.on_waited(next->name, time - pending.asked_at, pending.asked_at - host.started_at);
    } else {
      note(host, next->name, " is refused: ", std::get<Refusal>(answer.reply).message);
      checker.on_refusal(host.machine, next->name, std::get<Refusal>(answer.reply));
    }
  } else if (const auto* done = std::get_if<core::Confirmation>(&answer.reply)) {
    note(host, done->message);
    host.pauses.on_confirmed(answer.ticket, pending.request, host.machine.config);
    if (const auto* raise = std::get_if<core::Raise>(&pending.request))
      checker.on_raised(host, *raise, done->message);
    if (std::holds_alternative<core::Adopt>(pending.request)) host.copy = Host::Copy::none;
  }
  // A grant points into the engine's config, which may have gone by the time that the reply arrives.
  core::Reply reply = answer.reply;
  auto* grant = std::get_if<Grant>(&reply);
  const auto text =
      grant != nullptr && grant->text != nullptr ? std::make_shared<TextForm>(*grant->text) : nullptr;
  if (text) grant->text = text.get();
  after(dice.between(0ms, dice.one_in(50) ? 30ms : 1ms),
        [on_reply = pending.on_reply, reply, text] { on_reply(reply); });
}

core::Exchanged World::apply(const core::Exchange& exchange) {
  const auto joins = [this] {
    const auto found = store.records.find(std::string{core::fleet_record_name});
    return found != store.records.end() ? core::decode_fleet(found->second.value).last_join() : 0;
  };
  const bool may_join =
      std::ranges::count(exchange.swaps, core::fleet_record_name, &core::RecordSwap::name) > 0;
  const std::uint64_t before = may_join ? joins() : 0;
  core::Exchanged exchanged = store.apply(exchange);
  if (may_join && joins() != before) joined_at.push_back(time);
  return exchanged;
}

// A job that was sent is applied even if its sender has given up, or died.
void World::send_to_store(Host& host, const core::StoreJob& job) {
  const auto is_awaited = [&host, engine = host.machine.engine_number()] {
    return host.machine.engine_number() == engine;
  };
  const auto fail_after = [this, &host, is_awaited](Millis delay) {
    constexpr Millis longest_backoff = 1100ms;
    host.troubled_until = std::max(host.troubled_until, time + delay + longest_backoff);
    in_process(host, delay, [&host, is_awaited] {
      if (is_awaited()) host.machine.step(core::Done{0, {core::StoreError::no_answer("no answer")}});
    });
  };
  if (time < std::max(store_down_until, host.cut_off_until))
    return fail_after(dice.one_in(4) ? store_timeout : 1ms);
  if (time < store_flaky_until && dice.one_in(2)) {
    after(dice.between(0ms, dice.pick<Millis>({5ms, 8s})), [this, job] { apply(job.exchange); });
    return fail_after(dice.one_in(4) ? store_timeout : 10ms);
  }
  after(dice.between(0ms, 3ms),
        [this, &host, job, is_awaited, fail_after, process_number = host.process_number] {
          const core::Done done{0, apply(job.exchange)};
          if (host.process_number != process_number) return;
          if (!done.exchanged.view) return fail_after(dice.one_in(4) ? store_timeout : 10ms);
          const bool is_late = time < std::max(store_flaky_until, store_slow_until);
          const Millis delay =
              dice.between(time < store_slow_until ? 20ms : 0ms, is_late ? store_timeout + 500ms : 3ms);
          if (is_late) host.troubled_until = std::max(host.troubled_until, time + delay);
          in_process(host, delay, [&host, done, is_awaited, joins = joined_at.size()] {
            if (!is_awaited()) return;
            if (!host.stopping && !host.reloads_to) host.joins_seen = joins, host.is_watching = true;
            host.machine.step(core::Done{done});
          });
        });
}

}  // namespace idmint::sim
