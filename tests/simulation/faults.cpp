#include "tests/simulation/faults.hpp"

#include "protocol/base/text.hpp"
#include "tests/support/cat.hpp"

namespace idmint::sim {
namespace {

void step_clock(World& world, Host& host) {
  Dice& dice = world.dice;
  const Millis small = dice.between(-20ms, 20ms);
  const Millis large = dice.between(-15s, 15s);
  host.clock_error = dice.pick<Millis>({0ms, small, large, large, -5min, 24h * 730});
  world.note(host, cat("its clock is now off by ", host.clock_error.count(), " ms"));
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

void harm_disk(World& world, Host& host) {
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

// Moves a counter up, and checks that it stays there.
void raise(World& world, Host& host) {
  const std::uint64_t above = world.dice.below(3000);
  world.ask(host, core::Raise{"seq", above}, [&world, &host, above](const std::optional<core::Reply>& reply) {
    if (!reply || !std::holds_alternative<core::Confirmation>(*reply)) return;
    world.after(world.dice.between(0ms, 2s), [&world, &host, above] {
      world.ask(host, core::Next{"seq"}, [above](const std::optional<core::Reply>& next) {
        const auto* grant = next ? std::get_if<Grant>(&*next) : nullptr;
        if (grant != nullptr && grant->run.first <= above)
          throw Violation(cat("a raise above ", above, " was forgotten"));
      });
    });
  });
}

Host* clone(World& world, Host& original) {
  if (world.hosts.size() == most_hosts || !original.machine.disk.both_copies_valid()) return nullptr;
  Host& copy = world.add_host();
  world.note(copy, cat("is a clone of host ", original.index));
  copy.own = original.own;
  copy.machine.configure(world.scenario.yaml(copy.index, copy.own));
  for (std::size_t file = 0; file < 2; ++file) copy.machine.disk.set(file, original.machine.disk.read(file));
  world.start(copy);
  return &copy;
}

}  // namespace

Host* inject_fault(World& world) {
  Dice& dice = world.dice;
  Host& host = world.hosts[dice.below(world.hosts.size())];
  const std::size_t kinds = world.scenario.gentle ? 5 : 9;
  switch (dice.below(world.scenario.fleet ? 12 : kinds)) {
    case 0:
    case 1: step_clock(world, host); break;
    case 2:
    case 3: restart(world, host); break;
    case 4: dice.one_in(3) ? restart_loop(world, host) : raise(world, host); break;
    case 5:
    case 6:
    case 7: harm_disk(world, host); break;
    case 8:
      world.note(host, "is paused");
      host.paused_until = world.time + dice.between(10ms, 8s);
      break;
    case 9: world.store_flaky_until = world.time + dice.between(100ms, 5s); break;
    case 10: world.store_down_until = world.time + dice.between(100ms, 6s); break;
    default: return clone(world, host);
  }
  return nullptr;
}

void repair(World& world) {
  world.faults_on = false;
  for (Host& host : world.hosts) {
    host.clock_error = 0ms;
    host.machine.disk.calls_until_crash.reset();
    world.ask(host, core::AcceptClock{}, [](const std::optional<core::Reply>& /*reply*/) {});
  }
}

}  // namespace idmint::sim
