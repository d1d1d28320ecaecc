#include "tests/simulation/admin.hpp"

#include "daemon/core/store/fleet_records.hpp"
#include "protocol/wire/names.hpp"
#include "tests/support/cat.hpp"

namespace idmint::sim {
namespace {

// Stops the daemon for longer than any client keeps IDs, does the work, and starts it again.
void with_daemon_stopped(World& world, Host& host, const std::function<void()>& work) {
  if (std::exchange(host.in_repair, true)) return;
  world.end(host, world.dice.one_in(3));
  world.after(500ms, [&world, &host, work] {
    host.clock_error = 0ms;
    world.set_clocks(host);
    work();
    host.in_repair = false;
    world.end(host, false);
  });
}

// The state no longer knows the settings of "own" either, so that goes on to a new table.
void forget(World& world, Host& host) {
  ++host.state_number;
  host.is_watching = false;
  host.pauses = {};
  ++host.order_number;
  if (!host.settings.own.empty()) world.configure(host, {host.settings.node, host.settings.offset, ""});
}

void rewind(World& world, Host& host) {
  // A disk that fails now could leave the rewind half done, and the admin would have to look which config
  // fits.
  const FakeDisk& disk = host.machine.disk;
  if (world.unused_node > last_pool_node || disk.syncs_fail || disk.calls_until_crash) return;
  const HostSettings before = host.settings;
  world.configure(host, {world.unused_node, before.offset, before.own});
  try {
    world.note(host, host.machine.rewind());
    ++world.unused_node;
    ++host.order_number;
  } catch (const BadInput& refusal) {
    world.note(host, "is not rewound: ", refusal.what());
    world.configure(host, before);
  }
}

bool has_signed(const World& world, const Host& host, const std::string& incident) {
  if (!host.machine.running()) return false;
  const auto record = world.store.records.find(cat(core::host_prefix, host.machine.host_id()));
  return record != world.store.records.end() &&
         core::decode_host(record->second.value).signed_call == incident;
}

// As `idmint store recover` says: the hosts that have not signed are stopped, with their programs, and then
// the highest IDs are read from the database.
void recover(World& world, Host& host, const std::string& incident) {
  if (!has_signed(world, host, incident)) return;
  for (Host& other : world.hosts) {
    if (has_signed(world, other, incident)) continue;
    world.note(other, "is stopped for a recovery");
    ++other.order_number;
    world.end(other, false);
  }
  core::Recover request{"shared", core::Recover::How::highest_last, incident, 0, {}, {"seq", "no", "keyed"}};
  for (const auto& [counter, id] : world.checker.highest_by_counter())
    request.highest.push_back({counter.substr(0, counter.find(' ')), id});
  ++world.checker.recoveries;
  world.ask(host, std::move(request));
}

// Raises a serial above the highest one in the database, and a margin.
void raise_serial(World& world, Host& host, const std::string& name, std::uint64_t margin,
                  bool by_count = false) {
  const auto& generators = host.machine.config.generators;
  const auto generator = std::ranges::find(generators, split_name(name).generator, &config::Generator::name);
  if (generator == generators.end()) return;
  const std::uint64_t highest = world.checker.highest_serial(generator->name);
  const std::uint64_t above = (by_count ? Serial::of(highest).count : highest) + margin;
  const std::string_view key = split_name(name).key;
  world.ask(host,
            core::Raise{name, above,
                        above > Serial::max_count ? generator->show(above, key.empty() ? "a" : key) : ""});
}

}  // namespace

void raise_something(World& world, Host& host) {
  const std::string name = world.scenario.any_name(world.dice);
  const auto& generators = host.machine.config.generators;
  const auto generator = std::ranges::find(generators, split_name(name).generator, &config::Generator::name);
  if (generator == generators.end() ||
      ((world.scenario.has_only_mild_faults || world.scenario.lossy) && generator->traits().has_timestamp()))
    return;
  std::uint64_t above = world.dice.below(3000);
  if (generator->traits().is_serial() && name != "own") return raise_serial(world, host, name, above);
  if (generator->traits().has_timestamp())
    above += generator->layout.lower_bound(
        generator->layout.tick_at(world.true_time() + world.dice.between(0s, world.dice.pick({1s, 30s}))));
  // A raise says that no unrecorded ID is higher, so it is only for a counter that status doesn't ask about.
  if (host.state_number > 0 && generator->name == "seq") above += world.checker.highest_sequence_id();
  if (world.dice.one_in(2)) world.ask(host, core::PreviewRaise{{name, above}});
  world.ask(host, core::Raise{name, above}, {}, world.dice.pick<Millis>({5ms, default_timeout}));
}

void pause_something(World& world, Host& host) {
  if (world.scenario.has_only_mild_faults) return;
  const auto any = [&world] {
    return std::string{world.dice.one_in(2) ? "" : split_name(world.scenario.any_name(world.dice)).generator};
  };
  const std::string name = any();
  world.ask(host, core::Pause{name}, [&world, &host](const std::optional<core::Reply>& reply) {
    if (reply && world.faults_on && world.dice.one_in(3)) world.end(host, world.dice.one_in(2));
  });
  world.after(
      world.dice.between(0ms, world.dice.pick<Millis>({10ms, 2s, 7s})),
      [&world, &host, ended = world.dice.one_in(4) ? any() : name] { world.ask(host, core::Resume{ended}); });
}

void accept_wrong_clock_and_rewind(World& world, Host& host) {
  if (host.copy != Host::Copy::none) return;
  world.note(host, "its clock is 80 s ahead, and is accepted");
  host.clock_error = 80s;
  world.ask(host, core::AcceptClock{});
  world.after(world.dice.between(10ms, 3s), [&world, &host] {
    with_daemon_stopped(world, host, [&world, &host] { rewind(world, host); });
  });
}

void replace_lost_state(World& world, Host& host) {
  if (host.copy == Host::Copy::clone) return;
  with_daemon_stopped(world, host, [&world, &host] {
    world.note(host, "loses its state, which is made anew");
    forget(world, host);
    host.copy = Host::Copy::none;
    host.machine.init(std::max(world.checker.latest_timestamp(host), world.true_time()) + 1ms);
  });
}

void replace_by_new_pod(World& world, Host& host) {
  with_daemon_stopped(world, host, [&world, &host] {
    world.note(host, "is replaced by a new pod");
    forget(world, host);
    host.is_new = true;
    host.machine.init();
  });
}

void back_up_or_restore(World& world, Host& host) {
  if (host.copy != Host::Copy::none) return;
  if (!host.backup) {
    // A state that has never been started is free to be copied, so a restore of that can't be seen.
    if (host.machine.running() && host.machine.disk.both_copies_valid())
      host.backup = host.machine.disk.contents();
    return;
  }
  with_daemon_stopped(world, host, [&world, &host] {
    // `adopt --restored` goes by the clock, which doesn't cover IDs that were dated far ahead of it.
    if (world.checker.latest_timestamp(host) >
        host.machine.now.wall + host.machine.config.clock.max_lead + 250ms)
      return;
    world.note(host, "its state is restored from a backup");
    forget(world, host);
    host.copy = Host::Copy::restored;
    host.ever_copied = true;
    host.machine.disk.restore(*std::exchange(host.backup, std::nullopt));
    world.after(world.dice.between(0s, 3s), [&world, &host] { follow_status(world, host); });
  });
}

void follow_status(World& world, Host& host) {
  if (!host.machine.running()) return;
  const auto raise = [&](const char* name, std::uint64_t above) {
    world.ask(host, core::Raise{name, above});
  };
  std::set<std::string> codes;
  const core::Report report = host.machine.report();
  for (const core::Finding& finding : report.problems) codes.insert(finding.code);
  for (const core::Finding& finding : report.warnings) codes.insert(finding.code);

  // A clone that has its original's node number and offset is left to refuse.
  if (codes.contains("state_copied") && (world.scenario.fleet || host.copy != Host::Copy::clone))
    world.ask(host, core::Adopt{host.copy != Host::Copy::clone});
  if (codes.contains("paused")) world.ask(host, core::Resume{});
  if (codes.contains("duplicates_possible") && world.dice.one_in(2)) world.ask(host, core::Acknowledge{});
  if (codes.contains("counter_unknown")) {
    raise("seq", world.checker.highest_sequence_id());
    for (const char* name : {"day", "own"}) raise(name, 0);
    for (const char* name : {"no", "keyed"}) raise_serial(world, host, name, 0);
  }
  if (codes.contains("counter_missing")) world.ask(host, core::StoreInit{"shared"});
  for (const char* key : {"seq", "key", "other"}) {
    if (world.scenario.fleet && !world.store.counters.contains(key) && !world.faults_on)
      raise(key[0] == 's' ? "seq" : cat("seq:", key).c_str(), world.checker.highest_sequence_id());
  }
  for (const core::Finding& finding : report.problems)
    if (!finding.incident.empty() && !world.scenario.has_only_store_faults)
      return recover(world, host, finding.incident);
}

}  // namespace idmint::sim
