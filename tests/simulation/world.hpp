#pragma once

#include <deque>
#include <functional>
#include <iostream>
#include <map>
#include <optional>

#include "tests/simulation/checker.hpp"
#include "tests/simulation/fake_store.hpp"
#include "tests/simulation/scenario.hpp"
#include "tests/support/cat.hpp"

namespace idmint::sim {

// Hosts, a store, and the delays between them, on one timeline. It carries out the engines' effects, as the
// driver does in the daemon.
class World {
 public:
  // A connection that lasts for many requests, as a borrower's does.
  struct Client {
    core::Ticket ticket = 0;
    std::shared_ptr<const core::Asker> asker;
  };

  World(std::uint64_t seed, bool verbose);

  void after(Millis delay, std::function<void()> action) { agenda_.emplace(time + delay, std::move(action)); }
  void run_for(Millis span);

  void note(const Host& host, const auto&... parts) const {
    if (verbose_) std::cout << time.count() << " ms, host " << host.index << ": " << cat(parts...) << '\n';
  }

  Host& add_host();
  void ask(Host& host, core::Request request, OnReply on_reply = {}, Millis timeout = default_timeout);
  Client new_client(std::string user);
  void ask(Host& host, const Client& client, core::Request request, OnReply on_reply,
           Millis timeout = default_timeout);
  void leave(Host& host, const Client& client);  // It has no request under way.
  void hang_up(Host& host);                      // for the client that has waited longest
  void stop(Host& host);
  void reload(Host& host);  // often with other settings

  // Ends the process, and has it started again a little later, as systemd would.
  void end(Host& host, bool power_cut);
  void start(Host& host);
  void configure(Host& host, const HostSettings& settings) const;
  void set_clocks(Host& host) const { host.machine.now = clocks_of(host); }
  [[nodiscard]] core::Now clocks_of(const Host& host) const;
  [[nodiscard]] UnixMs true_time() const { return scenario.starts_at + time; }

  Dice dice;
  const Scenario scenario;
  Checker checker;
  Millis time{0};
  std::deque<Host> hosts;
  FakeStore store;
  Millis store_flaky_until{0};
  Millis store_down_until{0};
  Millis store_slow_until{0};
  std::optional<StoreData> store_backup;
  std::vector<Millis> joined_at;  // when each join reached the store
  std::size_t unused_node = most_hosts;
  bool faults_on = true;

 private:
  void in_process(Host& host, Millis delay, std::function<void()> action);
  void carry_out(Host& host);
  void hand_over(Host& host);
  void answer(Host& host, const core::Answer& answer);
  core::Exchanged apply(const core::Exchange& exchange);
  void send_to_store(Host& host, const core::StoreJob& job);

  bool verbose_;
  std::multimap<Millis, std::function<void()>> agenda_;
  core::Ticket last_ticket_ = 0;
};

}  // namespace idmint::sim
