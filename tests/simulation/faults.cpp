#include "tests/simulation/faults.hpp"

#include "protocol/base/text.hpp"
#include "tests/simulation/admin.hpp"
#include "tests/support/cat.hpp"

namespace idmint::sim {
namespace {

void step_clock(World& world, Host& host) {
  // An admin checks the clock before `adopt` and `accept-clock`.
  const auto is_accept = [](const auto& entry) {
    return std::holds_alternative<core::AcceptClock>(entry.second.request);
  };
  if (host.is_new || host.copy == Host::Copy::restored || std::ranges::any_of(host.pending, is_accept))
    return;
  Dice& dice = world.dice;
  const Millis small = dice.between(-20ms, 20ms);
  const Millis large = dice.between(-15s, 15s);
  host.clock_error =
      world.scenario.lossy ? small : dice.pick<Millis>({0ms, small, large, large, -5min, 24h * 730});
  world.note(host, "its clock is now off by ", host.clock_error.count(), " ms");
}

void restart(World& world, Host& host) {
  const std::size_t way = world.dice.below(3);
  world.note(host, std::array{"is stopped", "is killed", "loses power"}.at(way));
  if (way > 0) return world.end(host, way == 2);
  if (host.machine.running()) world.stop(host);
}

void restart_loop(World& world, Host& host) {
  Millis at{0};
  for (std::size_t left = 2 + world.dice.below(10); left > 0; --left) {
    at += world.dice.between(5ms, 100ms);
    world.after(at, [&world, &host] { restart(world, host); });
  }
}

// They come beside the other faults, and some straight after each other.
void reload_soon(World& world, Host& host) {
  Millis at{0};
  for (std::size_t left = 1 + world.dice.below(4); left > 0; --left) {
    at += world.dice.between(0ms, world.dice.pick({20ms, 500ms}));
    world.after(at, [&world, &host] { world.reload(host); });
  }
}

void inject_disk_fault(World& world, Host& host) {
  Dice& dice = world.dice;
  FakeDisk& disk = host.machine.disk;
  switch (dice.below(4)) {
    case 0:
      world.note(host, "will end during a save");
      disk.calls_until_crash = dice.below(8);
      host.crash_cuts_power = !dice.one_in(3);
      break;
    case 1:
      world.note(host, "its syncs fail");
      disk.syncs_fail = true;
      world.after(dice.between(1ms, 4s), [&disk] { disk.syncs_fail = false; });
      break;
    case 2:
      world.note(host, "its disk freezes");
      host.disk_frozen_until = world.time + dice.between(100ms, 6s);
      break;
    default:
      if (!disk.both_copies_valid()) break;  // losing the last one is an outage by design
      world.note(host, "loses a copy of its state");
      const std::size_t copy = dice.below(2);
      disk.set(copy, dice.one_in(2) ? std::nullopt : std::optional{std::string(64, '\0')});
  }
}

// The client stops waiting, and never uses what it is given.
void hang_up(World& world, Host& host) {
  world.after(world.dice.between(0ms, 500ms), [&world, &host] { world.hang_up(host); });
  const auto count = static_cast<std::uint32_t>(1 + world.dice.below(100));
  world.ask(host, core::Next{world.scenario.any_name(world.dice), count}, {}, world.dice.between(1ms, 300ms));
}

// It stops for a while, cleanly or not. It comes back as it was, or as a new pod with no state.
void go_away(World& world, Host& host) {
  if (host.copy != Host::Copy::none || std::exchange(host.in_repair, true)) return;
  restart(world, host);
  world.after(world.dice.between(500ms, world.dice.pick<Millis>({1s, 12s})), [&world, &host] {
    if (host.machine.running()) world.end(host, false);
    host.in_repair = false;
    world.dice.one_in(2) ? replace_by_new_pod(world, host) : world.end(host, false);
  });
}

Host* add_pod(World& world) {
  if (world.hosts.size() == most_hosts) return nullptr;
  Host& pod = world.add_host();
  world.note(pod, "is a new pod");
  pod.machine.init();
  world.start(pod);
  return &pod;
}

Host* change_fleet(World& world, Host& host) {
  switch (world.dice.below(4)) {
    case 0: return add_pod(world);
    case 1:
      world.note(host, "is cut off from the store");
      host.cut_off_until = world.time + world.dice.between(100ms, 8s);
      break;
    default: go_away(world, host);
  }
  return nullptr;
}

// It has the same config. A fleet's hosts must stay apart even if nothing shows that it is a copy.
Host* clone(World& world, Host& original) {
  if (world.hosts.size() == most_hosts || !original.machine.running() ||
      !original.machine.disk.both_copies_valid())
    return nullptr;
  Host& copy = world.add_host();
  world.note(copy, "is a clone of host ", original.index);
  world.configure(copy, original.settings);
  copy.copy = Host::Copy::clone;
  copy.ever_copied = true;
  copy.machine.disk.clone(original.machine.disk);
  copy.machine.disk.machine = original.machine.disk.machine;
  switch (world.dice.below(world.scenario.fleet ? 3 : 2)) {
    case 0: copy.machine.disk.machine.system = copy.machine.host_name; break;
    case 1: copy.machine.disk.restore(original.machine.disk.contents()); break;
    default: copy.copy = original.copy;
  }
  world.start(copy);
  return &copy;
}

void lock_a_row(World& world) {
  FakeStore& store = world.store;
  if (store.counters.empty()) return;
  const auto place = static_cast<std::ptrdiff_t>(world.dice.below(store.counters.size()));
  const std::string key = *store.locked.insert(std::next(store.counters.begin(), place)->first).first;
  world.after(world.dice.between(1ms, 6s), [&store, key] { store.locked.erase(key); });
}

// The standby comes back, or takes over.
void cut_off_standby(World& world) {
  world.note(world.hosts[0], "the store's standby is cut off");
  world.store.cut_off_standby();
  world.after(world.dice.between(10ms, world.dice.pick<Millis>({500ms, 6s})), [&world] {
    const bool takes_over = !world.dice.one_in(3);
    world.note(world.hosts[0], takes_over ? "the store fails over" : "the store's standby catches up");
    takes_over ? world.store.fail_over() : world.store.catch_up();
  });
}

void inject_store_fault(World& world) {
  Dice& dice = world.dice;
  switch (dice.below(7)) {
    case 0: world.store_flaky_until = world.time + dice.between(100ms, 5s); break;
    case 1: world.store_down_until = world.time + dice.between(100ms, 6s); break;
    case 2: world.store_slow_until = world.time + dice.between(100ms, 6s); break;
    case 3: lock_a_row(world); break;
    case 4:
    case 5: cut_off_standby(world); break;
    default: world.note(world.hosts[0], "the store restarts"); world.store.restart();
  }
}

Host* act_as_admin(World& world, Host& host) {
  switch (world.dice.below(8)) {
    case 0:
      world.scenario.lossy ? follow_status(world, host) : accept_wrong_clock_and_rewind(world, host);
      break;
    case 1: replace_lost_state(world, host); break;
    case 2:
    case 3:
    case 4: back_up_or_restore(world, host); break;
    case 5: return clone(world, host);
    default: follow_status(world, host);
  }
  return nullptr;
}

}  // namespace

Host* inject_fault(World& world) {
  Dice& dice = world.dice;
  Host& host = world.hosts[dice.below(world.hosts.size())];
  if (dice.one_in(4)) reload_soon(world, host);
  // Until a host has joined, none can be a witness.
  if (world.scenario.has_only_store_faults && world.joined_at.empty()) return nullptr;
  if (world.scenario.lossy && dice.one_in(3)) return lose_store_data(world), nullptr;
  if (world.scenario.has_only_store_faults)
    return dice.one_in(4) ? add_pod(world) : (inject_store_fault(world), nullptr);
  if (world.scenario.fleet && dice.one_in(4)) return change_fleet(world, host);
  if (world.scenario.fleet && dice.one_in(4)) follow_status(world, host);
  const std::size_t kinds = world.scenario.has_only_mild_faults ? 5 : 12;
  switch (dice.below(world.scenario.fleet ? 15 : kinds)) {
    case 0:
    case 1: step_clock(world, host); break;
    case 2:
    case 3: restart(world, host); break;
    case 4: dice.one_in(3) ? restart_loop(world, host) : raise_something(world, host); break;
    case 5:
    case 6:
    case 7: inject_disk_fault(world, host); break;
    case 8:
      world.note(host, "is suspended");
      host.suspended_until = world.time + dice.between(10ms, 8s);
      break;
    case 9: dice.one_in(2) ? hang_up(world, host) : pause_something(world, host); break;
    case 10:
    case 11: return act_as_admin(world, host);
    default: inject_store_fault(world);
  }
  return nullptr;
}

void repair(World& world) {
  world.faults_on = false;
  for (Host& host : world.hosts) {
    host.clock_error = 0ms;
    host.machine.disk.calls_until_crash.reset();
    if (host.machine.running() && host.machine.report().clock != host.machine.report().now)
      world.ask(host, core::AcceptClock{});
    follow_status(world, host);
  }
}

}  // namespace idmint::sim
