#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tests/simulation/fake_store.hpp"
#include "tests/simulation/machine.hpp"
#include "tests/unit/catch.hpp"

namespace idmint {

inline constexpr UnixMs noon{1'772'366'400'000ms};  // 2026-03-01T12:00:00Z

// The line of a config that names the test's store `s`. Its address is never contacted.
inline constexpr const char* store_line =
    "stores: {s: {type: etcd, endpoints: 'http://store.invalid', heartbeat: 100ms}}\n";

// The same for a test that simulates hours, in which ten check-ins a second would take too long.
inline constexpr const char* slow_store_line =
    "stores: {s: {type: etcd, endpoints: 'http://store.invalid', heartbeat: 10s}}\n";

// A simulated host for unit tests, with the real engine. Its disk and store answer at once unless they are
// held, and time passes only when the test says so, or while a request waits. It passes for all hosts that
// exist, so those that share a store check in and sign its roll calls, unless they are stopped or cut off.
class TestHost : public sim::Machine {
 public:
  using Store = std::shared_ptr<sim::FakeStore>;

  // A store whose fleet has had its first roll call, and has no hosts. The first to join can claim at once.
  static Store open_store();

  // These make the state, and start. The second takes its store and the time from another host.
  explicit TestHost(const std::string& yaml = "node: 39", UnixMs wall = noon, Store shared = open_store());
  TestHost(const std::string& yaml, const TestHost& peer) : TestHost(yaml, peer.now.wall, peer.store) {}
  TestHost(TestHost&&) = delete;
  ~TestHost();

  void start();
  void stop();
  void restart();
  void crash_and_start();

  void pass(Millis span);
  void await_join() {
    pass(config.stores.at(0).heartbeat * 5 / 4);
  }  // until it may take a sequence's segment
  void step_clock(Millis by) { now.wall += by; }

  // Carries out what the engine has asked for, as far as the disk and the store allow.
  void settle();

  // The store will hang at the next job of that type.
  template <typename Job>
  void hang_at() {
    hangs_at = [](const core::Exchange& exchange) { return std::holds_alternative<Job>(exchange.job); };
  }

  // For a hung store: the exchange in flight, and the ways to end it.
  [[nodiscard]] const core::Exchange& in_flight() const { return effects.jobs.at(0).exchange; }
  void end_exchange(core::Exchanged exchanged);
  void answer() { end_exchange(store->apply(in_flight())); }
  void time_out() { end_exchange({core::StoreError::no_answer("timed out")}); }

  core::Ticket send(core::Request request, Millis timeout = default_timeout,
                    std::shared_ptr<const core::Asker> asker = nullptr);
  core::Reply ask(core::Request request);
  core::Confirmation confirmed(core::Request request);
  std::string refused(core::Request request);
  Run take(const std::string& name, std::uint32_t count);
  std::uint64_t id(const std::string& name = "snowflake") { return take(name, 1).first; }
  std::vector<std::uint64_t> ids(const std::string& name, std::size_t count);
  Refusal refusal(const std::string& name = "snowflake");
  void raise(const std::string& name, std::uint64_t above) { confirmed(core::Raise{name, above}); }

  // Takes an ID, and gives how far its time is ahead of the clock.
  Millis lead(const std::string& name = "snowflake");
  [[nodiscard]] const Layout& layout(std::string_view name = "snowflake") const;

  core::Report status();
  std::vector<std::string> problems();
  std::vector<std::string> warnings();
  [[nodiscard]] std::size_t times_logged(const std::string& words) const;

  Store store;
  bool disk_frozen = false;
  bool store_hung = false;
  std::function<bool(const core::Exchange&)> hangs_at;  // It sets store_hung, once.
  bool store_down = false;
  bool wall_frozen = false;

  std::map<core::Ticket, core::Reply> replies;
  Millis waited{0};  // by all requests so far
  std::size_t saves = 0;
  std::size_t wakes = 0;

 private:
  void move_clocks_to(core::BootMs boot);

  core::Ticket last_ticket_ = 0;
};

using Codes = std::vector<std::string>;
using Ids = std::vector<std::uint64_t>;

bool increasing(const Ids& ids);

}  // namespace idmint
