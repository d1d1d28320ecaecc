// sequence and daily, on this host's own state.
#include "daemon/core/counters/counter_set.hpp"
#include "protocol/base/text.hpp"
#include "tests/support/cat.hpp"
#include "tests/unit/test_host.hpp"

namespace idmint {
namespace {

std::string generator(const std::string& settings) { return cat("generators: {g: {", settings, "}}"); }
std::uint64_t counter_of(std::uint64_t id) { return id & UINT32_MAX; }

TEST_CASE("a sequence counts as AUTO_INCREMENT does") {
  const auto counts = [](int increment, int offset, int highest) {
    return TestHost{generator(cat("type: sequence, increment: ", increment, ", offset: ", offset,
                                  ", start_after: ", highest))}
        .ids("g", 3);
  };
  CHECK(counts(1, 1, 0) == Ids{1, 2, 3});
  CHECK(counts(10, 5, 0) == Ids{5, 15, 25});
  CHECK(counts(10, 5, 37) == Ids{45, 55, 65});
  CHECK(counts(2, 2, 7) == Ids{8, 10, 12});
  CHECK(counts(3, 1, 100) == Ids{103, 106, 109});
  CHECK(counts(10, 10, 0) == Ids{10, 20, 30});
}

TEST_CASE("a sequence gives its last two IDs, and then is exhausted") {
  const std::uint64_t max = GENERATE(std::uint64_t{INT32_MAX}, max_id);
  TestHost host{generator(cat("type: sequence, max: ", max, ", start_after: ", max - 2))};
  CHECK(host.warnings() == Codes{"running_out"});
  const Run run = host.take("g", 100);
  CHECK(run.first == max - 1);
  CHECK(run.count == 2);
  CHECK(host.refusal("g").code == Code::exhausted);
  CHECK(host.problems() == Codes{"exhausted"});
  host.crash_and_start();
  CHECK(host.refusal("g").code == Code::exhausted);
}

TEST_CASE("a day's counter never spills into the seconds") {
  TestHost host{generator("type: daily, increment: 65535, offset: 65535")};
  const Ids ids = host.ids("g", 65'537);
  CHECK(counter_of(ids.back()) == UINT32_MAX);
  CHECK(host.refusal("g").code == Code::exhausted);
  host.pass(12h);
  CHECK(counter_of(host.id("g")) == 65'535);
}

TEST_CASE("after a crash a counter is higher, keeps its offset, and has lost at most two segments") {
  const std::string type = GENERATE("sequence", "daily");
  TestHost host{generator(cat("type: ", type, ", increment: 10, offset: 3"))};
  for (const std::uint64_t expected : {3U, 13U, 23U}) CHECK(counter_of(host.id("g")) == expected);
  host.lose_power();
  host.start();
  const std::uint64_t next = counter_of(host.id("g"));
  CHECK(next > 23);
  CHECK(next % 10 == 3);
  CHECK(next <= 23 + 2 * 32 * 10);
}

TEST_CASE("a clean stop leaves no gap, and idle restarts use up nothing") {
  const std::string name = GENERATE("sequence", "daily", "sequence:key", "daily:key");
  TestHost host;
  CHECK(counter_of(host.ids(name, 27).back()) == 27);
  host.restart();
  CHECK(counter_of(host.id(name)) == 28);
  host.restart();
  for (int i = 0; i < 100; ++i) i % 2 == 0 ? host.restart() : host.crash_and_start();
  CHECK(counter_of(host.id(name)) == 29);
}

TEST_CASE("no value is given out before its segment is on the disk") {
  TestHost host;
  (GENERATE(false, true) ? host.disk.syncs_fail : host.disk_frozen) = true;
  CHECK(host.refusal("sequence").code == Code::unavailable);
  host.disk.syncs_fail = host.disk_frozen = false;
  host.settle();
  host.pass(1s);
  CHECK(host.id("sequence") == 1);
}

TEST_CASE("a counter in steady use never waits for the disk, and saves ever less often") {
  TestHost host{generator("type: sequence")};
  host.pass(2min);
  host.id("g");
  host.saves = 0;
  for (std::uint64_t expected = 2; expected < 20'000; ++expected, host.pass(1ms)) {
    host.disk_frozen = expected % 10 != 0;  // each save takes up to 10 ms
    host.settle();
    REQUIRE(host.id("g") == expected);
  }
  CHECK(host.waited == 0ms);
  CHECK(host.saves < 20);
}

TEST_CASE("new keys that wait together share a save") {
  TestHost host;
  host.disk_frozen = true;
  for (int key = 0; key < 100; ++key) host.send(core::Next{cat("sequence:", key)});
  host.disk_frozen = false;
  host.saves = 0;
  host.settle();
  CHECK(host.replies.size() == 100);
  CHECK(host.saves == 2);
}

TEST_CASE("a key past max_keys, or a malformed name, is refused and changes nothing") {
  TestHost host{"node: 1\ngenerators: {g: {type: sequence, max_keys: 2}, flake: {type: snowflake}}"};
  for (const char* name : {"g:退款", "g:a:b", "g"}) CHECK(host.id(name) == 1);
  CHECK(host.refusal("g:third").code == Code::too_many_keys);
  for (const std::string& name : {cat("g:"), cat(":a"), cat(""), cat("g:a\nb"), cat("g:\xFF"),
                                  cat("g:\xC2\x85"), cat("flake:a"), cat("g:", std::string(127, 'x'))}) {
    CHECK(host.refusal(name).code == Code::invalid);
  }
  CHECK_THAT(host.refusal("flak").message, says("did you mean \"flake\""));
  host.restart();
  CHECK(host.stored_state().counters.at("g").size() == 3);
  CHECK(host.refusal("g:third").code == Code::too_many_keys);
  CHECK(host.id("g:退款") == 2);
}

TEST_CASE("the key that was used last is gone once it is forgotten, or its day is over") {
  const config::Generator daily{.name = "g"};
  const core::Snapshot start;
  core::SaveTracker saves{start};
  core::CounterSet<core::CounterRecord> counters{daily, start, saves};
  const core::CounterRecord* counter = counters.find("g:key");
  REQUIRE(counter != nullptr);
  CHECK(counters.active("g:key") == counter);
  SECTION("forgotten") { counters.forget("g:key"); }
  SECTION("the next day") { counters.move_to(counters.day() + std::chrono::days{1}); }
  CHECK(counters.active("g:key") == nullptr);
}

TEST_CASE("a raise is durable when it is confirmed, and never lowers") {
  TestHost host{generator("type: sequence, increment: 10, offset: 5, max: 100000")};
  host.id("g");
  host.raise("g", 1000);
  host.lose_power();
  host.start();
  host.raise("g", 7);
  CHECK(host.id("g") == 1005);
  CHECK(host.id("g:key") == 5);
  CHECK(std::holds_alternative<Refusal>(host.ask(core::Raise{"g", 100'000})));
  CHECK(std::holds_alternative<Refusal>(host.ask(core::Raise{"uuid4", 1})));
}

TEST_CASE("a daily ID is the seconds above a counter from 1") {
  TestHost host;
  const std::uint64_t seconds = 1'772'366'400 - 1'640'995'200;
  CHECK(host.ids("daily:a", 2) == Ids{seconds << 32U | 1U, seconds << 32U | 2U});
  host.pass(1s);
  CHECK(host.id("daily:b") == ((seconds + 1) << 32U | 1U));
}

TEST_CASE("stepping back over midnight repeats nothing") {
  TestHost host{"", noon + 12h - 1s};
  Ids ids{host.id("daily")};
  host.pass(1s);
  ids.push_back(host.id("daily"));
  CHECK(counter_of(ids.back()) == 1);
  host.step_clock(-1s);
  const int interruption = GENERATE(0, 1, 2);
  if (interruption == 1) host.restart();
  if (interruption == 2) host.crash_and_start();
  for (int i = 0; i < 4; ++i, host.pass(500ms)) ids.push_back(host.id("daily"));
  CHECK(increasing(ids));
}

TEST_CASE("the day is that of the ID's seconds, not the clock's") {
  TestHost host{"", noon + 12h - 2s};
  host.id("daily");
  host.crash_and_start();  // and so 3 s ahead, past midnight
  CHECK(counter_of(host.id("daily")) == 1);
}

TEST_CASE("a save of yesterday's limit does not count for today") {
  TestHost host{"", noon + 12h - 1ms};
  host.ids("daily", 10);
  host.disk_frozen = true;
  host.ids("daily", 22);  // and asks for more of yesterday
  host.pass(1ms);
  const core::Ticket ticket = host.send(core::Next{"daily"});
  host.save(*std::exchange(host.effects.save, std::nullopt));
  host.settle();
  CHECK(!host.replies.contains(ticket));
}

TEST_CASE("utc_offset shifts the seconds, and so the day") {
  TestHost host{generator("type: daily, utc_offset: '+08:00'"), noon + 4h - 1s};
  const std::uint64_t first = host.id("g");
  CHECK(first >> 32U == 1'772'366'400 - 1'640'995'200 + 12 * 3600 - 1);
  CHECK(counter_of(host.id("g")) == 2);
  host.pass(1s);
  CHECK(counter_of(host.id("g")) == 1);
}

TEST_CASE("a daily generator resumes in the watermark's own second") {
  TestHost host;
  const std::uint64_t before = host.id("daily");
  host.restart();
  CHECK(host.id("daily") == before + 1);
}

TEST_CASE("status says how far uniqueness reaches") {
  TestHost host{
      "node: 7\ngenerators: {a: {type: snowflake}, b: {type: sequence}, c: {type: daily, increment: 4, "
      "offset: 2}}"};
  Codes reach;
  for (const auto& report : host.status().generators) reach.push_back(report.unique_by);
  CHECK(reach == Codes{"node 7", "", "offset 2 of 4", "chance"});
}

}  // namespace
}  // namespace idmint
