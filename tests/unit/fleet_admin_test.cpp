// What an admin does to a whole fleet: pause, raise and recover. And reloads and crashes at each step.
#include "tests/unit/fleets.hpp"

namespace idmint::fleets {
namespace {

TEST_CASE_METHOD(HostsWithAllTypes,
                 "a fleet's pause holds on every host once it is confirmed, and on new ones",
                 "[fleet admin]") {
  const std::string name = GENERATE("seq", "day", "snowflake");
  const bool is_of_all = GENERATE(false, true);
  new_id(b, name);
  CHECK_THAT(a.confirmed(core::Pause{is_of_all ? "" : name, true}).message, !says("cut off"));
  CHECK(must_wait(b, name));
  CHECK(must_wait(b, "no:a") == is_of_all);
  TestHost c{yaml, a};
  pass(1min);
  CHECK_THAT(c.refusal(name).message, says("idmint resume --fleet"));
  CHECK(c.problems() == Codes{"paused"});
  CHECK_THAT(c.confirmed(core::Resume{}).message, says("only with --fleet"));

  b.store_down = true;
  b.crash_and_start();
  CHECK(b.refusal(name).code == Code::unavailable);
  b.store_down = false;
  pass(3s);
  c.confirmed(core::Resume{is_of_all ? "" : name, true});
  for (TestHost* host : {&a, &b, &c}) new_id(*host, name);
  check_all_is_well(b);
}

TEST_CASE_METHOD(TwoHosts, "a request that waits through a fleet's pause is served at its end",
                 "[fleet admin]") {
  a.confirmed(core::Pause{"seq", true});
  const core::Ticket ticket = b.send(core::Next{"seq"});
  a.confirmed(core::Resume{"seq", true});
  CHECK(std::holds_alternative<Grant>(b.replies.at(ticket)));
}

TEST_CASE_METHOD(TwoHosts, "a pause or a raise names the hosts that have not heard of it", "[fleet admin]") {
  b.store_down = true;
  CHECK_THAT(
      a.confirmed(GENERATE(as<core::Request>{}, core::Pause{"seq", true}, core::Raise{"seq", 500})).message,
      says("cut off") && says("host2"));
  CHECK(a.waited >= 300ms);
}

TEST_CASE("only a generator that uses a store can be paused for the fleet", "[fleet admin]") {
  TwoHosts fleet{config_of({sequence, "own: {type: sequence}"})};
  CHECK_THAT(fleet.a.refused(core::Pause{"own", true}), says("uses no store"));
  CHECK_THAT(fleet.a.refused(core::Pause{"sep", true}), says("unknown"));
  fleet.a.confirmed(core::Pause{"", true});
  CHECK(!must_wait(fleet.b, "own"));
}

TEST_CASE_METHOD(TwoHosts, "a pause and a raise outlast a restore from before them", "[fleet admin]") {
  const sim::StoreData backup = dump();
  a.raise("seq", 500);
  a.confirmed(core::Pause{"seq", true});
  store.go_back_to(backup);
  pass(1s);
  TestHost c{yaml, a};
  CHECK(c.problems() == Codes{"paused"});
  c.confirmed(core::Resume{"seq", true});
  CHECK(new_id(c) == 501);
}

TEST_CASE_METHOD(HostsWithReserve, "a raise has every host drop its lower segments, and no others",
                 "[fleet admin]") {
  const std::uint64_t own = new_id(b);
  new_id(b, "seq:key");
  a.raise("seq:key", 500);
  CHECK(new_id(b, "seq:key") == 501);
  CHECK(new_id(b) == own + 1);
  a.raise("seq:key", 510);
  CHECK(new_id(b, "seq:key") == 511);
}

TEST_CASE_METHOD(HostsWithReserve, "a host that was cut off obeys all the raises that it missed",
                 "[fleet admin]") {
  new_id(b, "seq:key");
  b.store_down = true;
  a.raise("seq:key", 500);
  a.raise("seq", 900);
  b.store_down = false;
  pass(2s);
  CHECK(new_id(b, "seq:key") > 500);
  CHECK(new_id(b) > 900);
}

TEST_CASE_METHOD(HostsWithAllTypes, "a dry run writes nothing to the store", "[fleet admin]") {
  const std::string name = GENERATE("seq", "seq:new", "no", "no:new");
  const sim::StoreData before = dump();
  CHECK_THAT(a.confirmed(core::PreviewRaise{{name, 500}}).message, says("would be at 500"));
  CHECK(store.counters == before.counters);
  CHECK(store.marks == before.marks);
  CHECK(stored_record().token == before.records.at("fleet").token);
  CHECK(new_id(a) == 101);
}

// The store has forgotten IDs up to 103, and up to 3 of the serial, that a host gave out before it died.
struct LostHost : HostsWithAllTypes {
  LostHost() {
    for (const char* name : {"seq:old", "no:old"}) new_id(a, name);
    backup = dump();
    for (const char* name : {"seq", "seq:old", "seq:new", "no:old", "no:new"})
      for (int count = name == std::string{"seq:old"} || name == std::string{"no:old"} ? 1 : 0; count < 3;
           ++count)
        new_id(b, name);
    b.kill();
    store.go_back_to(backup);
    pass(wait_for_missing);
    code = incident(a);
  }

