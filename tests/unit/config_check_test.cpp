// Config changes over existing state, recovery from lost state, and the rewind.
#include "daemon/core/config_check/config_warnings.hpp"
#include "protocol/base/text.hpp"
#include "tests/support/cat.hpp"
#include "tests/unit/test_host.hpp"

namespace idmint {
namespace {

std::string with_node(const std::string& settings) {
  return cat("node: 1\ngenerators: {g: {", settings, "}}");
}

void restart_with(TestHost& host, const std::string& yaml) {
  if (host.running()) host.stop();
  host.configure(yaml);
  host.start();
}

TEST_CASE("an epoch in the future is refused") {
  CHECK_THROWS_WITH(TestHost{with_node("type: snowflake, epoch: 2027-01-01T00:00:00Z")},
                    says("idmint.yaml:2") && says("in the future"));
}

TEST_CASE("a change that could repeat or lower IDs is refused, with the difference") {
  const auto [before, after, difference] = GENERATE(table<std::string, std::string, std::string>({
      {"type: snowflake, epoch: 2020-01-01T00:00:00Z", "type: snowflake, epoch: 2020-01-02T00:00:00Z",
       "epoch: 2020-01-01T00:00:00.000Z (1577836800000) -> 2020-01-02T00:00:00.000Z"},
      {"type: snowflake", "type: snowflake, tick: 10ms", "tick: 1ms -> 10ms"},
      {"type: snowflake", "type: snowflake, layout: 'time:41,node:5,sequence:12'",
       "-> time:41,node:5,sequence:12"},
      {"type: snowflake", "type: sequence", "type: snowflake -> sequence"},
      {"type: daily, utc_offset: '+08:00'", "type: daily", "utc_offset: +08:00 -> +00:00"},
      {"type: daily", "type: daily, utc_offset: '+12:00', epoch: 2022-01-01T12:00:00Z",
       "utc_offset: +00:00 -> +12:00"},
      {"type: daily, increment: 2", "type: daily", "increment: 2 -> 1"},
      {"type: sequence, increment: 4", "type: sequence, increment: 4, offset: 2", "offset: 1 -> 2"},
  }));
  TestHost host{with_node(before)};
  const auto issued = host.id("g");
  CHECK_THROWS_WITH(restart_with(host, with_node(after)), says(difference));

  // Leaving it out for a while forgets nothing.
  restart_with(host, "generators: {g: {type: uuid7}}");
  restart_with(host, "generators: {other: {type: sequence}}");
  CHECK_THROWS_WITH(restart_with(host, with_node(after)), says(difference));
  restart_with(host, with_node(before));
  CHECK(host.id("g") > issued);
}

TEST_CASE("a safe change is allowed, and IDs go on rising") {
  const auto [before, after] = GENERATE(table<std::string, std::string>({
      {"type: snowflake", "type: snowflake, epoch: 0"},
      {"type: snowflake", "type: snowflake, layout: 'time:41,node:10,sequence:12'"},
      {"type: sequence", "type: snowflake"},
      {"type: sequence", "type: sequence, increment: 2, offset: 2"},
      {"type: sequence, increment: 4", "type: sequence, increment: 3, start_after: 500"},
      {"type: daily", "type: daily, utc_offset: '+01:00'"},
  }));
  TestHost host{with_node(before)};
  const auto issued = host.id("g");
  restart_with(host, with_node(after));
  CHECK(host.id("g") > issued);
}

TEST_CASE("a start_after that excused a change outlives its line") {
  TestHost host{with_node("type: sequence, increment: 4")};
  host.id("g");
  restart_with(host, with_node("type: sequence, start_after: 500"));
  restart_with(host, with_node("type: sequence"));
  CHECK(host.id("g") == 501);
}

TEST_CASE("any start_after outlives its line, until a rewind is told to drop it") {
  TestHost host{with_node("type: sequence, start_after: 500")};
  host.stop();
  CHECK_THROWS_WITH(host.rewind({"g"}), says("lower or remove it first"));
  restart_with(host, with_node("type: sequence, start_after: 5"));
  CHECK(host.status().generators.at(0).floor == 500);
  host.stop();
  CHECK_THROWS_WITH(host.rewind({"h"}), says("has no floor"));
  CHECK_THAT(host.rewind({"g"}), says("drop the floor of \"g\", 500"));
  host.start();
  CHECK(host.id("g") == 6);
}

TEST_CASE("a snowflake that takes over from one with an earlier epoch is held") {
  TestHost host{with_node("type: snowflake")};
  const std::uint64_t last = host.id("g");
  restart_with(host, "node: 3\ngenerators: {h: {type: snowflake, epoch: 2020-01-01T00:00:00Z}}");
  CHECK_THAT(host.refusal("h").message, says("\"g\" has left the config"));
  restart_with(host, "node: 3\ngenerators: {same: {type: snowflake}}");
  CHECK(host.id("same") > last);
}

TEST_CASE("a daily generator that is renamed within a second goes on above its IDs") {
  TestHost host{with_node("type: daily"), noon + 300ms};
  Ids ids = host.ids("g", 5);
  for (const std::string name : {"h", "g"}) {
    restart_with(host, "generators: {" + name + ": {type: daily}}");
    CHECK(host.id(name) > ids.back());
    ids = host.ids(name, 10);
  }
}

TEST_CASE("a floor that was accepted under a wrong clock doesn't stop the next start") {
  TestHost host{with_node("type: snowflake")};
  host.stop();
  host.step_clock(std::chrono::days{30});
  const Layout layout{"twitter"};
  const std::uint64_t floor = layout.lower_bound(layout.tick_at(host.now.wall + 1h));
  host.configure(with_node("type: snowflake, start_after: " + std::to_string(floor)));
  host.start();
  host.kill();
  host.step_clock(std::chrono::days{-30});
  CHECK_NOTHROW(host.start());
}

TEST_CASE("what has never been able to issue is free to change") {
  TestHost host{"generators: {g: {type: snowflake}, h: {type: sequence, increment: 2}}"};
  restart_with(host, "node: 3\ngenerators: {g: {type: snowflake, layout: js53}, h: {type: sequence}}");
  CHECK(host.id("g") < std::uint64_t{1} << 53U);
  CHECK(host.id("h") == 1);
}

TEST_CASE("state made anew with --not-before repeats nothing") {
  TestHost host{"node: 39", noon + 300ms};
  const Ids before{host.id("snowflake"), host.id("daily"), host.id("uuid7")};
  host.kill();
  host.step_clock(-1h);
  host.init(noon + 301ms);
  host.start();
  CHECK(host.id("snowflake") > before[0]);
  CHECK(host.id("daily") > before[1]);
  CHECK(host.id("uuid7") > before[2]);

  CHECK_THAT(host.refusal("sequence:key").message, says("idmint raise sequence --above"));
  host.raise("sequence", 3);
  host.raise("sequence", 700);  // a correction counts for the keys too
  host.crash_and_start();
  CHECK(host.id("sequence") == 701);
  CHECK(host.id("sequence:key") == 701);
}

TEST_CASE("a layout that had ended before it was first used is free to change") {
  TestHost host{with_node("type: snowflake, layout: 'time:30,node:10,sequence:12'")};
  CHECK(host.refusal("g").code == Code::exhausted);
  restart_with(host, with_node("type: snowflake, layout: js53"));
  CHECK(host.id("g") < std::uint64_t{1} << 53U);
}

TEST_CASE("a raise that dates IDs ahead says so") {
  TestHost host;
  const auto raise_to = [&](UnixMs time) {
    const core::Raise raise{"snowflake", host.layout().lower_bound(host.layout().tick_at(time))};
    return std::get<core::Confirmation>(host.ask(raise)).message;
  };
  CHECK_THAT(raise_to(noon), !says("ahead"));
  CHECK_THAT(raise_to(noon + 72h), says("3.0 days ahead"));
}

TEST_CASE("no rewind goes back into the time of a lost state") {
  TestHost host{"node: 1"};
  host.kill();
  host.init(noon + 48h);
  host.configure("node: 2");
  CHECK_THROWS_WITH(host.rewind(), says("replaces a lost one"));

  host.step_clock(96h);
  host.start();
  host.id();
  host.stop();
  host.step_clock(-48h);
  host.configure("node: 3");
  host.rewind();
  host.start();
  CHECK(host.lead() == 0ms);
}

TEST_CASE("a retired number is not claimed from a pool that has no record of it") {
  TestHost host{"node: 0"};
  host.step_clock(48h);
  host.id();
  host.stop();
  host.step_clock(-48h);
  host.configure(cat(store_line, "node: {store: s, from: 0, to: 9}"));
  CHECK_THAT(host.rewind(), says("before 2026-03-03T12:00:00.001Z: 0"));
  host.start();
  CHECK(host.layout().node_of(host.id()) == 1);
}

TEST_CASE("after a rewind, a day that used up a counter exhausts only that day") {
  TestHost host{"generators: {g: {type: daily, increment: 65535, offset: 65535}}"};
  host.step_clock(48h);
  host.ids("g", 65'537);
  host.stop();
  host.step_clock(-48h);
  host.rewind();
  host.start();
  CHECK((host.id("g") & UINT32_MAX) == 65'535);
  host.pass(48h);
  CHECK(host.refusal("g").code == Code::exhausted);
  CHECK(host.problems() == Codes{"exhausted"});
}

TEST_CASE("a rewind needs a new node number, and the future then passes without a repeat") {
  constexpr Millis mistake = std::chrono::days{5};
  TestHost host{"node: 1"};
  host.step_clock(mistake);
  Ids future = host.ids("daily", 50);
  host.pass(24h);
  host.id("daily");
  host.stop();
  host.step_clock(-mistake);

  CHECK_THROWS_WITH(host.rewind(), says("never used"));
  host.configure("node: 2");
  host.rewind();
  CHECK_THROWS_WITH(restart_with(host, "node: 1"), says("retired"));
  restart_with(host, "node: 2");
  CHECK(host.lead() == 0ms);
  CHECK(host.problems().empty());

  host.pass(noon + mistake - host.now.wall);
  CHECK(host.id("daily") > future.back());
  host.pass(48h);
  CHECK((host.id("daily") & UINT32_MAX) == 1);
}

}  // namespace
}  // namespace idmint
