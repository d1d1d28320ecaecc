// How a clean stop gives the rest of a claim back.
#include "tests/unit/claims.hpp"

namespace idmint::claims {
namespace {

TEST_CASE("a loss that shows when time is given back is not forgotten") {
  TestHost host{pool(3)};
  host.store->nodes.at(0) = {0, noon + 40s, "other", "", "12345"};
  host.restart();
  CHECK(host.problems() == Codes{"duplicates_possible"});
}

TEST_CASE(
    "a stop without the store keeps what the run has seen there, and otherwise takes the config's word") {
  TestHost host{pool(1)};
  TestHost other{pool(1), host};
  host.stop();
  host.configure(pool(0));
  const bool saw_records = GENERATE(false, true);
  host.store_down = !saw_records;
  host.start();
  host.store_down = true;
  host.stop();
  CHECK(host.stored_state().host.pool->to == (saw_records ? 1 : 0));
}

TEST_CASE("time that is on its way back to the store is not taken up again") {
  TestHost host{pool(0)};
  host.step(core::Stop{});
  host.answer();
  host.store_hung = true;
  host.settle();
  REQUIRE(std::holds_alternative<core::Swap>(host.in_flight().job));
  host.store_hung = false;
  host.crash_and_start();
  CHECK(host.refusal().code == Code::no_node);
}

TEST_CASE("a failover in the middle of a stop, which drops an unacknowledged renewal, raises no alarm") {
  TestHost host{pool(0)};
  host.hang_at<core::Swap>();
  host.pass(3s);
  host.store->cut_off_standby();
  host.store->apply(host.in_flight());
  host.crash_and_start();
  host.step(core::Stop{});
  host.store_hung = false;
  host.disk_frozen = true;  // This holds the stop between its read and its give-back.
  host.settle();
  host.store->fail_over();
  host.disk_frozen = false;
  host.settle();
  REQUIRE(host.effects.stopped);
  CHECK(host.stored_state().host.possible_duplicates.empty());
}

TEST_CASE("a clean stop erases the claim, then gives back the unused time, once") {
  TestHost host{pool(3)};
  host.pass(1s);
  host.id();
  host.disk_frozen = true;
  host.step(core::Stop{});
  host.settle();
  CHECK(host.store->nodes.at(0).until == noon + 30s);

  host.disk_frozen = false;
  host.store_hung = true;
  host.settle();
  const core::Claim saved = host.stored_state().host.pool.value().claim.value();
  CHECK(saved.until == saved.from);
  host.store->apply(host.in_flight());
  CHECK(host.store->nodes.at(0).until == noon + 1001ms);

  host.time_out();
  host.pass(1s);
  CHECK(host.effects.stopped);
  host.pass(10s);
  CHECK(host.effects.jobs.empty());
}

TEST_CASE("time is never given back below the start of one's own interval") {
  TestHost first{pool(0)};
  TestHost second{pool(0), first};
  first.pass(20s);
  first.id();
  first.stop();
  second.pass(2s);
  second.stop();
  CHECK(first.store->nodes.at(0).until == noon + 20'001ms);
}

TEST_CASE("a host keeps its number over a clean restart, and its claim when the store is out of reach") {
  TestHost other{pool(3)};
  TestHost host{pool(3), other};
  other.stop();
  for (int tick = 0; tick < 100; ++tick) host.take("snowflake", 4096);
  host.restart();
  CHECK(node_of(host.id()) == 1);
  host.store_down = true;
  host.pass(GENERATE(0s, 5s));  // before and after the daemon has noticed
  host.restart();
  CHECK(node_of(host.id()) == 1);
}

TEST_CASE("a stop that comes during a renewal frees the number, whatever became of the renewal") {
  enum class Renewal : std::uint8_t { lost, answered, unanswered, of_a_killed_run };
  const Renewal renewal =
      GENERATE(Renewal::lost, Renewal::answered, Renewal::unanswered, Renewal::of_a_killed_run);
  CAPTURE(renewal);
  TestHost host{pool(3)};
  host.hang_at<core::Swap>();
  host.pass(3s);
  core::Exchanged result{core::StoreError::no_answer("timed out")};
  if (renewal != Renewal::lost) {
    const core::Exchanged stored = host.store->apply(host.in_flight());
    if (renewal == Renewal::answered) result = stored;
  }
  if (renewal == Renewal::of_a_killed_run) {
    host.store_hung = false;
    host.hang_at<core::ListNodes>();
    host.crash_and_start();
  }
  host.step(core::Stop{});
  host.end_exchange(result);
  host.store_hung = false;
  host.pass(1s);
  host.settle();
  REQUIRE(host.effects.stopped);
  host.crash_and_start();
  CHECK(node_of(host.id()) == 0);
  CHECK(host.problems().empty());
}

TEST_CASE("a stop during a renewal gives back no time that another host has won") {
  TestHost host{pool(3)};
  host.hang_at<core::Swap>();
  host.pass(3s);
  take_over_by_fast_clock(host.store->nodes.at(0));
  host.step(core::Stop{});
  host.store_hung = false;
  host.settle();
  REQUIRE(host.effects.stopped);
  CHECK(host.store->nodes.at(0).until == noon + 30s + 1h);
}

TEST_CASE("a stop does not take a record that was rolled back for a renewal") {
  TestHost host{pool(3)};
  const core::NodeRecord first_claim = host.store->nodes.at(0);
  host.pass(4s);
  host.store->nodes.at(0) = first_claim;
  if (GENERATE(false, true)) host.crash_and_start();
  host.restart();
  CHECK(host.problems() == Codes{"duplicates_possible"});
}

TEST_CASE("a renewal that lands in the middle of a stop raises no alarm") {
  TestHost host{pool(3)};
  host.hang_at<core::Swap>();
  host.pass(3s);
  const core::Exchange renewal = host.in_flight();
  host.step(core::Stop{});
  host.time_out();
  host.store_hung = false;
  host.disk_frozen = true;  // This holds the stop between its read and its give-back.
  host.pass(1s);
  host.store->apply(renewal);
  host.disk_frozen = false;
  host.settle();
  REQUIRE(host.effects.stopped);
  REQUIRE(host.store->nodes.at(0).until > noon + 30s);
  host.crash_and_start();
  CHECK(host.problems().empty());
}

TEST_CASE("a stop does not wait long for a hung store, and keeps the claim") {
  TestHost host{pool(3)};
  host.store_hung = true;
  host.step(core::Stop{});
  host.settle();
  host.pass(3s);
  CHECK(host.effects.stopped);
  CHECK(host.stored_state().host.pool->claim->until == noon + 30s);
}

}  // namespace
}  // namespace idmint::claims
