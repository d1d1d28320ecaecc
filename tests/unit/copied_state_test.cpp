// State that is found somewhere else than where it was saved.
#include "tests/support/cat.hpp"
#include "tests/unit/test_host.hpp"

namespace idmint {
namespace {

void adopt(TestHost& host, bool restored) {
  REQUIRE(std::holds_alternative<core::Confirmation>(host.ask(core::Adopt{restored})));
}

TEST_CASE("a copy refuses what depends on the state, through restarts, until it is adopted") {
  TestHost host;
  host.disk.machine = {"one", "board"};
  host.lose_power();
  host.init();
  host.start();
  host.id("sequence");
  host.stop();
  switch (GENERATE(0, 1, 2)) {
    case 0: host.disk.machine.system = "two"; break;
    case 1: host.disk.machine.hardware = "other board"; break;
    default: host.disk.restore(host.disk.contents());
  }
  host.start();
  host.restart();
  CHECK(host.problems() == Codes{"state_copied"});
  for (const char* name : {"snowflake", "sequence", "daily"})
    CHECK_THAT(host.refusal(name).message, says("idmint adopt"));
  host.id("uuid7");

  adopt(host, false);
  host.crash_and_start();
  CHECK(host.problems().empty());
  CHECK(host.id("sequence") == 2);
}

TEST_CASE("what is unknown about the machine for one run is neither a difference nor forgotten") {
  TestHost host;
  for (const disk::MachineId& machine : {disk::MachineId{"machine", "board"}, {"machine", ""}, {"", ""}}) {
    host.stop();
    host.disk.machine = machine;
    host.start();
    CHECK(host.problems().empty());
  }
  host.stop();
  host.disk.machine = GENERATE(disk::MachineId{"machine", "other board"}, disk::MachineId{"other", ""});
  host.start();
  CHECK(host.problems() == Codes{"state_copied"});
}

TEST_CASE("a restored copy is seen beside a damaged one that is still in its place") {
  TestHost host;
  const auto backup = host.disk.contents();
  host.id("sequence");
  host.stop();
  host.disk.set(0, std::nullopt);
  host.disk.set(0, backup[0]);
  host.disk.set(1, "");
  host.start();
  CHECK(host.problems() == Codes{"state_copied"});
}

TEST_CASE("after adopt --restored, time goes on past the earlier daemon's, and local counters wait") {
  TestHost host;
  host.id("sequence");
  const auto backup = host.disk.contents();
  host.stop();
  host.pass(GENERATE(as<Millis>{}, 1s, std::chrono::days{400}));
  host.start();
  host.ask(core::AcceptClock{});
  host.crash_and_start();  // Its IDs now lead the clock.
  const Ids before{host.id("snowflake"), host.id("daily")};
  host.kill();

  host.disk.restore(backup);
  host.start();
  if (std::ranges::count(host.problems(), "clock_jump") > 0) {
    CHECK_THAT(std::get<Refusal>(host.ask(core::Adopt{true})).message, says("accept-clock"));
    host.ask(core::AcceptClock{});
  }
  adopt(host, true);
  if (GENERATE(false, true)) host.restart();
  CHECK(host.id("snowflake") > before[0]);
  for (const char* name : {"sequence", "sequence:key", "daily"})
    CHECK_THAT(host.refusal(name).message, says("idmint raise"));
  host.raise("sequence", 500);
  host.raise("daily", 0);
  CHECK(host.id("sequence:key") == 501);
  CHECK(host.id("daily") > before[1]);
  CHECK(host.problems().empty());

  adopt(host, true);
  CHECK(host.refusal("sequence").code == Code::unavailable);
}

TEST_CASE("a restored counter can't get past its raise by moving to a store") {
  TestHost host;
  host.id("sequence");
  host.stop();
  host.disk.restore(host.disk.contents());
  if (GENERATE(false, true)) {
    host.start();
    adopt(host, true);
    host.stop();
  }
  host.configure(cat(store_line, "generators: {sequence: {type: sequence, store: s, start_after: 3}}"));
  CHECK_THROWS_WITH(host.start(), says("can't move to a store yet"));
}

TEST_CASE("adopt --restored is refused while the clock is plainly wrong") {
  TestHost host;
  host.now.wall = UnixMs{10s};
  CHECK_THAT(std::get<Refusal>(host.ask(core::Adopt{true})).message, says("NTP"));
}

TEST_CASE("a restored copy does not resume a claim that has been given back since") {
  TestHost host{cat(store_line, "node: {store: s}\ngenerators: {snowflake: {type: snowflake}}")};
  const auto backup = host.disk.contents();
  host.stop();
  host.disk.restore(backup);
  host.store_down = true;
  host.start();
  CHECK(host.refusal().code == Code::unavailable);
  host.store_down = false;
  host.pass(1s);
  CHECK(host.problems().empty());
  CHECK(host.warnings() == Codes{"state_copied"});
}

}  // namespace
}  // namespace idmint
