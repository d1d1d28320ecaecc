// Pauses, the preview of a raise, and the history of a node number.
#include "daemon/core/nodes/node_history.hpp"
#include "tests/support/cat.hpp"
#include "tests/unit/test_host.hpp"

namespace idmint {
namespace {

constexpr std::uint64_t a_snowflake = 1'098'230'906'194'546'688;

TEST_CASE("pause: it is confirmed once it is durable, and lasts through a power cut") {
  TestHost host;
  host.id("sequence");
  host.disk_frozen = true;
  const core::Ticket pause = host.send(core::Pause{});
  CHECK(!host.replies.contains(pause));
  CHECK(!host.replies.contains(host.send(core::Next{"sequence"})));
  host.disk_frozen = false;
  host.settle();
  REQUIRE(std::holds_alternative<core::Confirmation>(host.replies.at(pause)));

  host.lose_power();
  host.start();
  CHECK(host.problems() == Codes{"paused"});
  for (const char* name : {"snowflake", "sequence", "sequence:key", "daily", "uuid7"})
    CHECK_THAT(host.refusal(name).message, says("idmint resume"));
  CHECK_THAT(host.refused(core::Ready{}), says("paused"));

  host.confirmed(core::Resume{});
  host.crash_and_start();
  CHECK(host.problems().empty());
  host.id("sequence");
}

TEST_CASE("pause: requests wait through a short one in their order, and a long one refuses at once") {
  TestHost host;
  host.confirmed(core::Pause{"sequence"});
  const core::Ticket first = host.send(core::Next{"sequence"});
  const core::Ticket gone = host.send(core::Next{"sequence"});
  const core::Ticket second = host.send(core::Next{"sequence"});
  host.step(core::Gone{gone});
  host.pass(4s);
  host.confirmed(core::Resume{"sequence"});
  CHECK(std::get<Grant>(host.replies.at(first)).run.first == 1);
  CHECK(std::get<Grant>(host.replies.at(second)).run.first == 2);
  CHECK(!host.replies.contains(gone));

  host.confirmed(core::Pause{"sequence"});
  host.pass(58s);
  host.confirmed(core::Pause{"sequence"});
  host.waited = 0ms;
  CHECK(host.refusal("sequence").code == Code::unavailable);
  CHECK(host.waited == 2s);
  host.restart();
  CHECK_THAT(host.refusal("sequence").message, says("`idmint resume sequence`"));
  host.step_clock(-1h);
  host.refusal("sequence");
  CHECK(host.waited == 2s);
}

TEST_CASE("pause: one generator's waiters don't hold up another that shares its cursor") {
  TestHost host{"node: 1\ngenerators: {a: {type: snowflake}, b: {type: snowflake}}"};
  host.confirmed(core::Pause{"a"});
  const core::Ticket waiting = host.send(core::Next{"a"});
  host.id("b");
  CHECK(host.waited == 0ms);
  CHECK(!host.replies.contains(waiting));
  host.confirmed(core::Ready{{"b"}});
}

TEST_CASE("pause: a request that was already waiting gets no ID") {
  TestHost host;
  host.disk_frozen = true;
  const core::Ticket early = host.send(core::Next{"sequence:new"});
  host.send(core::Pause{});
  host.disk_frozen = false;
  host.settle();
  host.pass(5s);
  CHECK_THAT(std::get<Refusal>(host.replies.at(early)).message, says("paused"));
}

TEST_CASE("pause: requests wait through the recovery of a restored state, and go on above the raise") {
  TestHost host;
  host.confirmed(core::Pause{});
  const core::Ticket waiting = host.send(core::Next{"sequence"});
  host.confirmed(core::Adopt{true});
  const core::Ticket later = host.send(core::Next{"sequence:key"});
  host.raise("sequence", 500);
  host.confirmed(core::Resume{});
  for (const core::Ticket ticket : {waiting, later})
    CHECK(std::get<Grant>(host.replies.at(ticket)).run.first == 501);
}

TEST_CASE("pause: one generator can be resumed while the others stay paused") {
  TestHost host;
  host.confirmed(core::Pause{});
  CHECK_THAT(host.confirmed(core::Resume{"uuid7"}).message, says(R"(still paused: "daily")"));
  host.crash_and_start();
  host.id("uuid7");
  host.refusal("sequence");
  CHECK_THAT(host.refused(core::Resume{"sequenze"}), says("did you mean"));
  CHECK_THAT(host.refused(core::Pause{"sequence:key"}), says("whole generator"));
  host.confirmed(core::Resume{});
  host.id("sequence");
}

TEST_CASE("pause: it is kept for a generator that leaves the config, and can be ended meanwhile") {
  const std::string both = "generators: {a: {type: sequence}, b: {type: sequence}, c: {type: uuid7}}";
  TestHost host{both};
  for (const char* name : {"a", "b"}) host.confirmed(core::Pause{name});
  host.configure("generators: {c: {type: uuid7}}");
  host.restart();
  CHECK(host.problems().empty());
  host.confirmed(core::Resume{"b"});
  host.configure(both);
  host.restart();
  host.refusal("a");
  host.id("b");
}

TEST_CASE("pause: only a paused state has the record, whose bytes never change") {
  TestHost host;
  host.confirmed(core::Pause{"sequence"});
  const std::string record = golden("record-paused");
  CHECK_THAT(host.disk.contents().at(0).value(), says(record));
  host.confirmed(core::Resume{});
  CHECK_THAT(host.disk.contents().at(0).value(), !says(record.substr(0, 4)));
}

struct Plan {
  std::string message;
  Codes warnings;
};

Plan preview(TestHost& host, const std::string& name, std::uint64_t above, const std::string& text = "") {
  const core::Confirmation done = host.confirmed(core::PreviewRaise{{name, above, text}});
  return {done.message, texts_of(done.warnings, &core::Finding::code)};
}

TEST_CASE("preview: it gives a local counter's values, warns of mistakes, and changes nothing") {
  TestHost host{"generators: {s: {type: sequence, max_keys: 2}, small: {type: sequence, max: 1000}}"};
  host.ids("s", 3);
  host.ids("s:known", 7);
  host.restart();
  CHECK_THAT(preview(host, "s", 52'000).message, says("is at 3, and would be at 52000"));
  CHECK_THAT(preview(host, "s:known", 2).message, says("is at 7, and would be at 7"));
  CHECK(preview(host, "s", 900'000'000).warnings.empty());
  CHECK(preview(host, "s:known", 100).warnings.empty());
  CHECK(preview(host, "s", a_snowflake).warnings == Codes{"huge_jump"});
  CHECK(preview(host, "small", 900).warnings == Codes{"huge_jump"});
  CHECK(preview(host, "s:knwon", 100).warnings == Codes{"new_key"});
  CHECK_THAT(host.refused(core::PreviewRaise{{"small", 1000}}), says("its max"));

  CHECK(host.id("s") == 4);
  CHECK(host.id("s:other") == 1);
  CHECK_THAT(host.refused(core::PreviewRaise{{"s:third", 1}}), says("max_keys"));
  host.raise("s", 50'000'000'000);
  CHECK(preview(host, "s", 60'000'000'000).warnings.empty());
}

TEST_CASE("preview: it warns of timestamps far ahead, and moves none") {
  TestHost host;
  const std::string name = GENERATE("snowflake", "daily", "daily:key");
  const Layout& layout = host.layout(name);
  const std::uint64_t soon = layout.lower_bound(layout.tick_at(noon + 5s));
  const Plan plan = preview(host, name, soon);
  CHECK_THAT(plan.message, says(cat("is at 0, and would be at ", soon)));
  CHECK(plan.warnings.empty());
  CHECK(preview(host, name, layout.lower_bound(layout.tick_at(noon + 10min))).warnings == Codes{"huge_jump"});
  CHECK(host.id(name) < soon);
  CHECK_THAT(host.refused(core::PreviewRaise{{"uuid7", 1}}), says("UUIDs"));
}

TEST_CASE("preview: it reads a stored counter, and makes none") {
  TestHost host{cat(store_line, "generators: {s: {type: sequence, store: s, create_keys: true}}")};
  CHECK_THAT(preview(host, "s", 10).message, says("is missing, and would be at 10"));
  host.raise("s", 10);
  host.id("s:key");
  host.pass(1s);
  host.store->counters["key"] = 700;
  const auto stored = host.store->counters;
  CHECK_THAT(preview(host, "s:key", 900).message, says("is at 700, and would be at 900"));
  CHECK(preview(host, "s:kye", 900).warnings == Codes{"new_key"});
  CHECK(preview(host, "s", a_snowflake).warnings == Codes{"huge_jump"});
  CHECK(host.store->counters == stored);

  host.store->locked.insert("key");
  CHECK_THAT(host.refused(core::PreviewRaise{{"s:key", 900}}), says("locked"));
  host.store->locked.clear();

  host.store_down = true;
  CHECK_THAT(host.refused(core::PreviewRaise{{"s", 900}}), says("connection refused"));
}

TEST_CASE("preview: it warns of a serial's later date, and stays in the present one") {
  const std::string store = GENERATE("", ", store: s");
  TestHost host{
      cat(store_line, "generators: {no: {type: serial, format: 'S{yyyy}{MM}{dd}-{n:3}'", store, "}}")};
  CHECK(preview(host, "no", 0).warnings.empty());
  CHECK(host.store->counters.empty());
  host.raise("no", 5);
  const Plan plan = preview(host, "no", 0, "S20260301-077");
  CHECK_THAT(plan.message, says("above S20260301-077") && says("is at 5, and would be at 77"));
  CHECK(plan.warnings.empty());
  CHECK(preview(host, "no", 0, "S20260302-001").warnings == Codes{"huge_jump"});
  CHECK(host.config.generators.front().show(host.id("no")) == "S20260301-006");
}

std::string pool_of_one() {
  return cat(slow_store_line, "node: {store: s, from: 3, to: 3}\ngenerators: {snowflake: {type: snowflake}}");
}

std::string maker_of(const TestHost& host, std::uint64_t id) {
  const UnixMs time = host.layout().time_of(id);
  for (const core::Tenure& tenure : history_in(host.store->nodes.at(3)))
    if (tenure.from <= time && time < tenure.until) return tenure.host;
  return "none";
}

// Takes the number under that name, once the last claim has ended.
void come_back_as(TestHost& host, const std::string& name) {
  host.pass(20min);
  host.host_name = name;
  host.init();
  host.start();
}

TEST_CASE("history: it follows a number through stops, crashes and renewals") {
  TestHost host{pool_of_one()};
  const std::uint64_t first = host.id();
  const std::uint64_t earlier = first - (std::uint64_t{60'000} << 22U);
  host.stop();
  come_back_as(host, "b");
  const std::uint64_t second = host.id();
  host.crash_and_start();
  if (GENERATE(false, true)) host.pass(2min);
  const std::uint64_t third = host.id();
  GENERATE(false, true) ? host.stop() : host.lose_power();
  come_back_as(host, "c");
  const std::uint64_t fourth = host.id();
  host.restart();

  CHECK(texts_of(Ids{earlier, first, second, third, fourth, host.id()}, [&](std::uint64_t id) {
          return maker_of(host, id);
        }) == Codes{"none", "host", "b", "b", "c", "c"});
  CHECK(history_in(host.store->nodes.at(3)).size() == 3);
}

TEST_CASE("history: it has no host for the time of a record that keeps none, or for the oldest") {
  TestHost host{pool_of_one()};
  const std::uint64_t old = host.id();
  host.stop();
  core::NodeRecord& record = host.store->nodes.at(3);
  record = {3, record.until, "released", layouts_in(record), "12345"};
  Ids ids;
  for (std::size_t turn = 0; turn <= core::most_tenures; ++turn) {
    come_back_as(host, cat("host ", turn));
    ids.push_back(host.id());
    CHECK(maker_of(host, old) == "none");
    host.stop();
  }
  CHECK(maker_of(host, ids.at(0)) == "none");
  CHECK(maker_of(host, ids.at(1)) == "host 1");
}

}  // namespace
}  // namespace idmint
