// The watermark, bursts, clock steps and the stalled disk.

#include "protocol/base/text.hpp"
#include "tests/support/cat.hpp"
#include "tests/unit/test_host.hpp"

namespace idmint {
namespace {

constexpr std::uint32_t whole_tick = 1U << 20U;
constexpr Millis two_years = std::chrono::days{730};

std::string with_layout(const std::string& settings, const std::string& clock = "{}") {
  return cat("node: 1\nclock: ", clock, "\ngenerators: {snowflake: {type: snowflake, ", settings, "}}");
}

TEST_CASE("IDs keep rising while the clock steps back and returns") {
  const std::string name = GENERATE("snowflake", "daily", "uuid7");
  TestHost host;
  Ids ids{host.id(name)};
  host.step_clock(-5ms);
  ids.push_back(host.id(name));
  host.step_clock(5ms);
  ids.push_back(host.id(name));
  CHECK(increasing(ids));
  CHECK(host.waited == 0ms);
}

TEST_CASE("under refuse, a rollback is an error that names the milliseconds, also after a restart") {
  TestHost host{"node: 39\nclock: {on_rollback: refuse}"};
  const auto before = host.id();
  host.step_clock(-5ms);
  CHECK(host.refusal().code == Code::clock_rollback);
  CHECK_THAT(host.refusal().message, says("5 ms"));
  CHECK(host.problems() == Codes{"clock_rollback"});
  CHECK(host.id("sequence") == 1);
  host.restart();
  CHECK(host.refusal().code == Code::clock_rollback);
  host.step_clock(5ms);
  CHECK(host.id() > before);
}

TEST_CASE("the lead after a crash is not a rollback") {
  TestHost host{"node: 39\nclock: {on_rollback: refuse}"};
  host.id();
  host.crash_and_start();
  CHECK(host.lead() == 3s);
  CHECK(host.problems().empty());
  host.pass(3001ms);
  CHECK(host.lead() == 0ms);
}

TEST_CASE("IDs keep rising after a crash or a stop, and a start an hour earlier") {
  const std::string name = GENERATE("snowflake", "daily", "uuid7");
  const bool clean = GENERATE(false, true);
  TestHost host;
  Ids ids;
  for (int i = 0; i < 200; ++i, host.pass(10ms)) ids.push_back(host.id(name));
  clean ? host.stop() : host.lose_power();
  host.step_clock(-1h);
  host.start();
  ids.push_back(host.id(name));
  CHECK(increasing(ids));
  CHECK(host.waited == 0ms);
  CHECK(host.problems() == Codes{"clock_lead"});
}

TEST_CASE("a full tick and a rollback give an answer at once") {
  TestHost host;
  const Run full = host.take("snowflake", whole_tick);
  host.step_clock(-1h);
  CHECK(host.id() > full.at(full.count - 1));
  CHECK(host.waited == 0ms);
}

TEST_CASE("a jump of two years leaves no trace in an ID or in the state") {
  TestHost host;
  host.id();
  host.step_clock(two_years);
  host.pass(10s);
  CHECK(host.layout().time_of(host.id()) == noon + 10s);
  CHECK(host.problems() == Codes{"clock_jump"});
  CHECK(host.stored_state().host.watermark <= noon + 13s);

  SECTION("even across a restart") {
    host.restart();
    CHECK(host.layout().time_of(host.id()) <= noon + 11s);
    CHECK(host.problems() == Codes{"clock_jump"});
  }
  host.step_clock(-two_years);
  CHECK(host.problems().empty());
  host.crash_and_start();
  CHECK(host.lead() <= 3s);
  CHECK(host.stored_state().host.clock <= host.now.wall);
}

TEST_CASE("a jump is followed up to max_jump, and at a start up to max_downtime") {
  TestHost host;
  host.step_clock(std::chrono::days{6});
  CHECK(host.lead() == 0ms);
  host.stop();
  host.step_clock(std::chrono::days{8});
  host.start();
  CHECK(host.lead() == 0ms);
  host.step_clock(std::chrono::days{8});
  CHECK(host.problems() == Codes{"clock_jump"});
}

TEST_CASE("a refused jump stays refused after a restart, until the clock has been back") {
  TestHost host;
  host.pass(2min);  // An idle daemon has no other reason to save.
  host.step_clock(std::chrono::days{300});
  CHECK(host.problems() == Codes{"clock_jump"});
  GENERATE(false, true) ? host.restart() : host.crash_and_start();
  CHECK(host.problems() == Codes{"clock_jump"});

  host.step_clock(-std::chrono::days{300});
  CHECK(host.problems().empty());
  host.kill();
  host.step_clock(std::chrono::days{300});
  host.start();
  CHECK(host.problems().empty());
}

TEST_CASE("a step that dated no ID is forgotten once the clock is back") {
  TestHost host{cat("node: 1\nclock: {on_rollback: ", GENERATE("continue", "refuse"), '}')};
  host.id();
  const bool at_boot = GENERATE(false, true);
  if (at_boot) host.stop();
  host.step_clock(std::chrono::days{6});
  if (at_boot) host.start();
  host.id("sequence");
  host.pass(2s);
  host.step_clock(-std::chrono::days{6});
  if (GENERATE(false, true)) host.crash_and_start();
  CHECK(host.lead() <= 3s);
  CHECK(host.problems().empty());
}

TEST_CASE("a step that lasts is saved, though it dates no ID") {
  TestHost host;
  host.step_clock(std::chrono::days{6});
  host.pass(49h);
  CHECK(host.stored_state().host.clock > host.now.wall - 25h);
}

TEST_CASE("an accepted clock is followed, and remembered") {
  TestHost host;
  host.step_clock(two_years);
  CHECK_THAT(std::get<core::Confirmation>(host.ask(core::AcceptClock{})).message, says("is accepted"));
  host.crash_and_start();
  CHECK(host.problems().empty());
  CHECK(host.lead() == 3s);
  CHECK_THAT(std::get<core::Confirmation>(host.ask(core::AcceptClock{})).message, says("nothing to accept"));
}

TEST_CASE("after two hours stopped or idle, the first ID is of now") {
  TestHost host;
  host.id();
  const bool stopped = GENERATE(false, true);
  if (stopped) host.stop();
  host.pass(2h);
  if (stopped) host.start();
  CHECK(host.lead() == 0ms);
}

TEST_CASE("a host that boots in 1970 goes on from its watermark") {
  TestHost host;
  const auto before = host.id();
  host.lose_power();
  host.now.wall = UnixMs{10s};
  host.start();
  CHECK(host.id() > before);
  host.now.wall = noon + std::chrono::days{30};
  CHECK(host.lead() == 0ms);
}

TEST_CASE("on a frozen clock, an overflow moves on by one tick and no more") {
  TestHost host;
  host.take("snowflake", whole_tick);
  for (std::uint64_t i = 0; i < 10; ++i) {
    const auto id = host.id();
    CHECK(host.layout().time_of(id) == noon + 1ms);
    CHECK(host.layout().sequence().of(id) == i);
  }
}

TEST_CASE("a burst reaches max_lead, and then waits for the clock without spinning") {
  TestHost host;
  for (int tick = 0; tick <= 250; ++tick) host.take("snowflake", whole_tick);
  CHECK(host.waited == 0ms);
  for (int tick = 0; tick < 1000; ++tick) host.take("snowflake", whole_tick);
  CHECK(host.waited == 1000ms);
  CHECK(host.wakes == 1000);
  CHECK(host.lead() == 250ms);
  CHECK(host.problems().empty());
}

TEST_CASE("a cursor that is ahead moves no faster than real time, and falls back when it is not used") {
  TestHost host;
  host.id();
  host.crash_and_start();
  for (int tick = 0; tick < 500; ++tick) host.take("snowflake", whole_tick);
  CHECK(host.lead() == 3s);
  host.pass(1s);
  for (int tick = 0; tick < 500; ++tick) host.take("snowflake", whole_tick);
  CHECK(host.lead() <= 2001ms);
}

TEST_CASE("200 restarts in a row leave the lead bounded") {
  const bool clean = GENERATE(false, true);
  const bool used = GENERATE(false, true);
  const std::string max_lead = GENERATE("250ms", "5s");
  TestHost host{
      with_layout("layout: 'time:31,node:10,sequence:12', tick: 1s", cat("{max_lead: ", max_lead, '}'))};
  Ids ids{host.id()};
  for (int i = 0; i < 200; ++i) {
    clean ? host.restart() : host.crash_and_start();
    if (used) ids.push_back(host.id());
  }
  CHECK(increasing(ids));
  CHECK(host.lead() <= std::max<Millis>(3s, parse_duration(max_lead) + 250ms) + 1s);
}

TEST_CASE("a clean stop stores the highest tick of all generators, plus 1 ms") {
  TestHost host;
  host.id();
  for (int tick = 0; tick <= 100; ++tick) host.take("uuid7", whole_tick);
  host.stop();
  CHECK(host.stored_state().host.watermark == noon + 101ms);
}

TEST_CASE("a clean stop never stores less than the watermark it loaded") {
  TestHost host;
  host.pass(1s);
  const auto before = host.id();
  host.crash_and_start();
  host.restart();
  host.step_clock(-1h);
  CHECK(host.id() > before);
}

TEST_CASE("a busy daemon never waits for the disk, and an idle one leaves it alone") {
  TestHost host;
  for (int i = 0; i < 1000; ++i) {
    host.disk_frozen = i % 50 != 0;  // each save takes up to half a second
    host.settle();
    CHECK(host.lead() == 0ms);
    host.pass(10ms);
  }
  CHECK(host.waited == 0ms);
  host.disk_frozen = false;
  host.settle();
  host.pass(61s);
  host.saves = host.wakes = 0;
  host.pass(72h);
  CHECK(host.saves == 3);
  CHECK(host.wakes == 3);
}

TEST_CASE("a stalled disk: the reserve is served, then nothing, until the disk is back") {
  const bool failing = GENERATE(false, true);
  TestHost host{with_layout("layout: 'time:41,node:1,sequence:2'")};
  (failing ? host.disk.syncs_fail : host.disk_frozen) = true;
  host.pass(10s);
  CHECK(host.problems() == Codes{"disk_stalled"});

  Ids ids;
  for (core::Reply reply; std::holds_alternative<Grant>(reply = host.ask(core::Next{"snowflake"}));) {
    ids.push_back(std::get<Grant>(reply).run.first);
    REQUIRE(ids.size() <= 2000);
  }
  CHECK(ids.size() >= 1998);
  CHECK(host.layout().time_of(ids.back()) == noon + 2999ms);
  CHECK(host.refusal().code == Code::unavailable);
  CHECK(host.waited == 0ms);

  host.disk.syncs_fail = host.disk_frozen = false;
  host.settle();
  host.pass(1s);
  CHECK(host.lead() == 0ms);
  CHECK(host.problems().empty());
}

TEST_CASE("after idling or a step, a request waits for a slow save, and takes nothing from the old reserve") {
  TestHost host;
  GENERATE(false, true) ? host.pass(20h) : host.step_clock(20h);
  host.disk_frozen = true;
  const core::Ticket ticket = host.send(core::Next{"snowflake"});
  host.pass(240ms);
  CHECK(!host.replies.contains(ticket));
  host.disk_frozen = false;
  host.settle();
  CHECK(host.layout().time_of(std::get<Grant>(host.replies.at(ticket)).run.first) == host.now.wall);
}

TEST_CASE("those who wait share each tick") {
  TestHost host{with_layout("layout: 'time:41,node:1,sequence:6'", "{max_lead: 0}")};
  host.take("snowflake", whole_tick);
  std::vector<core::Ticket> tickets;
  for (const std::uint32_t count : {whole_tick, whole_tick, 1U, whole_tick})
    tickets.push_back(host.send(core::Next{"snowflake", count}));
  host.pass(1ms);

  std::uint32_t total = 0;
  for (const core::Ticket ticket : tickets) {
    REQUIRE(host.replies.contains(ticket));
    total += std::get<Grant>(host.replies.at(ticket)).run.count;
  }
  CHECK(std::get<Grant>(host.replies.at(tickets[0])).run.count <= 16);
  CHECK(total + host.layout().sequence().of(std::get<Grant>(host.replies.at(tickets[0])).run.first) == 64);
}

TEST_CASE("more waiters than a tick holds are served in order, and a newcomer goes last") {
  TestHost host{with_layout("layout: 'time:41,node:1,sequence:1'", "{max_lead: 0}")};
  host.take("snowflake", whole_tick);
  std::vector<core::Ticket> tickets;
  tickets.reserve(8);
  for (int i = 0; i < 7; ++i) tickets.push_back(host.send(core::Next{"snowflake", whole_tick}));
  host.now = {host.now.wall + 1ms, host.now.boot + 1ms};  // the alarm is late
  tickets.push_back(host.send(core::Next{"snowflake"}));
  host.pass(3ms);
  Ids ids;
  for (const core::Ticket ticket : tickets) ids.push_back(std::get<Grant>(host.replies.at(ticket)).run.first);
  CHECK(increasing(ids));
}

TEST_CASE("time in line does not count against a run's window, and has a limit") {
  TestHost host{with_layout("layout: 'time:31,node:1,sequence:8', tick: 1s, epoch: 0")};
  host.take("snowflake", whole_tick);
  const core::Ticket impatient = host.send(core::Next{"snowflake"}, 100ms);
  CHECK(std::get<Grant>(host.ask(core::Next{"snowflake"})).window == 759ms);
  CHECK(std::get<Refusal>(host.replies.at(impatient)).code == Code::timeout);
}

TEST_CASE("at a low rate, IDs spread evenly over shards") {
  const std::string name = GENERATE("snowflake", "uuid7");
  TestHost host;
  std::array<int, 16> shards{};
  for (int pair = 0; pair < 3200; ++pair, host.pass(10ms)) {
    const auto first = host.id(name);
    host.id(name);
    ++shards.at(first % 16);
    REQUIRE(host.layout(name).sequence().of(first) <= host.layout(name).sequence().max() / 2);
  }
  for (const int count : shards) CHECK((count > 140 && count < 260));
}

TEST_CASE("the end of the time field is an error, and status warns a year ahead") {
  const std::string yaml =
      with_layout("layout: 'time:28,worker:22,sequence:13', tick: 1s, epoch: 1463673600000");
  const UnixMs end = parse_time("2024-11-20T13:24:16Z");
  CHECK(TestHost{yaml, end - std::chrono::days{366}}.warnings().empty());
  TestHost host{yaml, end - 1s};
  CHECK(host.warnings() == Codes{"running_out"});
  CHECK(host.id() >> 35U == (1U << 28U) - 1);
  host.pass(1s);
  CHECK(host.refusal().code == Code::exhausted);
  CHECK(host.problems() == Codes{"exhausted"});
}

TEST_CASE("a 64-bit layout stops short of the sign bit") {
  const UnixMs end = Layout{"discord"}.start_of(Tick{1} << 41U);
  TestHost host{with_layout("layout: discord"), end - 1ms};
  CHECK(host.take("snowflake", whole_tick).first <= max_id);
  CHECK(host.refusal().code == Code::exhausted);
}

TEST_CASE("the widest time field ends with the calendar") {
  const Layout layout{"sequence:1,time:63"};
  CHECK(layout.end_tick() == layout.tick_at(end_of_time));
}

TEST_CASE("generators that would make the same IDs share a cursor") {
  TestHost host{
      "node: 1\ngenerators: {a: {type: snowflake}, b: {type: snowflake, layout: "
      "'time:41,n:10,sequence:12'}}"};
  Ids ids;
  for (int i = 0; i < 100; ++i) ids.push_back(host.id(i % 2 == 0 ? "a" : "b"));
  CHECK(ids.back() == ids.front() + 99);
  CHECK(increasing(ids));
}

TEST_CASE("generators that share a cursor each end with their own time field") {
  const std::string narrow = "narrow: {type: snowflake, layout: 'time:40,node:1,sequence:12', epoch: 0}";
  const std::string wide = "wide: {type: snowflake, layout: 'time:41,node:1,sequence:12', epoch: 0}";
  TestHost host{cat("node: 1\ngenerators: {",
                    GENERATE(false, true) ? cat(narrow, ',', wide) : cat(wide, ',', narrow), '}')};
  CHECK(host.refusal("narrow").code == Code::exhausted);
  CHECK(host.lead("wide") == 0ms);
  CHECK(host.refusal("narrow").code == Code::exhausted);
}

TEST_CASE("every preset carries its node and rises") {
  const std::string preset = GENERATE("twitter", "discord", "instagram", "sonyflake", "js53");
  TestHost host{with_layout("layout: " + preset)};
  const Ids ids = host.ids("snowflake", 5000);
  CHECK(increasing(ids));
  CHECK(std::ranges::all_of(ids, [&](std::uint64_t id) { return host.layout().node_of(id) == 1; }));
  CHECK((preset != "js53" || ids.back() < std::uint64_t{1} << 53U));
}

TEST_CASE("without a node number only snowflakes are refused") {
  TestHost host{""};
  CHECK(host.refusal().code == Code::no_node);
  CHECK(host.problems() == Codes{"no_node"});
  for (const char* name : {"sequence", "daily", "uuid7"}) CHECK(host.id(name) > 0);
}

TEST_CASE("a raise or start_after moves a timestamp up for good, but not absurdly far") {
  const std::string name = GENERATE("snowflake", "daily");
  TestHost host;
  const Layout layout = host.layout(name);
  const std::uint64_t above = layout.lower_bound(layout.tick_at(noon + 1h)) + 12'345;
  host.raise(name, above);
  GENERATE(false, true) ? host.restart() : host.crash_and_start();
  host.raise(name, 5);
  CHECK(host.id(name) > above);

  const std::uint64_t far = layout.lower_bound(layout.tick_at(noon + std::chrono::days{8}));
  CHECK_THAT(std::get<Refusal>(host.ask(core::Raise{name, far})).message, says("earlier epoch"));

  const auto starting_after = [&](std::uint64_t id) {
    return cat("node: 1\ngenerators: {g: {type: ", name, ", start_after: ", id, "}}");
  };
  CHECK(TestHost{starting_after(above)}.id("g") > above);
  CHECK_THROWS_WITH(TestHost{starting_after(far)}, says("start_after"));
}

}  // namespace
}  // namespace idmint
