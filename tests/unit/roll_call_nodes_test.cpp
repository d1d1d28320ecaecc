// What a roll call does for node claims (worker ID leases).
#include <array>
#include <utility>

#include "tests/unit/fleets.hpp"

namespace idmint::fleets {
namespace {

struct PoolOnly : TwoHosts {
  explicit PoolOnly(int to = 1023) : TwoHosts(config_of({snowflake}, pool(to))) {}
};

TEST_CASE_METHOD(PoolOnly, "a claim that a failover lost is put back before a new host claims",
                 "[roll call]") {
  const sim::StoreData backup = GENERATE(false, true) ? dump() : sim::StoreData{};
  TestHost c{yaml, a};
  REQUIRE(node_of(c) == 2);
  store.go_back_to(backup, GENERATE(Shows::identity, Shows::start));
  TestHost d{yaml, a};
  CHECK(node_of(d) > 2);
  CHECK(store.nodes.at(2).owner == "host3");
  pass(1min);
  CHECK(node_of(c) == 2);
  for (TestHost* host : {&a, &c, &d}) check_all_is_well(*host);
}

TEST_CASE("a missing host's number stays taken until its claim could have ended", "[roll call]") {
  PoolOnly fleet{1};
  const sim::StoreData backup = fleet.dump();
  fleet.pass(30s);
  fleet.b.store_down = true;
  const UnixMs until = fleet.b.report().claim_until.value();
  fleet.store.go_back_to(backup);
  TestHost c{fleet.yaml, fleet.a};
  fleet.pass(until - c.now.wall);
  CHECK(c.refusal().code == Code::no_node);
  fleet.pass(10s);
  CHECK(node_of(c) == node_of(fleet.a) + 1);
  check_all_is_well(fleet.a);
}

TEST_CASE_METHOD(PoolOnly, "while a host may hold a number that the store forgot, new claims are random",
                 "[roll call]") {
  const sim::StoreData backup = dump();
  TestHost c{yaml, a};
  pass(200ms);
  c.store_down = true;
  store.go_back_to(backup);
  TestHost d{yaml, a};
  CHECK(node_of(d) > 3);
  CHECK(node_of(c) == 2);
  check_all_is_well(d);

  pass(30s);
  TestHost e{yaml, a};
  CHECK(node_of(e) == 2);
}

TEST_CASE("a host whose call hangs as the store returns keeps its number", "[roll call]") {
  const Millis timeout = GENERATE(2s, 5s);
  std::string config = config_of({snowflake}, pool(2));
  config.insert(config.find("heartbeat"), cat("timeout: ", timeout.count(), "ms, "));
  TwoHosts fleet{config};
  const sim::StoreData backup = fleet.dump();
  TestHost late{fleet.yaml, fleet.a};
  const std::uint64_t node = node_of(late);
  fleet.pass(30s);
  while (late.report().claim_until.value() < late.now.wall + 15s) fleet.pass(1s);  // It outlasts the test.
  late.store_down = true;
  fleet.store.go_back_to(backup);
  TestHost fresh{fleet.yaml, fleet.a};
  fleet.pass(200ms);

  const std::array hosts{&fleet.a, &fleet.b, &fresh, &late};
  for (TestHost* host : hosts) host->store_down = true;
  fleet.pass(3s);  // Their backoff is then at its longest.
  for (TestHost* host : hosts) host->store_hung = std::exchange(host->store_down, false);
  fleet.pass(core::longest_quick_backoff);
  for (TestHost* host : hosts) {
    // The store returns just as the others try again.
    if (host == &late) fleet.pass(core::longest_quick_backoff + timeout - 10ms);
    host->store_hung = false;
    host->time_out();
  }
  fleet.pass(5s);
  CHECK(node_of(late) == node);
  CHECK(fresh.refusal().code == Code::no_node);
}

TEST_CASE("a host that comes back to find its number taken says so, and stops using it", "[roll call]") {
  PoolOnly fleet{2};
  const sim::StoreData backup = fleet.dump();
  TestHost c{fleet.yaml, fleet.a};
  c.store_down = true;
  fleet.store.go_back_to(backup);
  TestHost d{fleet.yaml, fleet.a};
  REQUIRE(node_of(d) == node_of(c));
  c.store_down = false;
  fleet.pass(3s);
  CHECK(c.problems() == Codes{"duplicates_possible", "no_node"});
  CHECK(c.refusal().code == Code::no_node);
}

}  // namespace
}  // namespace idmint::fleets
