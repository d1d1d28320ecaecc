#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>

#include "tests/simulation/checker.hpp"
#include "tests/simulation/fake_store.hpp"
#include "tests/simulation/scenario.hpp"

namespace idmint::sim {

// Nothing means that the connection broke.
using OnReply = std::function<void(std::optional<core::Reply>)>;

struct Host {
  struct Pending {
    core::Request request;
    Millis asked_at;
    OnReply on_reply;
  };

  std::size_t index;
  Machine machine;
  std::string own;  // the settings of its generator "own", as of its last start

  Millis clock_error{0};
  std::int64_t drift_per_mille = 0;
  Millis paused_until{0};
  Millis disk_frozen_until{0};
  bool crash_cuts_power = false;
  bool stopping = false;

  std::uint64_t life = 0;  // what was scheduled for an earlier process is dropped
  Millis started_at{0};
  core::BootMs alarm = core::never;
  std::map<core::Ticket, Pending> pending;
};

// Hosts, a store, and the delays between them, on one timeline. It is the edge that the engine's effects go
// to.
class World {
 public:
  World(std::uint64_t seed, bool verbose);

  void after(Millis delay, std::function<void()> action) { agenda_.emplace(time + delay, std::move(action)); }
  void run_for(Millis span);
  void note(const Host& host, const std::string& text) const;

  Host& add_host();
  void ask(Host& host, core::Request request, OnReply on_reply);
  void stop(Host& host);

  // Ends the process, and has it started again a little later, as systemd would.
  void end(Host& host, bool power_cut);
  void start(Host& host);

  Dice dice;
  const Scenario scenario;
  Checker checker;
  Millis time{0};
  std::deque<Host> hosts;
  FakeStore store;
  Millis store_flaky_until{0};
  Millis store_down_until{0};
  bool faults_on = true;

 private:
  void in_process(Host& host, Millis delay, std::function<void()> action);
  void set_clocks(Host& host) const;
  void carry_out(Host& host);
  void answer(Host& host, const core::Answer& answer);
  void send_to_store(Host& host, const core::StoreJob& job);

  bool verbose_;
  std::multimap<Millis, std::function<void()>> agenda_;
  core::Ticket last_ticket_ = 0;
};

}  // namespace idmint::sim
