// A fleet's ordinary running: joins, receipts, marks, and what its records cost.
#include <deque>

#include "tests/unit/fleets.hpp"

namespace idmint::fleets {
namespace {

TEST_CASE("a new fleet's first roll call lasts one grace, and is no cause for a warning", "[fleet]") {
  TestHost host{config_of({daily, snowflake}, pool()), noon, std::make_shared<sim::FakeStore>()};
  host.pass(299ms);
  CHECK(must_wait(host, "day"));
  CHECK(host.store->nodes.empty());
  CHECK(host.warnings().empty());
  host.pass(10ms);
  CHECK(!must_wait(host, "day"));
  CHECK(!must_wait(host, "snowflake"));
  CHECK(fleet_of(host).roll_calls == 0);
}

TEST_CASE("store init makes the counters that the config gives a start, and IDs flow at once", "[fleet]") {
  const std::string yaml = config_of({sequence, serial, "bare: {type: sequence, store: s}"});
  TestHost host{yaml, noon, std::make_shared<sim::FakeStore>()};
  if (GENERATE(false, true)) {
    CHECK_THAT(host.refusal("seq").message, says("idmint store init s"));
    CHECK(host.store->counters.empty());
  }
  host.confirmed(core::StoreInit{"s"});
  host.waited = 0ms;
  CHECK(host.id("seq") == 101);
  CHECK(Serial::of(host.id("no:a")).count == 1);
  CHECK(host.waited == 0ms);
  CHECK_THAT(host.refusal("bare").message, says("idmint raise bare"));

  host.confirmed(core::StoreInit{"s"});
  CHECK(host.id("seq") == 102);
  CHECK_THAT(host.refused(core::StoreInit{"t"}), says("unknown store"));
}

TEST_CASE_METHOD(TwoHosts, "a segment counts only with its receipt, and an open fleet on the same server",
                 "[fleet]") {
  a.hang_at<core::AddMany>();
  const core::Ticket ticket = a.send(core::Next{"seq"});
  core::Exchange exchange = a.in_flight();
  SECTION("the receipt is not written") { exchange.swaps.clear(); }
  SECTION("the server has failed over") { fail_over_whole(); }
  SECTION("the server has restarted") { store.restart(); }
  SECTION("another host has begun a roll call") {
    store.restart();
    pass(100ms);
    REQUIRE(record().call.is_on);
  }
  SECTION("the fleet's record does not show") { exchange.reads.erase(exchange.reads.begin()); }
  a.end_exchange(store.apply(exchange));
  a.settle();
  REQUIRE(store.counters.at("seq") == 101);
  CHECK(!a.replies.contains(ticket));

  a.store_hung = false;
  pass(1s);
  CHECK(std::get<Grant>(a.replies.at(ticket)).run.first == 102);
}

TEST_CASE_METHOD(HostsWithAllTypes,
                 "a claim counts only with its receipt, and an open fleet on the same server", "[fleet]") {
  a.hang_at<core::Swap>();
  while (!a.store_hung) pass(10ms);
  const auto until = a.report().claim_until;
  core::Exchange exchange = a.in_flight();
  SECTION("the receipt is not written") { exchange.swaps.clear(); }
  SECTION("the server has failed over") { fail_over_whole(); }
  SECTION("another host has begun a roll call") {
    store.restart();
    pass(100ms);
  }
  a.end_exchange(store.apply(exchange));
  REQUIRE(store.nodes.at(a.report().node.value()).until > until);
  CHECK(a.report().claim_until == until);

  a.store_hung = false;
  pass(1s);
  CHECK(a.report().claim_until > until);
  check_all_is_well(a);
}

TEST_CASE_METHOD(TwoHosts, "a receipt that was never acknowledged is no loss when a failover drops it",
                 "[fleet]") {
  store.cut_off_standby();
  CHECK(a.refusal("seq").code == Code::unavailable);
  REQUIRE(store.counters.at("seq") > 100);
  store.fail_over();
  pass(3s);
  CHECK(new_id(b) == 101);
  CHECK(new_id(a) == 102);
  check_all_is_well(a);
}

TEST_CASE_METHOD(HostsWithAllTypes, "a host that has just joined takes no sequence or serial for a period",
                 "[fleet]") {
  TestHost c{yaml, a};
  if (GENERATE(false, true)) {
    pass(1s);
    GENERATE(false, true) ? c.restart() : c.crash_and_start();
  }
  CHECK(!must_wait(c, "day"));
  pass(100ms);
  CHECK(must_wait(c, "seq"));
  CHECK(must_wait(c, "no:a"));
  CHECK(store.counters.at("seq") == 100);
  pass(50ms);
  CHECK(!must_wait(c, "seq"));
  CHECK(!must_wait(c, "no:a"));
}

TEST_CASE_METHOD(TwoHosts, "the wait after a join begins again if the store was out of reach", "[fleet]") {
  TestHost c{yaml, a};
  c.store_down = true;
  pass(110ms);
  c.store_down = false;
  pass(50ms);
  CHECK(must_wait(c));
  new_id(c);
}

TEST_CASE_METHOD(TwoHosts, "an idle host reads once a period, and writes every 40 s", "[fleet]") {
  store.reads = store.writes = 0;
  pass(100s);
  CHECK(store.writes == 4);
  CHECK(store.reads + store.writes >= 2000);
  CHECK(store.reads + store.writes <= 2250);
}

TEST_CASE_METHOD(TwoHosts, "a clean stop removes the host's record, so no roll call waits for it",
                 "[fleet]") {
  new_id(b);
  b.stop();
  CHECK(listed() == Codes{"host"});
  fail_over_whole();
  new_id(a);
  b.start();
  new_id(b);
  pass(1s);
  CHECK(listed() == Codes{"host", "host2"});
  check_all_is_well(a);
  check_all_is_well(b);
}

TEST_CASE_METHOD(TwoHosts, "a host that stops before it has seen a loss leaves its record", "[fleet]") {
  const sim::StoreData backup = dump();
  new_id(b);
  store.go_back_to(backup);
  b.stop();
  pass(wait_for_missing);
  check_needs_admin(a, "host2");
}

TEST_CASE_METHOD(TwoHosts, "a store that goes back in the middle of a stop keeps the host's record",
                 "[fleet]") {
  new_id(b);
  const sim::StoreData backup = dump();
  b.hangs_at = [](const core::Exchange& exchange) {
    return !exchange.swaps.empty() && !exchange.swaps[0].record;
  };
  b.step(core::Stop{});
  b.settle();
  store.go_back_to(backup);
  b.answer();
  CHECK(b.effects.stopped);
  CHECK(listed() == Codes{"host", "host2"});
}

TEST_CASE_METHOD(TwoHosts, "a record that is still for two minutes is removed, and its host joins again",
                 "[fleet]") {
  new_id(b);
  b.store_down = true;
  a.step_clock(GENERATE(0min, 10min));
  pass(2min - 1s);
  CHECK(listed() == Codes{"host", "host2"});
  pass(1min);
  CHECK(listed() == Codes{"host"});

  const std::uint64_t joins = record().last_join();
  b.store_down = false;
  while (listed().size() < 2) pass(10ms);
  CHECK(record().last_join() == joins + 1);
  CHECK(must_wait(b));
  new_id(b);
  check_all_is_well(b);
  CHECK(fleet_of(a).roll_calls == 0);
}

TEST_CASE_METHOD(TwoHosts, "an outage of the store gets no record removed", "[fleet]") {
  pass(1min);
  a.store_down = b.store_down = true;
  pass(5min);
  a.store_down = false;
  pass(1min);
  CHECK(listed() == Codes{"host", "host2"});
}

TEST_CASE_METHOD(TwoHosts, "store hosts lists each host, and says who has not signed", "[fleet]") {
  const auto hosts = [this] { return std::get<core::HostList>(a.ask(core::StoreHosts{"s"})).hosts; };
  REQUIRE(hosts().size() == 2);
  CHECK((hosts()[0].is_this_host && !hosts()[1].is_this_host && !hosts()[1].has_signed));
  b.kill();
  fail_over_whole();
  pass(wait_for_missing);
  CHECK((hosts()[0].has_signed == true && hosts()[1].has_signed == false));
}

TEST_CASE_METHOD(HostsWithAllTypes,
                 "a key's counter that is deleted or lowered goes on from its mark on any host", "[fleet]") {
  const auto [name, key] =
      GENERATE(table<std::string, std::string>({{"seq:t", "t"}, {"no:t", "no:t:2026:03:01"}}));
  for (int count = 0; count < 2; ++count) new_id(b, name);
  const std::uint64_t last = new_id(b, name);
  b.stop();
  --store.counters.at(key);
  if (GENERATE(false, true)) store.counters.erase(key);
  TestHost c{yaml, a};
  CHECK(new_id(c, name) == last + 1);
  CHECK(c.times_logged("it goes on from its mark") == 1);
  check_all_is_well(c);
}

TEST_CASE_METHOD(TwoHosts, "a counter that is lowered with its mark needs an admin, and is reported",
                 "[fleet]") {
  for (int count = 0; count < 3; ++count) new_id(a);
  store.counters["seq"] = store.marks["seq"] = 101;
  CHECK_THAT(a.refusal("seq").message, says("idmint store recover s"));
  CHECK(a.problems() == Codes{"duplicates_possible", "store_changed"});
  check_needs_admin(b, "hosts that have left");
  CHECK(store.counters.at("seq") >= 103);
}

struct SharedWithLeaf : HostsWithAllTypes {
  SharedWithLeaf() {
    new_id(a);
    store.counters["seq"] += 1000;
    CHECK(new_id(a) == 1102);
    pass(100ms);
  }
};

TEST_CASE_METHOD(SharedWithLeaf, "after a fork, only a generator with another writer waits for an admin",
                 "[fleet]") {
  check_all_is_well(a);
  store.restart();
  new_id(b);
  fail_over_whole();
  check_needs_admin(b, "also writes to the counters of \"seq\"");
  new_id(b, "no:a");
  b.confirmed(core::Recover{"s", How::no_loss, incident(b)});
  new_id(a);

  fail_over_whole();
  check_needs_admin(b, "also writes");
}

TEST_CASE_METHOD(SharedWithLeaf, "a mark is no bound for a counter that has another writer", "[fleet]") {
  store.counters["seq"] = 5;
  check_needs_admin(b, "also writes");
}

TEST_CASE_METHOD(SharedWithLeaf, "--sole-writer forgets the other writer, and its last write too",
                 "[fleet]") {
  store.counters["seq"] += 1000;
  const bool is_sole_writer = GENERATE(false, true);
  b.confirmed(core::StoreInit{"s", is_sole_writer});
  CHECK(new_id(a) == 2103);
  fail_over_whole();
  pass(1s);
  CHECK(incident(a).empty() == is_sole_writer);
}

TEST_CASE_METHOD(HostsWithReserve, "a fleet's record that can't be read is an outage, and is left alone",
                 "[fleet]") {
  const core::Record sound = stored_record();
  const auto with = [&](const std::string& from, const std::string& to) {
    return std::string{sound.value}.replace(sound.value.find(from), from.size(), to);
  };
  const bool is_later = GENERATE(false, true);
  const std::string text =
      is_later ? with("\"format\":1", "\"format\":2")
               : GENERATE_REF(as<std::string>{}, "", "[]", sound.value.substr(0, 99),
                              with("\"period\":100", "\"period\":0"), with("\"type\":1", "\"type\":99"));
  stored_record() = {"other", text};
  CHECK_THAT(a.refusal("seq:key").message, says(is_later ? "upgrade this host" : "is damaged"));
  new_id(a);
  CHECK(stored_record().value == text);

  stored_record() = sound;
  pass(3s);
  new_id(a, "seq:key");
  check_all_is_well(a);
}

TEST_CASE_METHOD(TwoHosts, "a host's record that is damaged has signed nothing", "[fleet]") {
  store.records["host/odd.1"] = {"token", "{"};
  fail_over_whole();
  check_needs_admin(a, "\"odd\"");
}

// No text in these files has a space.
std::string golden_record(const std::string& name) {
  std::ifstream file{GOLDEN_DIR "/" + name + "-record.json"};
  std::string text;
  for (std::string word; file >> word;) text += word;
  return text;
}

TEST_CASE("the golden records of a fleet and a host open, and are written as they were", "[fleet]") {
  const core::FleetRecord fleet = core::decode_fleet(golden_record("fleet"));
  CHECK(std::tuple{fleet.period, fleet.call.since, fleet.last_join()} == std::tuple{1s, noon, 2});
  CHECK(fleet.rules.generators.at("ids").editions.back().type == config::Type::snowflake);
  CHECK(fleet.rules.generators.at("no").editions.back().type == config::Type::serial);
  CHECK(encode(fleet) == golden_record("fleet"));

  const core::FleetRecord yearly = core::decode_fleet(golden_record("fleet-reset"));
  CHECK(SerialFormat::from_spec(yearly.rules.generators.at("no").editions.back().format).year_starts() ==
        std::chrono::April / 1);
  CHECK(encode(yearly) == golden_record("fleet-reset"));

  const core::HostEntry host = core::decode_host(golden_record("host"));
  CHECK(std::tuple{host.heard, host.node, host.window} == std::tuple{noon, 7, 10min});
  CHECK(encode(host) == golden_record("host"));
}

TEST_CASE("a host that had a fixed number may use a pool only with a range", "[fleet]") {
  TestHost host{config_of({snowflake}, "node: 1\n")};
  host.stop();
  host.configure(config_of({snowflake}, cat(store_line, "node: {store: s}\n")));
  CHECK_THROWS_WITH(host.start(), says("set `from` and `to`"));
  host.configure(config_of({snowflake}, cat(store_line, "node: {store: s, from: 2, to: 9}\n")));
  host.start();
  CHECK(host.layout().node_of(host.id()) == 2);
}

// `./dev bench idle-fleet` runs this, and shows its figures.
TEST_CASE("what 1,000 idle hosts cost their store", "[.][idle]") {
  const std::string yaml =
      config_of({with_reserve, snowflake},
                "stores: {s: {type: etcd, endpoints: 'http://store.invalid'}}\nnode: {store: s}\n");
  std::deque<TestHost> hosts;
  TestHost& first = hosts.emplace_back(yaml);
  first.confirmed(core::StoreInit{"s"});
  while (hosts.size() < 1000) {
    hosts.emplace_back(yaml, first);
    first.pass(40ms);
  }
  first.pass(5min);  // A new claim is short, and so is renewed more often.

  sim::FakeStore& store = *first.store;
  store.reads = store.writes = 0;
  constexpr std::uint64_t seconds = 300;
  first.pass(1s * seconds);
  fmt::print("reads={} writes={}\n", store.reads / seconds, store.writes / seconds);
  CHECK(store.reads <= 500 * seconds);
  CHECK(store.writes <= 50 * seconds);
  CHECK(store.records.size() == 1001);
  CHECK(store.nodes.size() == 1000);
  CHECK(std::ranges::all_of(hosts, [](TestHost& host) { return host.problems().empty(); }));
}

TEST_CASE("after a fork, no host goes on in a period whose counters another has forgotten", "[fleet]") {
  TwoHosts hosts{config_of({serial})};
  const sim::StoreData backup = hosts.dump();
  hosts.new_id(hosts.b, "no:a");
  hosts.b.step_clock(13h);
  const std::uint64_t tomorrows = hosts.new_id(hosts.b, "no:b");
  hosts.store.go_back_to(backup);
  hosts.pass(1s);
  CHECK(Serial::of(hosts.new_id(hosts.a, "no:a")).date == Serial::of(tomorrows).date);
}

TEST_CASE_METHOD(TwoHosts, "whoever made a counter counts as another writer, until an admin says otherwise",
                 "[fleet]") {
  const bool is_sole_writer = GENERATE(false, true);
  a.confirmed(core::StoreInit{"s", is_sole_writer});
  store.counters["old"] = 500;
  CHECK(new_id(a, "seq:old") == 501);
  pass(1s);
  fail_over_whole();
  pass(wait_for_missing);
  is_sole_writer ? check_all_is_well(b) : check_needs_admin(b, "another program");
}

TEST_CASE_METHOD(TwoHosts, "another writer that only the roll call finds makes it wait too", "[fleet]") {
  new_id(a);
  store.counters["seq"] += 1000;
  fail_over_whole();
  pass(wait_for_missing);
  check_needs_admin(b, "another program");
}

TEST_CASE("with lossless failovers, new tables on the same server are still a fork", "[fleet]") {
  const core::Server recorded{"primary", "start", {}, "tables"};
  const config::Store lossless{.has_lossless_failover = true};
  CHECK(change_of(recorded, {"standby", "other", {}, "others"}, lossless, false) ==
        core::ServerChange::restart);
  CHECK(change_of(recorded, {"primary", "start", {}, "others"}, lossless, false) == core::ServerChange::fork);
}

TEST_CASE("a host that was suspended is no witness", "[fleet]") {
  TestHost host{config_of({sequence}), noon, std::make_shared<sim::FakeStore>()};
  host.confirmed(core::StoreInit{"s"});
  const Millis suspended = GENERATE(5s, 30s);
  host.now = {host.now.wall + suspended, host.now.boot + suspended};
  host.store->go_back_to(sim::StoreData{*host.store});
  host.status();
  host.pass(wait_for_missing);
  suspended > 10s ? check_needs_admin(host, "no host has been running") : check_all_is_well(host);
}

TEST_CASE_METHOD(HostsWithAllTypes, "a listed host's number is not free, though its record is gone",
                 "[fleet]") {
  const std::uint64_t held = a.layout().node_of(a.id());
  store.nodes.erase(held);
  TestHost c{yaml, a};
  CHECK(c.layout().node_of(c.id()) != held);
}

TEST_CASE_METHOD(TwoHosts, "a record with a number that is not whole is damaged", "[fleet]") {
  std::string text = stored_record().value;
  constexpr std::string_view period = "\"period\":100";
  text.insert(text.find(period) + period.size(), GENERATE(".5", "e137"));
  CHECK_THROWS_AS(core::decode_fleet(text), BadInput);
}

}  // namespace
}  // namespace idmint::fleets