  [[nodiscard]] core::Recover highest(std::vector<core::Recover::Highest> lines,
                                      Codes generators = {"no", "seq"}) const {
    return {"s", How::highest_last, code, 0, std::move(lines), std::move(generators)};
  }

  sim::StoreData backup;
  std::string code;
};

TEST_CASE_METHOD(LostHost, "recover with no flags explains, and changes nothing", "[fleet admin]") {
  const std::string token = stored_record().token;
  CHECK_THAT(a.confirmed(core::Recover{"s"}).message, says("host2") && says("last heard at 2026-03-01") &&
                                                          says(R"("no", "seq")") &&
                                                          says("--incident " + code + " --highest FILE"));
  CHECK(stored_record().token == token);
  check_needs_admin(a, "host2");
}

TEST_CASE_METHOD(TwoHosts, "recover says when there is nothing to do, or not yet", "[fleet admin]") {
  CHECK_THAT(a.confirmed(core::Recover{"s"}).message, says("needs no recovery"));
  fail_over_whole();
  pass(110ms);
  CHECK_THAT(a.confirmed(core::Recover{"s"}).message, says("ends by itself"));
  pass(1s);
  CHECK_THAT(a.confirmed(core::Recover{"s", How::skip, record().call.code, 1000}).message,
             says("nothing was changed"));
  CHECK(new_id(a) == 101);
}

TEST_CASE_METHOD(LostHost, "recover --no-loss moves nothing, and removes the missing host", "[fleet admin]") {
  CHECK_THAT(a.confirmed(core::Recover{"s", How::no_loss, code}).message,
             says("recovered") && !says("cut off"));
  CHECK(store.counters == backup.counters);
  check_all_is_well(a);
  pass(1s);
  CHECK(listed() == Codes{"host"});
  fail_over_whole();
  pass(1s);
  CHECK(a.id("seq") == 101);
}

TEST_CASE_METHOD(LostHost, "recover --skip moves every counter that has a mark, from any host",
                 "[fleet admin]") {
  TestHost c{yaml, a};
  c.confirmed(core::Recover{"s", How::skip, code, 1000});
  CHECK(new_id(a) == 1101);
  CHECK(new_id(a, "seq:old") == 1102);
  CHECK(Serial::of(new_id(a, "no:old")).count == 1002);
  CHECK(new_id(a, "seq:newer") == 101);
  CHECK_THAT(c.confirmed(core::Recover{"s", How::skip, code, 1000}).message, says("nothing was changed"));
  CHECK(new_id(c) == 1102);
  fail_over_whole();
  new_id(c);
}

TEST_CASE_METHOD(LostHost, "recover --highest moves each counter past its line, and ends with the last part",
                 "[fleet admin]") {
  a.confirmed(core::Recover{"s", How::highest_part, code, 0, {{"seq:new", "103"}, {"no:new", "3"}}});
  check_needs_admin(a, "host2");
  a.confirmed(highest({{"seq", "103"}, {"seq:old", "103"}, {"seq:old", "7"}, {"no", "old-260301-3"}}));
  for (const char* name : {"seq", "seq:old", "seq:new"}) CHECK(new_id(a, name) == 104);
  for (const char* name : {"no:old", "no:new"}) CHECK(Serial::of(new_id(a, name)).count == 4);
}

TEST_CASE_METHOD(LostHost, "a recover that is refused changes nothing", "[fleet admin]") {
  CHECK_THAT(a.refused(core::Recover{"s", How::skip, "other", 5}), says("not the store's latest incident"));
  CHECK_THAT(a.refused(core::Recover{"t", How::no_loss, code}), says("unknown store"));
  CHECK_THAT(a.refused(highest({{"seq", "103"}}, {"seq"})), says(R"(no line for "no")"));
  const auto refused_line = [this](const char* name, const char* id) {
    return a.refused(highest({{"seq", "103"}, {name, id}}));
  };
  CHECK_THAT(refused_line("seq:old", "many"), says("not one of its IDs"));
  CHECK_THAT(refused_line("seq:old", "18446744073709551615"), says("past its max"));
  CHECK_THAT(refused_line("no:old", "new-260301-3"), says("another key"));
  CHECK_THAT(refused_line("no", "3"), says("names no key"));
  for (const char* name : {"day", "sep"})
    CHECK_THAT(refused_line(name, "3"), says("no counter of a sequence"));
  CHECK(store.counters == backup.counters);
  check_needs_admin(a, "host2");
}

TEST_CASE_METHOD(LostHost, "a recover that can't move a counter leaves the fleet waiting", "[fleet admin]") {
  (GENERATE(false, true) ? store.locked : store.refused).insert("old");
  a.refused(GENERATE(false, true) ? core::Recover{"s", How::skip, code, 1000}
                                  : highest({{"seq:old", "103"}}));
  check_needs_admin(a, "host2");
}

TEST_CASE_METHOD(LostHost, "neither a raise nor store init ends the wait", "[fleet admin]") {
  CHECK_THAT(a.confirmed(core::Raise{"seq", 100}).message, says("does not end the wait"));
  a.confirmed(core::StoreInit{"s", true});
  check_needs_admin(a, "host2");
}

TEST_CASE_METHOD(LostHost, "the same dump, restored again, needs a new recover", "[fleet admin]") {
  a.confirmed(core::Recover{"s", How::skip, code, 1000});
  pass(1s);
  store.go_back_to(backup, GENERATE(Shows::identity, Shows::start));
  check_needs_admin(a, "host2");
  CHECK_THAT(a.refused(core::Recover{"s", How::no_loss, code}), says("not the store's latest incident"));
}

TEST_CASE_METHOD(TwoHosts, "a recover that a second restore undoes is needed again, though all hosts sign",
                 "[fleet admin]") {
  a.stop();
  b.stop();
  const sim::StoreData backup = dump();
  {
    TestHost unseen{yaml, a};
    new_id(unseen, "seq:key");
  }
  store.go_back_to(backup);
  TestHost c{yaml, a};
  check_needs_admin(c, "no host has been running");
  c.confirmed(core::Recover{"s", How::highest_last, incident(c), 0, {{"seq:key", "101"}}, {"seq"}});
  pass(1s);
  store.go_back_to(backup);
  CHECK_THAT(c.refusal("seq:key").message, says("idmint store recover s"));
}

TEST_CASE_METHOD(LostHost, "a loss in the middle of a recover voids it", "[fleet admin]") {
  a.hangs_at = [](const core::Exchange& exchange) {
    return std::ranges::count(exchange.swaps, "fleet", &core::RecordSwap::name) > 0;
  };
  const core::Ticket ticket = a.send(core::Recover{"s", How::skip, code, 1000}, 1min);
  const sim::StoreData before_skip = dump();
  pass(100ms);
  REQUIRE(store.counters.at("seq") == 1100);
  store.go_back_to(before_skip);
  a.store_hung = false;
  pass(10s);
  CHECK(std::holds_alternative<Refusal>(a.replies.at(ticket)));
  check_needs_admin(a, "host2");
}

TEST_CASE_METHOD(LostHost, "a host that was given up and starts again raises no alarm", "[fleet admin]") {
  a.confirmed(core::Recover{"s", How::skip, code, 1000});
  pass(10s);
  b.start();
  pass(1s);
  for (TestHost* host : {&a, &b}) {
    for (const char* name : {"seq", "seq:new", "no:new"}) new_id(*host, name);
    check_all_is_well(*host);
  }
}

TEST_CASE_METHOD(HostsWithReserve,
                 "a host that was given up while it was issuing says so, and drops its reserve",
                 "[fleet admin]") {
  const sim::StoreData backup = dump();
  new_id(b, "seq:key");
  b.store_down = true;
  store.go_back_to(backup);
  pass(wait_for_missing);
  a.confirmed(core::Recover{"s", How::highest_last, incident(a), 0, {{"seq:key", "101"}}, {"seq"}});
  CHECK(new_id(a, "seq:key") == 102);
  b.store_down = false;
  pass(3s);
  CHECK(b.problems() == Codes{"duplicates_possible"});
  CHECK(new_id(b, "seq:key") > 133);
}

// Counts a host's exchanges, and has the store hang at that one.
void hang_at_step(TestHost& host, int step) {
  host.hangs_at = [step](const core::Exchange& /*exchange*/) mutable { return step-- == 0; };
}

// The exchange in flight is abandoned, whether or not the store has applied it.
void interrupt(TestHost& host, bool reloads, bool is_applied) {
  for (int waits = 0; !host.store_hung; ++waits, host.pass(1ms)) REQUIRE(waits < 5000);
  if (is_applied) host.store->apply(host.in_flight());
  if (reloads) {
    host.step(core::Stop{.for_reload = true});
    for (host.settle(); !host.effects.may_hand_over;) host.pass(50ms);
    REQUIRE(!host.hand_over(config::Config{host.config}));
  } else {
    host.crash_and_start();
  }
  host.store_hung = false;
}

TEST_CASE_METHOD(HostsWithAllTypes, "a reload or a crash at any step of a roll call needs no admin",
                 "[fleet admin]") {
  const int step = GENERATE(range(0, 20));
  const bool reloads = GENERATE(false, true);
  const bool is_applied = GENERATE(false, true);
  CAPTURE(step, reloads, is_applied);
  const sim::StoreData backup = dump();
  const auto names = {"seq", "seq:key", "no:a", "day", "snowflake"};
  for (const char* name : names) new_id(b, name);
  store.go_back_to(backup);
  hang_at_step(b, step);
  b.send(core::Next{"seq:caller"});
  interrupt(b, reloads, is_applied);
  for (TestHost* host : {&a, &b}) {
    for (const char* name : names) new_id(*host, name);
    check_all_is_well(*host);
  }
}

TEST_CASE_METHOD(TwoHosts, "a reload at any step of a join skips no wait", "[fleet admin]") {
  const int step = GENERATE(range(0, 5));
  CAPTURE(step);
  b.stop();
  const sim::StoreData backup = dump();
  hang_at_step(b, step);
  b.start();
  interrupt(b, true, GENERATE(false, true));
  new_id(b);
  b.kill();
  store.go_back_to(backup);
  check_needs_admin(a, "host2");
}

TEST_CASE_METHOD(HostsWithReserve, "a reload at any step of a raise or a pause only delays it",
                 "[fleet admin]") {
  const int step = GENERATE(range(0, 5));
  const bool raises = GENERATE(false, true);
  CAPTURE(step, raises);
  hang_at_step(a, step);
  const core::Ticket ticket =
      a.send(raises ? core::Request{core::Raise{"seq", 500}} : core::Pause{"seq", true});
  interrupt(a, true, GENERATE(false, true));
  pass(1s);
  CHECK(std::holds_alternative<core::Confirmation>(a.replies.at(ticket)));
  for (TestHost* host : {&a, &b}) CHECK((raises ? new_id(*host) > 500 : must_wait(*host)));
}

TEST_CASE_METHOD(LostHost, "a reload at any step of a recover only delays it", "[fleet admin]") {
  const int step = GENERATE(range(0, 8));
  CAPTURE(step);
  hang_at_step(a, step);
  const core::Ticket ticket = a.send(core::Recover{"s", How::skip, code, 1000});
  interrupt(a, true, GENERATE(false, true));
  pass(1s);
  CHECK(std::holds_alternative<core::Confirmation>(a.replies.at(ticket)));
  for (const char* name : {"seq", "seq:old", "no:old"}) new_id(a, name);
  check_all_is_well(a);
}

TEST_CASE_METHOD(TwoHosts, "a raise whose admin has left is not announced a second time", "[fleet admin]") {
  a.hangs_at = [](const core::Exchange& exchange) {
    return std::ranges::count(exchange.swaps, "fleet", &core::RecordSwap::name) > 0;
  };
  a.step(core::Gone{a.send(core::Raise{"seq", 500})});
  a.hangs_at = nullptr;
  a.store_hung = false;
  a.time_out();
  pass(1s);
  CHECK(record().rules.generators.at("seq").raises == 0);
  CHECK(new_id(b) == 501);
}

// Another writer may have used the values that the hosts hold.
TEST_CASE_METHOD(HostsWithReserve, "after a recover, all hosts go on above the highest ID", "[fleet admin]") {
  new_id(b);
  store.go_back_to({});
  pass(wait_for_missing);
  a.confirmed(core::Recover{"s", How::highest_last, incident(a), 0, {{"seq", "5000"}}, {"seq"}});
  CHECK(new_id(a) > 5000);
  CHECK(new_id(b) > 5000);
}

TEST_CASE("recover --skip covers a period that began after the dump, and no huge jump", "[fleet admin]") {
  TwoHosts hosts{config_of({"inv: {type: serial, store: s, format: '{yy}{MM}{dd}-{n}'}"})};
  const sim::StoreData backup = hosts.dump();
  hosts.new_id(hosts.b, "inv");
  hosts.b.kill();
  hosts.store.go_back_to(backup);
  hosts.pass(wait_for_missing);
  CHECK_THAT(hosts.a.refused(core::Recover{"s", How::skip, incident(hosts.a), max_id}),
             says("over half the range"));
  hosts.a.confirmed(core::Recover{"s", How::skip, incident(hosts.a), 1000});
  CHECK(Serial::of(hosts.new_id(hosts.a, "inv")).count == 1001);
}

TEST_CASE_METHOD(LostHost, "a host that comes back after a recover is a member like any other",
                 "[fleet admin]") {
  a.confirmed(core::Recover{"s", How::skip, code, 1000});
  b.start();
  pass(1s);
  b.restart();
  pass(1s);
  const std::uint64_t joins = record().last_join();
  pass(2min);
  CHECK(record().last_join() == joins);
  b.store_down = true;
  CHECK_THAT(a.confirmed(core::Pause{"seq", true}).message, says("host2"));
}

}  // namespace
}  // namespace idmint::fleets
