// Claiming and renewing a node number, against a store in memory.
#include "tests/unit/claims.hpp"

namespace idmint::claims {
namespace {

TEST_CASE("a fifth host finds a pool of four full, says so, and takes a number when one is freed") {
  std::deque<TestHost> hosts;
  const auto store = TestHost::open_store();
  for (std::uint64_t node = 0; node < 4; ++node)
    CHECK(node_of(hosts.emplace_back(pool(3), noon, store).id()) == node);
  TestHost fifth{pool(3), noon, store};
  CHECK(fifth.refusal().code == Code::no_node);
  CHECK_THAT(fifth.refusal().message, says("no node number is free"));
  hosts[2].stop();
  fifth.pass(1s);
  CHECK(node_of(fifth.id()) == 2);
}

TEST_CASE("a host whose clock falls behind issues nothing in the last owner's time") {
  TestHost first{pool(0)};
  first.pass(10s);
  const auto last = first.id();
  first.stop();
  TestHost second{pool(0), noon + 5s, first.store};
  CHECK(second.refusal().code == Code::no_node);
  second.pass(6s);
  second.step_clock(-5s);
  CHECK(second.id() > last);
}

TEST_CASE("free numbers are counted unasked, and more rarely in a pool with more records") {
  TestHost host{pool(999)};
  CHECK(host.status().nodes_free == 999U);
  for (std::uint64_t node = 900; node < 1100; ++node) host.store->nodes[node] = {node, noon + 60s};
  host.pass(11s);
  CHECK(host.status().nodes_free == 899U);
  host.pass(90s);  // Those claims have ended, but 201 records are read only every 100 s.
  CHECK(host.status().nodes_free == 899U);
  host.pass(20s);
  CHECK(host.status().nodes_free == 999U);
}

TEST_CASE("a new claim is short, and renewals grow it to the window") {
  TestHost host{pool(3)};
  CHECK(host.store->nodes.at(0).until == noon + 30s);
  host.pass(5min);
  CHECK(host.store->nodes.at(0).until >= host.now.wall + 9min);
  CHECK(host.store->nodes.at(0).until <= host.now.wall + 10min);
}

TEST_CASE("with the store down, snowflakes flow until the claim ends, and again when it is back") {
  TestHost host{pool(3)};
  host.store_down = true;
  host.pass(30s - 1ms);
  host.id();
  CHECK(host.problems().empty());
  CHECK(host.warnings() == Codes{"store_down"});
  host.pass(1ms);
  CHECK(host.refusal().code == Code::unavailable);
  CHECK(host.problems() == Codes{"no_node"});
  host.store_down = false;
  host.pass(1s);
  CHECK(node_of(host.id()) == 0);
}

TEST_CASE("a host that lost its renewal keeps its interval, and changes number between ticks") {
  TestHost host{pool(3)};
  take_over_by_fast_clock(host.store->nodes.at(0));
  host.pass(30s - 1ms);
  CHECK(node_of(host.id()) == 0);
  host.take("snowflake", 4096);
  CHECK(node_of(host.id()) != 0);
}

TEST_CASE("a renewal that arrives late leaves another host's claim alone, though it ends as ours did") {
  TestHost host{pool(0)};
  host.hang_at<core::Swap>();
  host.pass(4s);
  const core::Exchange late = host.in_flight();
  core::NodeRecord& record = host.store->nodes.at(0);
  REQUIRE(std::get<core::Swap>(late.job).expected == record.until);
  const std::string theirs = record.token = core::ClaimToken{1, noon + 4s}.text();
  host.store->apply(late);
  CHECK(record.token == theirs);
}

TEST_CASE("a retired number can be claimed once its time has passed, and only for later ticks") {
  TestHost host{GENERATE(pool(0, slow_store_line), std::string{"node: 0"})};
  host.step_clock(10min);
  const std::uint64_t future = host.id();
  host.stop();
  host.step_clock(-10min);
  host.configure(pool(0, slow_store_line));
  host.rewind();
  host.start();
  CHECK(host.refusal().code == Code::no_node);
  host.pass(11min);
  host.step_clock(-11min);
  CHECK(host.id() > future);
}

TEST_CASE("a clone of a running daemon's memory is not taken for its own earlier run") {
  TestHost host{pool(3)};
  host.pass(4s);
  host.store->nodes.at(0).until += 1s;
  host.pass(10s);
  CHECK(host.problems() == Codes{"duplicates_possible"});
  CHECK(node_of(host.id()) != 0);
}

TEST_CASE("a host that is killed between a swap and its save keeps its number") {
  TestHost host{pool(0)};
  if (GENERATE(false, true)) {  // a first claim, or else a renewal
    host.stop();
    host.Machine::start();
  }
  host.disk_frozen = true;
  host.settle();
  host.pass(4s);
  host.kill();
  host.disk_frozen = false;
  host.start();
  for (int second = 0; second < 100; ++second, host.pass(1s)) REQUIRE(node_of(host.id()) == 0);
  CHECK(host.problems().empty());
}

TEST_CASE("a step that is soon undone does not lengthen the claim") {
  TestHost host{pool(3)};
  host.step_clock(std::chrono::days{6});
  host.pass(10s);
  CHECK(host.store->nodes.at(0).until < noon + 10min);
  host.pass(2min);
  CHECK(host.store->nodes.at(0).until > host.now.wall);
}

TEST_CASE("a tick keeps the node that it opened with") {
  TestHost host{
      cat(store_line,
          "node: {store: s, from: 1, to: 2}\ngenerators: {snowflake: {type: snowflake, tick: 1s, epoch: 0}}"),
      noon + 500ms};
  host.store->nodes[2] = {2, noon};
  take_over_by_fast_clock(host.store->nodes.at(1));
  host.pass(29'500ms);
  Ids ids;
  for (int i = 0; i < 20; ++i, host.pass(100ms)) ids.push_back(host.id());
  CHECK(increasing(ids));
  CHECK(node_of(ids[9]) == 1);  // the claim ended in the middle of this tick
  CHECK(node_of(ids[10]) == 2);
}

TEST_CASE("with ephemeral state, IDs rise through restarts, whatever the tick") {
  const std::string yaml =
      cat(store_line, "state: ephemeral\nnode: {store: s, to: 7}\ngenerators: {ids: {type: snowflake, ",
          "layout: 'time:41,node:3,sequence:2', epoch: 0, tick: ", GENERATE("1ms", "1s"), "}}");
  UnixMs wall = noon;
  Ids ids;
  for (const std::size_t count : Ids{1, 1, 1, 1200, 1, 1}) {
    TestHost host{yaml, wall};
    for (std::size_t taken = 0; taken < count; ++taken) ids.push_back(host.id("ids"));
    wall = host.now.wall;
  }
  CHECK(increasing(ids));
}

TEST_CASE("a saved claim is resumed only by the instance that saved it") {
  TestHost host{pool(3)};
  host.store_down = true;
  host.crash_and_start();
  CHECK(node_of(host.id()) == 0);

  TestHost clone{"", host};
  copy_state(host, clone);
  clone.configure(pool(3));
  clone.start();
  CHECK(node_of(clone.id()) == 1);

  host.lose_power();
  host.start();
  CHECK(host.refusal().code == Code::unavailable);
}

}  // namespace
}  // namespace idmint::claims
