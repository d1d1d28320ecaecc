// Shared counters, against a store in memory.
#include "tests/support/cat.hpp"
#include "tests/unit/story.hpp"

namespace idmint {
namespace {

std::string shared(const std::string& settings = "") {
  return cat(store_line, "generators: {seq: {type: sequence, store: s", settings,
             "}, day: {type: daily, store: s, epoch: 2022-01-01T00:00:00Z}, local: {type: sequence}}");
}

TEST_CASE("a shared sequence adopts a counter, and only a raise makes one") {
  Story host{shared()};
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

TEST_CASE("start_after lifts a shared counter that is below it") {
  Story host{shared(", start_after: 5000")};
  host.store->counters["key"] = 7;
  CHECK(host.id("seq:key") == 5001);
}

TEST_CASE("a shared counter that falls or vanishes stops the sequence, across restarts, until it is raised") {
  Story host{shared()};
  host.store->counters["key"] = 59;
  CHECK(host.id("seq:key") == 60);
  host.lose_power();
  if (GENERATE(false, true)) {
    host.store->counters["key"] = 81;
  } else {
    host.store->counters.clear();
  }
  host.store->counters["seq"] = 0;
  host.start();
  CHECK_THAT(host.refusal("seq:key").message, says("lost data"));

  host.store->counters["key"] = 500;  // other writers carry it past what we remember
  host.crash_and_start();
  CHECK(host.problems() == Codes{"counter_lost"});
  CHECK(host.refusal("seq:key").code == Code::unavailable);
  host.store->counters["key"] = 81;
  host.raise("seq:key", 85);
  CHECK(host.id("seq:key") == 92);
}

TEST_CASE("start_after never makes a counter that has gone, nor hides that it fell") {
  Story host{shared(", start_after: 5000")};
  host.store->counters["key"] = 7;
  host.store_hung = true;
  const core::Ticket ticket = host.send(core::Next{"seq:key"});
  host.step(core::Done{0, host.store->apply(std::exchange(host.effects.jobs, {}).at(0).job)});
  const bool gone = GENERATE(false, true);
  host.store->counters["key"] = 7;
  if (gone) host.store->counters.clear();
  host.store_hung = false;
  host.settle();
  CHECK_THAT(std::get<Refusal>(host.replies.at(ticket)).message, says("lost data"));
  CHECK(host.store->counters.contains("key") == !gone);
}

TEST_CASE("a raise that knows nothing of a loss does not hide it") {
  Story host{shared()};
  host.raise("seq:key", 0);
  host.id("seq:key");
  host.store->counters["key"] = 5;
  if (GENERATE(false, true)) host.store->counters.erase("key");
  CHECK_THAT(std::get<Refusal>(host.ask(core::Raise{"seq:key", 0})).message, says("lost data"));
  CHECK_THAT(host.refusal("seq:key").message, says("lost data"));
}

TEST_CASE("a small start_after still moves a counter that a narrower sequence could use") {
  Story host{cat(store_line,
                 "generators: {a: {type: sequence, store: s, start_after: 1000}, b: {type: sequence, store: "
                 "s, max: 2147483647}}")};
  host.store->counters["key"] = 5;
  CHECK(host.id("a:key") == 1001);
}

TEST_CASE("a daily counter's loss is reported once, also across a restart") {
  Story host{shared()};
  host.raise("seq", 0);
  host.ids("day", 500);
  host.pass(3s);
  host.store->counters.erase("day:2026:03:01");
  host.id("day");
  CHECK(host.problems() == Codes{"duplicates_possible"});
  host.ask(core::Acknowledge{});
  host.crash_and_start();
  host.id("day");
  CHECK(host.problems().empty());
}

TEST_CASE("a segment is not used until the state remembers it") {
  Story host{shared()};
  host.store->counters["key"] = 0;
  host.disk_frozen = true;
  CHECK(host.refusal("seq:key").code == Code::unavailable);
}

TEST_CASE("a hung store delays only what needs it, and its segments last to their end") {
  Story host{shared()};
  host.raise("seq", 0);
  host.id("seq");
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
  Story host{shared()};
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
  Story host{shared()};
  Story other{shared(), noon, host.store};
  host.raise("seq", 10);
  REQUIRE(host.store->counters["seq"] == 42);
  const bool is_raised = GENERATE(false, true);
  if (is_raised) other.raise("seq", 1000);
  const Ids ids = host.ids("seq", 100);
  CHECK(ids.front() == (is_raised ? 1033 : 11));
  CHECK(ids.back() == ids.front() + 99);
}

TEST_CASE("no spare segment is taken during a pause, or with segments of one ID") {
  const bool is_paused = GENERATE(false, true);
  Story host{shared(is_paused ? "" : ", segment: 1")};
  if (is_paused) host.ask(core::Pause{"seq"});
  host.raise("seq", 10);
  host.pass(1min);
  CHECK(host.store->counters["seq"] == 10);
}

TEST_CASE("calls to a failing store back off") {
  Story host{shared()};
  host.store_down = true;
  host.pass(1min);
  CHECK(host.status().stores.at(0).health.failures < 60);
}

TEST_CASE("a shared daily segment expires") {
  Story host{shared()};
  host.take("day", 100);
  host.id("day");
  const std::uint64_t given = host.store->counters.at("day:2026:03:01");
  host.pass(2s);
  CHECK((host.id("day") & UINT32_MAX) == given + 1);
}

TEST_CASE("after a loss a daily counter waits out the expiry, and goes on in a later second") {
  Story host{shared()};
  const std::uint64_t before = host.id("day");
  host.wall_frozen = GENERATE(false, true);
  host.store->counters.clear();
  const std::uint64_t after = host.id("day");
  CHECK(host.waited == 3s);
  CHECK(after >> 32U > before >> 32U);
}

TEST_CASE("a late reply of yesterday is not used today") {
  Story host{shared(), noon + 12h - 1ms};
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
