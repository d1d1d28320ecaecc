#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>
#include <iostream>
#include <memory>
#include <span>
#include <thread>

#include "protocol/base/text.hpp"
#include "tests/simulation/app.hpp"
#include "tests/simulation/faults.hpp"
#include "tests/simulation/malicious_borrower.hpp"
#include "tests/support/cat.hpp"

namespace idmint::sim {
namespace {

constexpr const char* usage = R"(usage: simulate [--from SEED] [--runs COUNT] [--for DURATION]
       simulate --seed SEED

Runs small fleets through random faults, one seed a run, and checks every promise. It uses every core.
It starts at seed 1, and ends after 1,000 runs unless --runs or --for says otherwise.
--seed replays one run, and prints each event.
)";

// Every generator on every host must give an ID again once the faults have stopped.
void expect_recovery(World& world) {
  const auto unserved = std::make_shared<std::map<std::pair<std::size_t, std::string>, std::string>>();
  for (const Host& host : world.hosts) {
    if (host.copy == Host::Copy::clone && !world.scenario.fleet) continue;  // It must go on refusing.
    for (const std::string& name : world.scenario.names) (*unserved)[{host.index, name}] = "no answer";
  }
  // A claim that was made by a fast clock, and renewed to its full window, can take this long to pass.
  for (const Millis deadline = world.time + 3min; !unserved->empty(); world.run_for(1s)) {
    const auto& [first, reason] = *unserved->begin();
    if (world.time > deadline)
      throw Violation(cat("no recovery: ", first.second, " on host ", first.first, ": ", reason));
    repair(world);
    for (const auto& [wanted, ignored] : *unserved) {
      world.ask(world.hosts[wanted.first], core::Next{wanted.second},
                [unserved, key = wanted](const std::optional<core::Reply>& reply) {
                  if (!reply || !unserved->contains(key)) return;
                  const auto* refusal = std::get_if<Refusal>(&*reply);
                  if (refusal != nullptr && refusal->code != Code::unknown_name &&
                      !refusal->message.starts_with("the settings of \"own\" differ")) {
                    unserved->at(key) = refusal->message;
                  } else {
                    unserved->erase(key);
                  }
                });
    }
  }
}

struct Totals {
  std::atomic<std::uint64_t> runs = 0;
  std::atomic<std::uint64_t> ids = 0;
  std::atomic<std::uint64_t> lent_ids = 0;
  std::atomic<std::uint64_t> placed_ids = 0;
  std::atomic<std::uint64_t> places_lost_in_a_take = 0;
  std::atomic<std::uint64_t> overwrites = 0;
  std::atomic<std::uint64_t> losses = 0;
  std::atomic<std::uint64_t> recoveries = 0;
  std::atomic<std::uint64_t> allowed_duplicates = 0;  // runs
  std::atomic<std::uint64_t> reloads = 0;
};

// For a run that ends in one of the daemon's own assertions.
thread_local std::array<char, 80> replay_line;

void print_replay_line(int /*signal*/) {
  static_cast<void>(!::write(STDOUT_FILENO, replay_line.data(), std::strlen(replay_line.data())));
}

void run(std::uint64_t seed, bool verbose, Totals& totals) {
  replay_line = {};
  cat("Replay it: ./dev simulate --seed ", seed, '\n').copy(replay_line.data(), replay_line.size() - 1);
  World world{seed, verbose};
  std::deque<App> apps;
  std::deque<MaliciousBorrower> malicious_borrowers;
  const auto add_apps = [&](Host& host) {
    for (std::size_t count = 1 + world.dice.below(3); count > 0; --count) {
      apps.emplace_back(world, host, world.scenario.any_name(world.dice));
    }
    if (!world.scenario.has_only_mild_faults && world.dice.one_in(4))
      malicious_borrowers.emplace_back(world, host, world.scenario.any_name(world.dice));
  };
  while (world.hosts.size() < world.scenario.hosts) {
    Host& host = world.add_host();
    host.drift_per_mille = world.dice.pick({0, 0, -1, 1});
    host.machine.init();
    world.start(host);
    add_apps(host);
  }
  if (world.scenario.fleet && !world.scenario.upgraded)
    world.ask(world.hosts[0], core::StoreInit{"shared"}, {}, 1min);
  const bool is_long = world.scenario.is_about_places;
  const Millis calm = is_long ? 30s : world.dice.pick<Millis>({400ms, 2s});
  while (world.time < (is_long ? 60s : 20s)) {
    world.run_for(world.dice.between(0ms, calm));
    if (Host* added = inject_fault(world)) add_apps(*added);
  }
  expect_recovery(world);
  world.checker.check_node_history(world.store);
  ++totals.runs;
  totals.ids += world.checker.ids;
  totals.lent_ids += world.checker.lent_ids;
  totals.placed_ids += world.checker.placed_ids;
  totals.places_lost_in_a_take += world.checker.places_lost_in_a_take;
  totals.overwrites += world.checker.overwrites;
  totals.reloads += world.checker.reloads;
  totals.losses += world.checker.losses;
  totals.recoveries += world.checker.recoveries;
  totals.allowed_duplicates += world.checker.allowed_duplicates > 0 ? 1 : 0;
}

int simulate(std::span<char*> arguments) {
  std::map<std::string, std::string> flags;
  for (std::size_t i = 0; i + 1 < arguments.size(); i += 2) flags[arguments[i]] = arguments[i + 1];
  const auto known =
      flags.count("--from") + flags.count("--runs") + flags.count("--for") + flags.count("--seed");
  if (known * 2 != arguments.size()) {
    std::cerr << usage;
    return 64;
  }
  const auto number = [&flags](const char* flag, std::uint64_t otherwise) {
    return flags.contains(flag) ? parse_number(flags[flag], 1, INT64_MAX) : otherwise;
  };
  const bool replay = flags.contains("--seed");
  const std::uint64_t first = number("--seed", number("--from", 1));
  const std::uint64_t most = replay ? 1 : number("--runs", flags.contains("--for") ? INT64_MAX : 1000);
  const auto deadline =
      std::chrono::steady_clock::now() + parse_duration(flags.contains("--for") ? flags["--for"] : "3650d");

  std::signal(SIGABRT, print_replay_line);
  std::cout << std::unitbuf;
  Totals totals;
  std::atomic<std::uint64_t> begun = 0;
  std::atomic<bool> failed = false;
  const auto work = [&] {
    for (std::uint64_t index = 0;
         !failed && std::chrono::steady_clock::now() < deadline && (index = begun++) < most;) {
      try {
        run(first + index, replay, totals);
      } catch (const std::exception& violation) {
        if (!failed.exchange(true))
          std::cout << "seed " << first + index << ": " << violation.what() << '\n' << replay_line.data();
      }
    }
  };
  {
    std::vector<std::jthread> threads(std::max(std::thread::hardware_concurrency(), 1U));
    for (std::jthread& thread : threads) thread = std::jthread{work};
  }
  if (failed) return 1;
  std::cout << totals.runs << " runs from seed " << first << ", " << totals.ids << " IDs (" << totals.lent_ids
            << " lent, " << totals.placed_ids << " of them from places), " << totals.places_lost_in_a_take
            << " places lost in a take, " << totals.overwrites << " overwritten cursors, " << totals.reloads
            << " reloads, " << totals.losses << " losses of a store's data and " << totals.recoveries
            << " recoveries checked, no violation; " << totals.allowed_duplicates
            << " runs had a duplicate that the guarantees leave out\n";
  return 0;
}

}  // namespace
}  // namespace idmint::sim

int main(int argc, char** argv) try {
  return idmint::sim::simulate({argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 64;
}
