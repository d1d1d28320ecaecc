// What a fleet does when its store restarts, fails over, or is restored.
#include "tests/unit/fleets.hpp"

namespace idmint::fleets {
namespace {

Shows any_sign() { return GENERATE(Shows::identity, Shows::start, Shows::nothing); }
std::uint64_t node_of(Story& host) { return host.layout().node_of(host.id()); }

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
  Story& a = fleet.a;
  GENERATE(false, true) ? fleet.store.restart() : fleet.fail_over_whole();
  CHECK(must_wait(a, "seq:key"));
  Story c{fleet.yaml, a};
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
  Story c{yaml, a};
  if (has_fallen) return check_needs_admin(c, "restored from a snapshot");
  new_id(c);
  CHECK(fleet_of(c).roll_calls == 0);
}

TEST_CASE_METHOD(HostsWithAllTypes, "sequences and serials wait for every listed host, and the rest go on",
                 "[roll call]") {
  const sim::StoreData backup = dump();
  for (const char* name : {"seq", "no:a", "day", "snowflake"}) new_id(b, name);
  b.kill();
  store.go_back_to(backup);
  check_needs_admin(a, "not signed: \"host2\"");
  check_needs_admin(a, "host2", "no:a");
  CHECK(fleet_of(a).missing == Codes{"host2"});
  CHECK_THAT(a.refusal("seq").message, !says("host2") && !says(incident(a)));
  new_id(a, "day");
  new_id(a, "snowflake");

  // Neither time nor restarts end the wait.
  store.restart();
  pass(5min);
  a.restart();
  check_needs_admin(a, "host2");
  Story c{yaml, a};
  check_needs_admin(c, "host2");
  new_id(c, "snowflake");
}

TEST_CASE_METHOD(HostsWithReserve, "a reserve flows while the fleet waits for an admin", "[roll call]") {
  b.kill();
  fail_over_whole();
  pass(wait_for_missing);
  for (int count = 0; count < 32; ++count) new_id(a);
  check_needs_admin(a, "host2");
}

TEST_CASE_METHOD(TwoHosts, "a host that signs late still ends the wait", "[roll call]") {
  const sim::StoreData backup = dump();
  new_id(b);
  const bool is_killed = GENERATE(false, true);
  is_killed ? b.kill() : void(b.store_down = true);
  store.go_back_to(backup);
  pass(GENERATE(as<Millis>{}, wait_for_missing, 5min));
  check_needs_admin(a, "host2");

  is_killed ? b.start() : void(b.store_down = false);
  pass(3s);
  CHECK(new_id(a) == 102);
  new_id(b);
  check_all_is_well(a);
  check_all_is_well(b);
}

TEST_CASE_METHOD(TwoHosts, "a host that has rebooted, or a copy of its state, can't sign for it",
                 "[roll call]") {
  b.lose_power();
  b.start();
  fail_over_whole();
  check_needs_admin(b, "host2");
}

TEST_CASE_METHOD(TwoHosts, "a host that can't put a counter back does not sign", "[roll call]") {
  const sim::StoreData backup = dump();
  new_id(b, "seq:key");
  store.go_back_to(backup);
  (GENERATE(false, true) ? store.locked : store.refused).insert("key");
  pass(30s);
  check_needs_admin(a, "host2");
  store.locked = store.refused = {};
  pass(2s);
  CHECK(new_id(a, "seq:key") == 102);
}

TEST_CASE_METHOD(TwoHosts, "a host that has dropped a generator since the backup can't vouch for it",
                 "[roll call]") {
  const sim::StoreData backup = dump();
  new_id(b);
  b.kill();
  b.configure(config_of({daily}, cat(store_line, "retired: [seq]\n")));
  b.start();
  pass(1s);
  store.go_back_to(backup);
  check_needs_admin(a, "dropped or changed a generator");
}

TEST_CASE_METHOD(TwoHosts, "a host whose join was lost is waited for, as others saw it", "[roll call]") {
  const sim::StoreData backup = dump();
  Story c{yaml, a};
  new_id(c);
  GENERATE(false, true) ? c.stop() : c.kill();
  if (GENERATE(false, true)) {
    a.crash_and_start();
    b.crash_and_start();
  }
  store.go_back_to(backup, GENERATE(Shows::identity, Shows::start));
  check_needs_admin(a, "host3");
  c.start();
  pass(1s);
  CHECK(new_id(a) == 102);
  check_all_is_well(c);
}

TEST_CASE_METHOD(TwoHosts, "a fork with no signer from before it waits for an admin", "[roll call]") {
  a.stop();
  b.stop();
  const sim::StoreData backup = dump();
  {
    Story unseen{yaml, a};
    new_id(unseen);
  }
  store.go_back_to(backup);
  if (GENERATE(false, true)) {
    Story fresh{yaml, a};
    return check_needs_admin(fresh, "no host has been running");
  }
  pass(11s);
  a.start();
  check_needs_admin(a, "no host has been running");
}

TEST_CASE_METHOD(TwoHosts, "a store that is wiped waits for an admin, whoever sets it up again",
                 "[roll call]") {
  new_id(a);
  store.go_back_to({}, any_sign());
  Story c{yaml, a};
  CHECK_THAT(c.confirmed(core::StoreInit{"s"}).message, says("idmint store recover s"));
  for (Story* host : {&a, &b, &c}) check_needs_admin(*host, "the list of hosts was lost");
  c.confirmed(core::Recover{"s", How::no_loss, incident(c)});
  CHECK(new_id(c) == 102);
  check_all_is_well(a);
}

TEST_CASE_METHOD(TwoHosts, "a wipe waits for an admin, though the only host left has restarted since",
                 "[roll call]") {
  new_id(a);
  new_id(b);
  b.kill();
  a.kill();
  store.go_back_to({}, any_sign());
  a.start();
  check_needs_admin(a, "the list of hosts was lost");
}

TEST_CASE_METHOD(TwoHosts, "a restart keeps a host a witness only after a short, clean stop", "[roll call]") {
  b.stop();
  const bool is_clean = GENERATE(false, true);
  const sim::StoreData backup = dump();
  new_id(a);
  is_clean ? a.stop() : a.kill();
  store.go_back_to(backup);
  pass(9s);
  a.start();
  if (!is_clean) return check_needs_admin(a, "no host has been running");
  CHECK(new_id(a) == 102);
}

TEST_CASE_METHOD(TwoHosts, "a loss of more joins than the record keeps waits for an admin", "[roll call]") {
  const sim::StoreData backup = dump();
  {
    Story forgotten{yaml, a};
    new_id(forgotten);
  }
  for (std::size_t join = 0; join < core::FleetRecord::most_joins_kept; ++join) b.restart();
  pass(1s);
  store.go_back_to(backup);
  check_needs_admin(a, "more hosts had joined");
}

TEST_CASE_METHOD(TwoHosts, "a host that finds a loss after the roll call reports it, and starts another",
                 "[roll call]") {
  const sim::StoreData backup = dump();
  a.store_down = b.store_down = true;
  Story c{yaml, a};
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
  Story c{yaml, a};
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
  const Story::Store original = a.store;
  const auto move = [&](Story& host) {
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

struct PoolOnly : TwoHosts {
  explicit PoolOnly(int to = 1023) : TwoHosts(config_of({snowflake}, pool(to))) {}
};

TEST_CASE_METHOD(PoolOnly, "a claim that a failover lost is put back before a new host claims",
                 "[roll call]") {
  const sim::StoreData backup = GENERATE(false, true) ? dump() : sim::StoreData{};
  Story c{yaml, a};
  REQUIRE(node_of(c) == 2);
  store.go_back_to(backup, GENERATE(Shows::identity, Shows::start));
  Story d{yaml, a};
  CHECK(node_of(d) > 2);
  CHECK(store.nodes.at(2).owner == "host3");
  pass(1min);
  CHECK(node_of(c) == 2);
  for (Story* host : {&a, &c, &d}) check_all_is_well(*host);
}

TEST_CASE("a missing host's number stays taken until its claim could have ended", "[roll call]") {
  PoolOnly fleet{1};
  const sim::StoreData backup = fleet.dump();
  fleet.pass(30s);
  fleet.b.store_down = true;
  const UnixMs until = fleet.b.report().claim_until.value();
  fleet.store.go_back_to(backup);
  Story c{fleet.yaml, fleet.a};
  fleet.pass(until - c.now.wall);
  CHECK(c.refusal().code == Code::no_node);
  fleet.pass(10s);
  CHECK(node_of(c) == node_of(fleet.a) + 1);
  check_all_is_well(fleet.a);
}

TEST_CASE_METHOD(PoolOnly, "while a host may hold a number that the store forgot, new claims are random",
                 "[roll call]") {
  const sim::StoreData backup = dump();
  Story c{yaml, a};
  pass(200ms);
  c.store_down = true;
  store.go_back_to(backup);
  Story d{yaml, a};
  CHECK(node_of(d) > 3);
  CHECK(node_of(c) == 2);
  check_all_is_well(d);

  pass(30s);
  Story e{yaml, a};
  CHECK(node_of(e) == 2);
}

TEST_CASE("a host that comes back to find its number taken says so, and stops using it", "[roll call]") {
  PoolOnly fleet{2};
  const sim::StoreData backup = fleet.dump();
  Story c{fleet.yaml, fleet.a};
  c.store_down = true;
  fleet.store.go_back_to(backup);
  Story d{fleet.yaml, fleet.a};
  REQUIRE(node_of(d) == node_of(c));
  c.store_down = false;
  fleet.pass(3s);
  CHECK(c.problems() == Codes{"duplicates_possible", "no_node"});
  CHECK(c.refusal().code == Code::no_node);
}

}  // namespace
}  // namespace idmint::fleets
