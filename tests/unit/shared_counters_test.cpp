// Shared counters, against a store in memory.
#include "tests/support/cat.hpp"
#include "tests/unit/test_host.hpp"

namespace idmint {
namespace {

std::string shared(const std::string& settings = "") {
  return cat(store_line, "generators: {seq: {type: sequence, store: s", settings,
             "}, day: {type: daily, store: s, epoch: 2022-01-01T00:00:00Z}, local: {type: sequence}}");
}

TEST_CASE("a shared sequence adopts a counter, and only a raise makes one") {
  TestHost host{shared()};
  host.await_join();
  CHECK(host.problems() == Codes{"counter_missing"});
  CHECK_THAT(host.refusal("seq").message, says("idmint raise seq --above"));
  CHECK(host.refusal("seq:misspelt").code == Code::unavailable);
  CHECK(host.store->counters.empty());
  host.raise("seq", 90);
  CHECK(host.id("seq") == 91);

  host.store->counters["key"] = 7;
  CHECK(host.id("seq:key") == 8);
  CHECK(host.problems().empty());
}

TEST_CASE("start_after raises a shared counter that is below it") {
  TestHost host{shared(", start_after: 5000")};
  host.store->counters["key"] = 7;
  CHECK(host.id("seq:key") == 5001);
}

TEST_CASE("a shared counter that falls or vanishes goes on from its mark, also after a reboot") {
  TestHost host{shared(GENERATE("", ", start_after: 10"))};
  host.store->counters["key"] = host.store->marks["key"] = 59;
  CHECK(host.id("seq:key") == 60);
  host.lose_power();
  host.store->counters["key"] = 81;
  if (GENERATE(false, true)) host.store->counters.clear();
  host.store->counters["seq"] = host.store->marks["seq"] = 0;
  host.start();
  CHECK(host.id("seq:key") == 92);
  CHECK(host.times_logged("it goes on from its mark") == 1);
  CHECK(host.problems().empty());
}

TEST_CASE("start_after never hides that a counter fell, or has gone, with its mark") {
  TestHost host{shared(", start_after: 5000, segment: 1")};
  host.store->counters = {{"seq", 0}, {"key", 7}};
  CHECK(host.id("seq:key") == 5001);
  host.store->counters["key"] = 7;
  if (GENERATE(false, true)) host.store->counters.erase("key");
  host.store->marks.erase("key");
  CHECK_THAT(host.refusal("seq:key").message, says("lost data"));
}

TEST_CASE("a raise that knows nothing of a loss does not hide it") {
  TestHost host{shared(", segment: 1")};
  host.raise("seq:key", 0);
  host.ids("seq:key", 10);
  host.store->counters["key"] = 5;
  if (GENERATE(false, true)) host.store->counters.erase("key");
  host.store->marks.erase("key");
  CHECK_THAT(host.refused(core::Raise{"seq:key", 0}), says("lost data"));
  CHECK_THAT(host.refusal("seq:key").message, says("lost data"));
}

TEST_CASE("a small start_after still moves a counter that a narrower sequence could use") {
  TestHost host{
      cat(store_line,
          "generators: {a: {type: sequence, store: s, start_after: 1000}, b: {type: sequence, store: "
          "s, max: 2147483647}}")};
  host.store->counters["key"] = 5;
  CHECK(host.id("a:key") == 1001);
}

TEST_CASE("a daily counter's loss is reported once, also across a restart") {
  TestHost host{shared()};
  host.raise("seq", 0);
  host.ids("day", 500);
  host.pass(3s);
  host.store->counters["day:2026:03:01"] = 5;  // It vanished, and another host has made it anew.
  CHECK((host.id("day") & UINT32_MAX) > 500);
  CHECK(host.problems() == Codes{"duplicates_possible"});
  host.ask(core::Acknowledge{});
  host.crash_and_start();
  host.id("day");
  CHECK(host.problems().empty());
}

TEST_CASE("duplicates are possible from when a counter that fell was last seen, however late that is found") {
  struct Case {
    std::string name;
    std::string key;
    UnixMs from_after_restart;
  };
  const Case counter = GENERATE(Case{"day", "day:2026:03:01", noon - 36h}, Case{"seq", "seq", UnixMs{}});
  const bool restarts = GENERATE(false, true);
  TestHost host{cat(slow_store_line,
                    "generators: {seq: {type: sequence, store: s, segment: 1},"
                    " day: {type: daily, store: s, epoch: 2022-01-01T00:00:00Z}}")};
  host.await_join();
  host.raise("seq", 0);
  host.pass(1h);
  const UnixMs first_asked_at = host.now.wall;
  host.ids(counter.name, 50);
  host.pass(1s);
  const UnixMs fell_at = host.now.wall;
  host.store->counters[counter.key] = 5;
  host.store->marks.erase(counter.key);
  host.pass(1h);
  if (restarts) host.restart();
  host.pass(1min);
  host.send(core::Next{counter.name});
  host.pass(1s);

  const auto spans = host.stored_state().host.possible_duplicates;
  REQUIRE(spans.size() == 1);
  const core::TimeSpan span = spans.begin()->second;
  CHECK(span.until >= fell_at + 1h);
  CHECK(span.from <= fell_at);
  CHECK(span.from >= (restarts ? counter.from_after_restart : first_asked_at) - 30s);
  if (restarts) CHECK(span.from <= counter.from_after_restart);
}

TEST_CASE("a segment is not used until the state remembers it") {
  TestHost host{shared()};
  host.store->counters["key"] = 0;
  host.disk_frozen = true;
  CHECK(host.refusal("seq:key").code == Code::unavailable);
}

TEST_CASE("a hung store delays only what needs it, and its segments last to their end") {
  TestHost host{shared()};
  host.raise("seq", 0);
  host.id("seq");
  host.waited = 0ms;
  host.store_hung = true;
  CHECK(host.ids("seq", 31).back() == 32);
  const core::Ticket stuck = host.send(core::Next{"seq"});
  CHECK(host.id("local") == 1);
  CHECK(host.waited == 0ms);
  host.pass(4s);
  CHECK(std::get<Refusal>(host.replies.at(stuck)).code == Code::unavailable);
  CHECK(!host.problems().empty());
  host.store_hung = false;
  host.settle();
  CHECK(host.id("seq") == 33);
}

TEST_CASE("an idle sequence keeps a spare segment for an outage") {
  TestHost host{shared()};
  host.store->counters["seq"] = 100;
  host.pass(1min);
  CHECK(host.store->counters["seq"] == 132);
  host.store->counters["seq"] = 500;
  (GENERATE(true, false) ? host.store_down : host.store_hung) = true;
  host.pass(1min);
  CHECK(std::holds_alternative<core::Confirmation>(host.ask(core::Ready{{"seq"}})));
  CHECK(host.id("seq") == 101);
}

TEST_CASE("a spare segment leaves no gap on one host, and does not hide a raise on another") {
  TestHost host{shared()};
  host.raise("seq", 10);
  host.await_join();
  REQUIRE(host.store->counters["seq"] == 42);
  const bool is_raised = GENERATE(false, true);
  if (is_raised) TestHost{shared(", segment: 1"), host}.raise("seq", 1000);
  const Ids ids = host.ids("seq", 100);
  CHECK(ids.front() == (is_raised ? 1001 : 11));
  CHECK(ids.back() == ids.front() + 99);
}

TEST_CASE("no spare segment is taken during a pause, or with segments of one ID") {
  const bool is_paused = GENERATE(false, true);
  TestHost host{shared(is_paused ? "" : ", segment: 1")};
  if (is_paused) host.ask(core::Pause{"seq"});
  host.raise("seq", 10);
  host.pass(1min);
  CHECK(host.store->counters["seq"] == 10);
}

TEST_CASE("calls to a failing store back off") {
  TestHost host{shared()};
  host.store_down = true;
  host.pass(1min);
  CHECK(host.status().stores.at(0).health.failures < 70);
}

TEST_CASE("a shared daily segment expires") {
  TestHost host{shared()};
  host.take("day", 100);
  host.id("day");
  const std::uint64_t given = host.store->counters.at("day:2026:03:01");
  host.pass(2s);
  CHECK((host.id("day") & UINT32_MAX) == given + 1);
}

TEST_CASE("a daily counter that vanishes is put back") {
  TestHost host{shared()};
  const std::uint64_t before = host.id("day");
  host.wall_frozen = GENERATE(false, true);
  host.store->counters.clear();
  CHECK((host.id("day") & UINT32_MAX) > (before & UINT32_MAX));
}

TEST_CASE("a late reply of yesterday is not used today") {
  TestHost host{shared(), noon + 12h - 1ms};
  host.store->counters["day:2026:03:01"] = 500;
  host.store_hung = true;
  const core::Ticket ticket = host.send(core::Next{"day"});
  host.pass(1ms);
  host.step(core::Wake{});
  host.store_hung = false;
  host.settle();
  CHECK((std::get<Grant>(host.replies.at(ticket)).run.first & UINT32_MAX) == 1);
}

}  // namespace
}  // namespace idmint
