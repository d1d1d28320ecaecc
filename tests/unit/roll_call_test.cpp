// What a fleet does when its store restarts, fails over, or is restored.
#include "tests/unit/fleets.hpp"

namespace idmint::fleets {
namespace {

TEST_CASE_METHOD(TwoHosts, "a busy host waits while a quiet one puts back what a failover lost",
                 "[roll call]") {
  const sim::StoreData backup = dump();
  new_id(b);
  store.go_back_to(backup, GENERATE(Shows::identity, Shows::start));
  CHECK(new_id(a) == 102);
  CHECK(a.waited < 1s);
  new_id(b);
  check_all_is_well(a);
  check_all_is_well(b);
  CHECK(b.times_logged("is over") == 1);
}

TEST_CASE_METHOD(TwoHosts, "a lost receipt starts a roll call, though the server shows no change",
                 "[roll call]") {
  const sim::StoreData backup = dump();
  new_id(b, "seq:key");
  store.go_back_to(backup, Shows::nothing);
  pass(110ms);
  CHECK(record().call.awaits_signatures());
  new_id(a, "seq:key");
  // Nothing shows that no host took from the store in that period.
  CHECK(b.problems() == Codes{"duplicates_possible"});
  check_all_is_well(a);
}

TEST_CASE("a roll call gives nothing new for the grace, and what hosts hold flows", "[roll call]") {
  TwoHosts fleet{config_of({with_reserve, serial, daily, snowflake}, pool())};
  TestHost& a = fleet.a;
  GENERATE(false, true) ? fleet.store.restart() : fleet.fail_over_whole();
  CHECK(must_wait(a, "seq:key"));
  TestHost c{fleet.yaml, a};
  fleet.pass(290ms);
  CHECK(a.warnings() == Codes{"store_changed"});
  CHECK(a.problems().empty());
  CHECK(fleet_of(a).in_roll_call);
  for (const char* name : {"seq:key", "no:a", "day"}) CHECK(must_wait(a, name));
  for (const char* name : {"seq", "snowflake"}) CHECK(!must_wait(a, name));
  CHECK(fleet.store.nodes.size() == 2);

  fleet.pass(300ms);
  for (const char* name : {"seq:key", "no:a", "day"}) CHECK(!must_wait(a, name));
  CHECK(node_of(c) == 2);
  CHECK(fleet_of(a).roll_calls == 1);
  check_all_is_well(a);
}

TEST_CASE_METHOD(TwoHosts, "the grace begins again after an outage, in which no host could find a loss",
                 "[roll call]") {
  store.restart();
  CHECK(must_wait(a));
  a.store_down = b.store_down = true;
  pass(400ms);
  a.store_down = b.store_down = false;
  pass(100ms);
  CHECK(record().call.is_on);
  new_id(a);
}

TEST_CASE("a restart waits for no host, unless the server can lose writes", "[roll call]") {
  const bool is_lossless = GENERATE(false, true);
  const bool is_risky = GENERATE(false, true);
  const bool fails_over = GENERATE(false, true);
  CAPTURE(is_lossless, is_risky, fails_over);
  TwoHosts fleet{
      config_of({sequence}, cat("stores: {s: {type: etcd, endpoints: 'http://store.invalid', ",
                                "heartbeat: 100ms", is_lossless ? ", failover: lossless" : "", "}}\n"))};
  if (is_risky) fleet.store.risk = "it never syncs";
  fleet.pass(1s);
  fleet.b.kill();
  fails_over ? fleet.fail_over_whole() : fleet.store.restart();
  if (is_risky || (fails_over && !is_lossless)) return check_needs_admin(fleet.a, "host2");
  fleet.new_id(fleet.a);
  CHECK(fleet.a.waited >= 300ms);
}

TEST_CASE("`failover: lossless` does not hide a loss that a host can see", "[roll call]") {
  TwoHosts fleet{config_of({sequence},
                           "stores: {s: {type: etcd, endpoints: 'http://store.invalid', heartbeat: 100ms, "
                           "failover: lossless}}\n")};
  const sim::StoreData backup = fleet.dump();
  fleet.new_id(fleet.b);
  fleet.store.go_back_to(backup);
  fleet.new_id(fleet.a);
  check_all_is_well(fleet.b);
}

TEST_CASE_METHOD(TwoHosts, "a server whose position has fallen was restored, though no host saw that",
                 "[roll call]") {
  store.server.position = 50;
  a.restart();
  a.kill();
  b.kill();
  const bool has_fallen = GENERATE(false, true);
  store.server.position = has_fallen ? 49 : 50;
  TestHost c{yaml, a};
  if (has_fallen) return check_needs_admin(c, "restored from a snapshot");
  new_id(c);
  CHECK(fleet_of(c).roll_calls == 0);
}

TEST_CASE_METHOD(TwoHosts, "a host that finds a loss after the roll call reports it, and starts another",
                 "[roll call]") {
  const sim::StoreData backup = dump();
  a.store_down = b.store_down = true;
  TestHost c{yaml, a};
  CHECK(c.ids("seq", 10).back() == 110);
  c.store_down = true;
  store.go_back_to(backup, any_sign());
  a.store_down = b.store_down = false;
  pass(2s);
  REQUIRE(a.id("seq") == 101);  // No host that is in reach ever saw the third.
  const std::uint64_t calls = record().call.number;

  c.store_down = false;
  pass(3s);
  CHECK(c.problems() == Codes{"duplicates_possible"});
  CHECK(record().call.number > calls);
  CHECK(a.id("seq") == 111);
}

TEST_CASE_METHOD(HostsWithReserve,
                 "once a loss is found too late, no host goes on with a segment that repeats",
                 "[roll call]") {
  const sim::StoreData backup = dump();
  const std::uint64_t highest = b.ids("seq:key", 10).back();
  b.store_down = true;
  store.go_back_to(backup, Shows::nothing);
  REQUIRE(a.id("seq:key") < highest);
  b.store_down = false;
  pass(110ms);
  REQUIRE(b.problems() == Codes{"duplicates_possible"});
  pass(110ms);

  // Both were given the first segment, so neither may use the rest of it.
  for (TestHost* host : {&a, &b}) CHECK(host->id("seq:key") > 132);
}

TEST_CASE("a counter that fell unnoticed costs every host the reserve of that generator alone",
          "[roll call]") {
  TwoHosts fleet{config_of({with_reserve, "other: {type: sequence, store: s, start_after: 0}"})};
  const std::uint64_t other = fleet.a.id("other");
  fleet.b.ids("seq:key", 10);
  fleet.store.counters.erase("key");
  fleet.store.marks.erase("key");
  REQUIRE(fleet.a.id("seq:key") == 101);
  fleet.store.counters["key"] = fleet.store.marks["key"] = 120;
  fleet.b.ids("seq:key", 10);  // It asks for its next segment.
  fleet.pass(220ms);
  REQUIRE(fleet.b.problems().front() == "duplicates_possible");
  CHECK(must_wait(fleet.a, "seq:key"));
  CHECK(fleet.a.id("other") == other + 1);
}

TEST_CASE_METHOD(HostsWithReserve,
                 "a host that can't tell the others at once does so later, and widens the span",
                 "[roll call]") {
  const sim::StoreData backup = dump();
  b.ids("seq:key", 10);
  b.store_down = true;
  store.go_back_to(backup, Shows::nothing);
  REQUIRE(a.id("seq:key") == 101);
  b.store_down = false;
  b.hangs_at = [](const core::Exchange& exchange) { return !exchange.swaps.empty(); };
  pass(300ms);
  const UnixMs found_by = b.now.wall;
  b.store_hung = false;
  b.store_down = true;
  b.time_out();
  b.confirmed(core::Acknowledge{});
  pass(1min);
  if (GENERATE(false, true)) b.crash_and_start();
  const UnixMs back_at = b.now.wall;
  b.store_down = false;
  pass(10s);

  CHECK(a.id("seq:key") > 132);
  const core::HostRecord saved = b.stored_state().host;
  CHECK(saved.pending_voids.empty());
  REQUIRE(saved.possible_duplicates.size() == 1);
  CHECK(saved.possible_duplicates.begin()->second.from < found_by);
  CHECK(saved.possible_duplicates.begin()->second.until > back_at);
}

TEST_CASE_METHOD(HostsWithReserve, "a host that alone saw a lost raise drops a segment that repeats too",
                 "[roll call]") {
  TestHost c{yaml, a};
  pass(1s);
  const sim::StoreData backup = dump();
  b.id("seq:other");
  REQUIRE(c.id("seq:key") == 101);
  a.store_down = b.store_down = true;
  c.raise("seq:third", 5000);
  c.store_down = true;
  store.go_back_to(backup, Shows::nothing);
  a.store_down = false;
  pass(2s);
  REQUIRE(a.id("seq:key") == 101);
  b.store_down = false;
  pass(1500ms);
  c.store_down = false;
  pass(10s);
  CHECK(c.id("seq:key") > 132);
}

TEST_CASE_METHOD(TwoHosts, "a second loss at any time in a roll call gives no duplicate", "[roll call]") {
  const sim::StoreData backup = dump();
  new_id(a);
  new_id(b, "seq:key");
  store.go_back_to(backup);
  pass(GENERATE(0ms, 110ms, 200ms, 350ms, 1000ms));
  const sim::StoreData in_call = dump();
  pass(GENERATE(0ms, 150ms));
  store.go_back_to(GENERATE(false, true) ? backup : in_call, GENERATE(Shows::identity, Shows::start));
  new_id(b);
  new_id(a, "seq:key");
  check_all_is_well(a);
  check_all_is_well(b);
}

TEST_CASE_METHOD(TwoHosts, "a second loss does not forget a host that the first had lost", "[roll call]") {
  const sim::StoreData backup = dump();
  TestHost c{yaml, a};
  new_id(c);
  c.kill();
  store.go_back_to(backup);
  pass(GENERATE(as<Millis>{}, 50ms, 110ms, 1s, wait_for_missing));
  if (GENERATE(false, true)) {
    a.crash_and_start();
    b.crash_and_start();
  }
  store.go_back_to(backup, GENERATE(Shows::identity, Shows::start));
  pass(wait_for_missing);
  check_needs_admin(a, "host3");
}

TEST_CASE_METHOD(TwoHosts, "hosts that move to a copy of the store wait until the last has come",
                 "[roll call]") {
  const auto copy = std::make_shared<sim::FakeStore>();
  copy->go_back_to(dump());
  const TestHost::Store original = a.store;
  const auto move = [&](TestHost& host) {
    host.stop();
    host.store = copy;
    host.configure(config_of(
        {sequence}, "stores: {s: {type: etcd, endpoints: 'http://copy.invalid', heartbeat: 100ms}}\n"));
    host.start();
  };
  new_id(a);
  move(a);
  check_needs_admin(a, "host2");
  new_id(b);
  move(b);
  pass(1s);
  CHECK(new_id(a) == 103);
  new_id(b);
  check_all_is_well(a);
  check_all_is_well(b);
}

TEST_CASE_METHOD(HostsWithReserve, "5,000 keys are put back in a few exchanges, and new keys start as before",
                 "[roll call]") {
  const sim::StoreData backup = dump();
  b.store_hung = true;
  for (int key = 0; key < 5000; ++key) b.send(core::Next{cat("seq:", key)});
  b.store_hung = false;
  b.settle();
  const auto counters = store.counters;
  REQUIRE(counters.size() == 5001);
  store.go_back_to(backup);
  store.writes = 0;
  pass(1s);
  CHECK(store.counters == counters);
  CHECK(store.writes < 20);
  CHECK(new_id(a, "seq:new") == 101);
  check_all_is_well(b);
}

TEST_CASE_METHOD(TwoHosts, "of many keys, only those whose marks are behind are put back", "[roll call]") {
  b.store_hung = true;
  for (int key = 0; key < 2500; ++key) b.send(core::Next{cat("seq:", key)});
  b.store_hung = false;
  b.settle();
  const sim::StoreData backup = dump();
  for (const char* name : {"seq:7", "seq:2499", "seq:new"}) new_id(b, name);
  const auto counters = store.counters;
  store.go_back_to(backup);
  std::size_t adds = 0;
  b.hangs_at = [&adds](const core::Exchange& exchange) {
    if (const auto* many = std::get_if<core::AddMany>(&exchange.job)) adds += many->adds.size();
    return false;
  };
  pass(1s);
  CHECK(adds == 3);
  CHECK(store.counters == counters);
  check_all_is_well(b);
}

TEST_CASE("daily IDs need no admin after a wipe, and don't repeat within the second", "[roll call]") {
  TwoHosts fleet{config_of({daily})};
  const sim::StoreData backup = GENERATE(false, true) ? fleet.dump() : sim::StoreData{};
  for (int count = 0; count < 20; ++count) fleet.new_id(fleet.b, "day");
  if (GENERATE(false, true)) fleet.b.store_down = true;
  fleet.store.go_back_to(backup);
  for (int count = 0; count < 100; ++count) fleet.new_id(fleet.a, "day");
  fleet.pass(1s);
  check_all_is_well(fleet.a);
}

}  // namespace
}  // namespace idmint::fleets
