// Reloads: one engine stops, and another takes over.
#include "config/reader/reader.hpp"
#include "daemon/core/nodes/claim_token.hpp"
#include "tests/unit/serials.hpp"

namespace idmint {
namespace {

using Reason = std::optional<std::string>;

constexpr const char* local = "node: 39\ngenerators: {snowflake: {type: snowflake}, seq: {type: sequence}}";

std::string fleet(const std::string& store = store_line, const std::string& settings = "") {
  return cat(
      store, "node: {store: s, to: 7}\n",
      "generators: {snowflake: {type: snowflake}, own: {type: sequence}, seq: {type: sequence, store: s",
      settings, "}}");
}

void begin_reload(TestHost& host) {
  host.step(core::Stop{.for_reload = true});
  host.settle();
}

Reason finish_reload(TestHost& host, const std::string& yaml) {
  REQUIRE(host.effects.may_hand_over);
  Reason refusal = host.hand_over(sim::host_config(yaml));
  host.settle();
  return refusal;
}

Reason try_reload(TestHost& host, const std::string& yaml) {
  begin_reload(host);
  return finish_reload(host, yaml);
}

void reload(TestHost& host, const std::string& yaml) {
  if (const Reason refusal = try_reload(host, yaml)) FAIL(*refusal);
}

// Lets through only the save that is waiting.
void finish_one_save(TestHost& host) { host.save(std::exchange(host.effects.save, std::nullopt).value()); }

std::uint64_t granted(const TestHost& host, core::Ticket ticket) {
  return std::get<Grant>(host.replies.at(ticket)).run.first;
}

TEST_CASE("a reload leaves no gap, keeps the counts, and is safe against a crash") {
  TestHost host{local};
  host.pass(1min);
  for (std::uint64_t expected = 1; expected <= 5; ++expected) {
    CHECK(host.id("seq") == expected);
    CHECK(host.id("seq:key") == expected);
    reload(host, local);
  }
  CHECK(host.status().generators.at(1).issued == 10);
  CHECK(host.status().uptime == 1min);
  CHECK(host.status().disk.calls > host.saves);
  const std::uint64_t last = host.id("seq");
  host.lose_power();
  host.start();
  CHECK(host.id("seq") > last);
}

TEST_CASE("reloads add nothing to the lead, even with ticks of a second") {
  const std::string yaml =
      "node: 1\ngenerators: {slow: {type: snowflake, layout: 'time:31,node:3,sequence:12', tick: 1s}}";
  TestHost host{yaml};
  host.pass(1min);
  Ids ids;
  for (int round = 0; round < 20; ++round) {
    ids.push_back(host.id("slow"));
    reload(host, yaml);
  }
  CHECK(increasing(ids));
  CHECK(host.lead("slow") <= 0ms);
  CHECK(host.waited == 0ms);
}

TEST_CASE("a reload after the clock went back causes no pause") {
  TestHost host{local};
  const std::uint64_t first = host.id();
  host.step_clock(-4s);
  reload(host, local);
  CHECK(host.id() > first);
  CHECK(host.waited == 0ms);
}

TEST_CASE("a reload to another node number leaves the open tick") {
  TestHost host{"node: 1"};
  const std::uint64_t before = host.id();
  reload(host, "node: 2");
  const std::uint64_t after = host.id();
  CHECK(after > before);
  CHECK(host.layout().node_of(after) == 2);
}

TEST_CASE("a cursor that is kept through a reload obeys a new start_after") {
  TestHost host{"node: 1\ngenerators: {snowflake: {type: snowflake}}"};
  const std::uint64_t floor = host.id() + (std::uint64_t{100} << 22U);
  reload(host, cat("node: 1\ngenerators: {snowflake: {type: snowflake, start_after: ", floor, "}}"));
  CHECK(host.id() > floor);
}

TEST_CASE("a reload is no downtime, and follows a jump only if max_jump is raised") {
  TestHost host{local};
  host.id();
  begin_reload(host);
  host.step_clock(std::chrono::days{30});
  CHECK(!finish_reload(host, local));
  CHECK(host.problems() == Codes{"clock_jump"});
  reload(host, cat(local, "\nclock: {max_jump: 60d}"));
  CHECK(host.problems().empty());
  CHECK(host.status().clock_steps.forward == 1);
}

TEST_CASE("a reload that does not fit the state, or drops a generator in use, changes nothing") {
  TestHost host{local};
  host.id();
  CHECK(host.id("seq") == 1);
  CHECK_THAT(try_reload(host, "node: 39\ngenerators: {snowflake: {type: snowflake}}").value(),
             says(R"("seq")") && says("retired"));
  CHECK_THAT(try_reload(host,
                        "node: 39\ngenerators: {snowflake: {type: snowflake, epoch: 2020-01-01T00:00:00Z}, "
                        "seq: {type: sequence, start_after: 500}}")
                 .value(),
             says("could repeat"));
  CHECK(host.id("seq") == 2);

  reload(host, "node: 39\ngenerators: {snowflake: {type: snowflake}}\nretired: [seq]");
  CHECK(host.refusal("seq").code == Code::unknown_name);
  reload(host, "node: 39\ngenerators: {snowflake: {type: snowflake}}");
  reload(host, local);
  CHECK(host.id("seq") == 3);
}

TEST_CASE("a reload's first save drops the records that the new settings make meaningless") {
  TestHost host{cat(store_line, "generators: {seq: {type: sequence}}")};
  host.id("seq:key");
  reload(host, cat(store_line, "generators: {seq: {type: sequence, store: s, start_after: 1}}"));
  CHECK(host.stored_state().counters_of("seq").find("key") == nullptr);
}

TEST_CASE("requests wait through a reload, and keep their deadlines") {
  TestHost host{local};
  CHECK(host.id("seq") == 1);
  begin_reload(host);
  const core::Ticket patient = host.send(core::Next{"seq"});
  const core::Ticket hasty = host.send(core::Next{"seq"}, 100ms);
  const core::Ticket gone = host.send(core::Next{"seq"});
  const core::Ticket asks_for_reload = host.send(core::Reload{1});
  host.step(core::Gone{gone});
  host.pass(60ms);
  CHECK(host.replies.empty());
  CHECK(std::holds_alternative<core::Confirmation>(host.ask(core::Ready{})));

  host.disk_frozen = true;
  CHECK(!finish_reload(host, local));
  host.pass(40ms);
  CHECK(host.replies.size() == 1);
  CHECK_THAT(std::get<Refusal>(host.replies.at(hasty)).message, says("after 100"));

  host.disk_frozen = false;
  host.step(core::Reloaded{1, true, "done"});
  host.settle();
  CHECK(granted(host, patient) == 2);
  CHECK(std::get<core::Confirmation>(host.replies.at(asks_for_reload)).message == "done");
  CHECK(host.id("seq") == 3);
}

TEST_CASE("a new generator issues nothing from a kept tick before a reload has saved its settings") {
  TestHost host{"node: 1\ngenerators: {old: {type: snowflake}}"};
  host.id("old");
  begin_reload(host);
  host.disk_frozen = true;
  CHECK(!finish_reload(host, "node: 1\ngenerators: {old: {type: snowflake}, young: {type: snowflake}}"));
  host.send(core::Next{"young"});
  host.pass(300ms);
  CHECK(host.replies.empty());
}

TEST_CASE("a reload gives no user a fresh max_rate") {
  const std::string yaml = "generators: {seq: {type: sequence, max_rate: 100}}";
  TestHost host{yaml};
  host.ids("seq", 100);
  reload(host, yaml);
  host.ids("seq", 50);
  CHECK(host.waited >= 500ms);
}

TEST_CASE("a reload gives up on a stalled disk, and IDs in reserve are served meanwhile") {
  TestHost host{local};
  CHECK(host.id("seq") == 1);
  host.disk_frozen = true;
  begin_reload(host);
  host.pass(3s);
  CHECK_THAT(host.effects.reload_refused.value(), says("has not answered"));
  CHECK(host.id("seq") == 2);

  host.disk_frozen = false;
  host.settle();
  CHECK(!host.effects.may_hand_over);
  CHECK(host.id("seq") == 3);
}

TEST_CASE("a disk that stalls in the middle of a reload only delays it") {
  TestHost host{local};
  CHECK(host.id("seq") == 1);
  host.disk_frozen = true;
  begin_reload(host);
  finish_one_save(host);
  CHECK(host.refusal("seq").code == Code::unavailable);
  CHECK(host.problems() == Codes{"disk_stalled"});
  CHECK(!host.effects.may_hand_over);

  host.disk_frozen = false;
  host.settle();
  CHECK(!finish_reload(host, local));
  CHECK(host.id("seq") == 2);
}

TEST_CASE("a reload keeps the claim and the segment, and needs no store") {
  TestHost host{fleet()};
  host.raise("seq", 10);
  CHECK(host.id("seq") == 11);
  const std::uint64_t before = host.id();
  const core::Report report = host.status();
  (GENERATE(true, false) ? host.store_down : host.store_hung) = true;
  for (std::uint64_t expected = 12; expected < 15; ++expected) {
    begin_reload(host);
    host.pass(500ms);
    CHECK(!finish_reload(host, fleet()));
    CHECK(host.id("seq") == expected);
  }
  CHECK(host.id() > before);
  CHECK(host.status().claim_until == report.claim_until);
  CHECK(host.status().generators.at(2).counters->reserve == 28U);
  CHECK(host.status().stores.at(0).health.calls > report.stores.at(0).health.calls);
  CHECK(!host.status().stores.at(0).health.up);
}

TEST_CASE("a reload waits for a segment that is on its way") {
  TestHost host{fleet()};
  host.raise("seq:key", 10);
  host.await_join();
  host.store_hung = true;
  const core::Ticket ticket = host.send(core::Next{"seq:key"});
  begin_reload(host);
  CHECK(!host.effects.may_hand_over);
  CHECK(host.id("own") == 1);

  host.store_hung = false;
  host.settle();
  CHECK(!finish_reload(host, fleet()));
  CHECK(granted(host, ticket) == 11);
  CHECK(host.id("seq:key") == 12);
}

TEST_CASE("a reload drops a segment that may not be this host's under the new settings") {
  TestHost host{fleet()};
  host.raise("seq", 10);
  CHECK(host.id("seq") == 11);
  reload(host, GENERATE(fleet(store_line, ", increment: 2, offset: 1"),
                        fleet("stores: {s: {type: etcd, endpoints: 'http://other.invalid'}}\n")));
  CHECK(host.id("seq") == 43);
}

TEST_CASE("a stored serial goes on through a reload while its store is down") {
  TestHost host{serials::stored()};
  serials::raise_to(host, "0");
  CHECK(serials::text(host) == "S20260301-001");
  host.store_down = true;
  reload(host, serials::stored());
  CHECK(serials::text(host) == "S20260301-002");
}

std::string stored_daily(const std::string& settings = "") {
  return cat(store_line, "generators: {day: {type: daily, store: s, epoch: 2022-01-01T00:00:00Z", settings,
             "}}");
}

TEST_CASE("a daily counter's wait after a loss lasts through a reload") {
  TestHost host{stored_daily()};
  const std::uint64_t before = host.id("day");
  host.pass(3s);
  host.store->counters.clear();
  const core::Ticket ticket = host.send(core::Next{"day"}, 10s);
  reload(host, stored_daily(GENERATE("", ", increment: 2, offset: 1")));
  host.pass(300ms - 1ms);
  CHECK(host.replies.empty());
  host.pass(200ms);
  CHECK((granted(host, ticket) & UINT32_MAX) > (before & UINT32_MAX));
}

TEST_CASE(
    "a key that was in use before a reload keeps its room when the store loses it, and then refuses it") {
  TestHost host{stored_daily(", max_keys: 1")};
  host.id("day:a");
  reload(host, stored_daily(", max_keys: 1"));
  host.pass(3s);
  const std::string key = host.store->counters.begin()->first;
  host.store->counters.clear();
  host.send(core::Next{"day:a"}, 1ms);
  host.store->refused.insert(key);
  host.pass(3s);
  CHECK_THAT(host.refusal("day:a").message, says("no number"));
  CHECK(host.refusal("day:b").code == Code::too_many_keys);
  CHECK(host.status().generators.at(0).counters->keys == 1);
}

TEST_CASE("a reload keeps the rest of a claim whose number another host has taken over") {
  TestHost host{fleet()};
  core::NodeRecord& record = host.store->nodes.at(0);
  record = {0, record.until + 1h, "other", "", core::ClaimToken{1, record.until}.text()};
  host.pass(5s);
  reload(host, fleet());
  CHECK(host.layout().node_of(host.id()) == 0);
}

TEST_CASE("a stop in the middle of a reload is a clean one, and gives the claim back") {
  TestHost host{fleet()};
  CHECK(host.id("own") == 1);
  host.id();
  host.disk_frozen = true;
  begin_reload(host);
  for (int saves = GENERATE(0, 1, 2); saves > 0; --saves) finish_one_save(host);
  host.disk_frozen = false;
  host.stop();
  CHECK(host.store->nodes.at(0).until <= host.now.wall + 1ms);
  host.start();
  CHECK(host.id("own") == 2);
}

}  // namespace
}  // namespace idmint
