// When a roll call waits for a missing host, or for an admin.
#include "tests/unit/fleets.hpp"

namespace idmint::fleets {
namespace {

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
  TestHost c{yaml, a};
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
  TestHost c{yaml, a};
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
    TestHost unseen{yaml, a};
    new_id(unseen);
  }
  store.go_back_to(backup);
  if (GENERATE(false, true)) {
    TestHost fresh{yaml, a};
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
  TestHost c{yaml, a};
  CHECK_THAT(c.confirmed(core::StoreInit{"s"}).message, says("idmint store recover s"));
  for (TestHost* host : {&a, &b, &c}) check_needs_admin(*host, "the list of hosts was lost");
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
    TestHost forgotten{yaml, a};
    new_id(forgotten);
  }
  for (std::size_t join = 0; join < core::FleetRecord::most_joins_kept; ++join) b.restart();
  pass(1s);
  store.go_back_to(backup);
  check_needs_admin(a, "more hosts had joined");
}

}  // namespace
}  // namespace idmint::fleets
