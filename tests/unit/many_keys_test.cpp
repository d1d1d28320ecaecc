// Many keys, slow stores and greedy clients.
#include "tests/support/cat.hpp"
#include "tests/unit/test_host.hpp"

namespace idmint {
namespace {

constexpr const char* daily = "type: daily, store: s, epoch: 2022-01-01T00:00:00Z";

std::string many_keys(const std::string& settings, const char* store = store_line) {
  return cat(store, "generators: {g: {", settings, "}}");
}
std::uint64_t count_of(std::uint64_t id) { return id & UINT32_MAX; }

const std::vector<core::Add>& adds_in_flight(const TestHost& host) {
  return std::get<core::AddMany>(host.in_flight().job).adds;
}

// For a test whose store is hung.
void answer_one_job(TestHost& host) {
  host.answer();
  host.settle();
}

std::size_t granted(const TestHost& host) {
  return static_cast<std::size_t>(std::ranges::count_if(
      host.replies, [](const auto& reply) { return std::holds_alternative<Grant>(reply.second); }));
}

core::Ticket send_as(TestHost& host, const std::string& user, std::uint32_t count, Millis timeout = 5s) {
  return host.send(core::Next{"g", count}, timeout,
                   std::make_shared<core::Asker>(core::Asker{user, "pid 7"}));
}

TEST_CASE("one job carries all counters that are due, and none whose client has gone") {
  TestHost host{many_keys(daily)};
  host.store_hung = true;
  host.send(core::Next{"g:first"});
  for (int key = 0; key < 500; ++key) host.send(core::Next{cat("g:", key), 3});
  host.send(core::Next{"g:0", 4});
  host.step(core::Gone{host.send(core::Next{"g:0", 100})});
  host.step(core::Gone{host.send(core::Next{"g:left"})});
  host.send(core::Next{"g:late"}, 10ms);
  host.pass(20ms);

  answer_one_job(host);
  REQUIRE(adds_in_flight(host).size() == 500);
  CHECK(adds_in_flight(host).front().amount == 7);
  answer_one_job(host);
  CHECK(granted(host) == 502);
  CHECK(host.replies.size() == 503);
}

TEST_CASE("the next in a queue is served when the first has gone") {
  TestHost host{
      "node: 1\ngenerators: {g: {type: snowflake, layout: 'time:41,node:3,sequence:1'}}\nclock: {max_lead: "
      "0}"};
  host.take("g", 2);
  const core::Ticket first = host.send(core::Next{"g"});
  const core::Ticket second = host.send(core::Next{"g"});
  host.step(core::Gone{first});
  host.pass(2ms);
  CHECK(host.replies.contains(second));
  CHECK(!host.replies.contains(first));
}

TEST_CASE("a locked or refused key delays no other, and status follows the store") {
  TestHost host{many_keys(daily, slow_store_line)};
  for (const char* name : {"g:locked", "g:refused"}) host.id(name);
  host.store->locked = {"locked:2026:03:01"};
  host.store->refused = {"refused:2026:03:01"};
  const core::Ticket waiting = host.send(core::Next{"g:locked"});
  CHECK_THAT(host.refusal("g:refused").message, says("holds no number"));
  host.id("g:other");
  CHECK(host.waited == 0ms);

  host.pass(5s);
  CHECK_THAT(std::get<Refusal>(host.replies.at(waiting)).message, says("locked"));
  CHECK(host.problems() == Codes{"counter_rejected", "counter_rejected"});
  CHECK(host.status().stores.at(0).health.calls < 60);

  host.store->locked = host.store->refused = {};
  host.pass(100s);
  CHECK(host.problems().empty());
}

TEST_CASE("jobs that are too large to finish before their segments expire get smaller") {
  TestHost host{many_keys(daily)};
  host.store_hung = true;
  for (int key = 0; key < 1000; ++key) host.send(core::Next{cat("g:", key)}, 30s);
  while (host.replies.size() < 1000) {
    if (const auto* job = std::get_if<core::AddMany>(&host.in_flight().job))
      host.pass(3ms * std::ssize(job->adds));
    answer_one_job(host);
  }
  CHECK(granted(host) == 1000);
}

TEST_CASE("a request waits through a short lock") {
  TestHost host{many_keys(daily)};
  host.store->locked = {"g:2026:03:01"};
  const core::Ticket ticket = host.send(core::Next{"g"});
  host.pass(20ms);
  host.store->locked.clear();
  host.pass(10ms);
  CHECK(std::holds_alternative<Grant>(host.replies.at(ticket)));
}

TEST_CASE("a store is slow when its segments come too late, or requests fail while they wait for it") {
  TestHost host{many_keys(daily)};
  const auto [timeout, delay, is_slow] = GENERATE(table<Millis, Millis, bool>(
      {{1min, 2100ms, true}, {1s, 1200ms, true}, {5s, 1200ms, false}, {10ms, 30ms, false}}));
  host.store_hung = true;
  host.send(core::Next{"g"}, timeout);
  host.pass(delay);
  answer_one_job(host);
  CHECK(host.problems() == (is_slow ? Codes{"store_slow"} : Codes{}));

  host.store_hung = false;
  host.pass(3s);
  host.settle();
  host.pass(3s);
  host.id("g");
  CHECK(host.problems().empty());
}

TEST_CASE("a fault that needs an admin is tried ever more rarely, even if probes pass") {
  TestHost host{many_keys("type: sequence, store: s")};
  const core::Retry retry = GENERATE(core::Retry::rarely, core::Retry::ever_more_rarely);
  const bool probes_pass = GENERATE(false, true);
  host.store_hung = true;
  const auto failures_in = [&](Millis span) {
    std::size_t failures = 0;
    for (const core::BootMs end = host.now.boot + span; host.now.boot < end;) {
      if (host.effects.jobs.empty()) {
        host.pass(std::min(host.effects.wake, end) - host.now.boot);
      } else if (probes_pass && std::holds_alternative<core::Probe>(host.in_flight().job)) {
        answer_one_job(host);
      } else {
        ++failures;
        host.end_exchange({core::StoreError::no_answer("it is read-only", retry)});
        host.settle();
      }
    }
    return failures;
  };
  CHECK(failures_in(1h) < 40);
  CHECK(failures_in(1h) <= 12);
  if (retry == core::Retry::ever_more_rarely) CHECK(failures_in(24h * 365) < 20);
  CHECK_THAT(host.refusal("g").message, says("it is read-only") && says("idmint reload"));
}

TEST_CASE("past days' keys are freed, and a full generator is a problem") {
  TestHost host{
      many_keys(cat(GENERATE(as<std::string>{}, "type: daily", daily), ", max_keys: 50"), slow_store_line)};
  const bool restarts = GENERATE(false, true);
  for (int day = 0; day < 5; ++day) {
    for (int key = 0; key < 50; ++key) REQUIRE(count_of(host.id(cat("g:", day * 25 + key))) == 1);
    if (restarts) host.crash_and_start();
    CHECK(host.refusal("g:more").code == Code::too_many_keys);
    CHECK(host.problems() == Codes{"too_many_keys"});
    CHECK(host.stored_state().counters.at("g").size() == 50);
    host.pass(24h);
    CHECK(host.problems().empty());
    if (restarts) host.restart();
  }
}

TEST_CASE("after a rewind, a key whose record was dropped does not count again") {
  TestHost host{"generators: {g: {type: daily}}"};
  const std::uint64_t highest = host.ids("g:old", 100).back();
  host.pass(24h);
  host.id("g:new");
  host.pass(24h);
  host.id("g:newer");
  host.stop();
  REQUIRE(host.stored_state().counters.at("g").find("old") == nullptr);
  host.step_clock(-48h);
  host.rewind();
  host.start();
  CHECK(count_of(host.id("g:old")) > count_of(highest));
  host.pass(72h);
  CHECK(count_of(host.id("g:old")) == 1);
}

TEST_CASE("after a rewind, a key keeps its floor while days pass") {
  TestHost host{"generators: {g: {type: daily}}", noon + 48h};
  host.ids("g:key", 100);
  host.stop();
  host.step_clock(-48h);
  host.rewind();
  host.start();
  for (int day = 0; day < 2; ++day, host.pass(24h)) host.id("g:other");
  if (GENERATE(false, true)) host.restart();
  CHECK(count_of(host.id("g:key")) > 100);
}

TEST_CASE("a second rewind protects the days that a dropped key counted before the first") {
  TestHost host{"generators: {g: {type: daily}}", noon + 48h};
  const std::uint64_t highest = host.ids("g:key", 100).back();
  const auto rewind = [&host] {
    host.stop();
    host.now.wall = noon;
    host.rewind();
    host.start();
  };
  rewind();
  host.pass(72h);
  host.id("g:other");
  REQUIRE(host.stored_state().counters.at("g").find("key") == nullptr);
  rewind();
  host.pass(48h);
  CHECK(host.id("g:key") > highest);
}

TEST_CASE("a stored daily counter leaves its day's store key when a new utc_offset takes the day back") {
  const std::string after = many_keys("type: daily, store: s, epoch: 2021-01-01T00:00:00Z");
  TestHost host{many_keys(cat(daily, ", utc_offset: '+13:00'"))};
  const std::string name = GENERATE("g", "g:key");
  host.id(name);
  host.stop();
  host.configure(after);
  host.start();
  TestHost other{after, host};
  const Ids theirs = other.ids(name, 2);
  CHECK(host.id(name) > theirs.back());
}

TEST_CASE("with a store, an increment and an offset, hosts issue only their own values") {
  TestHost one{many_keys("type: sequence, store: s, increment: 3, offset: 2")};
  TestHost other{many_keys("type: sequence, store: s, increment: 3, offset: 2"), one};
  one.raise("g", 100);
  other.pass(1s);
  CHECK(one.ids("g", 3) == Ids{101, 104, 107});
  CHECK(one.status().generators.at(0).counters->reserve == 29U);
  std::set<std::uint64_t> all;
  for (int round = 0; round < 20; ++round, ++one.store->counters["g"]) {
    for (TestHost* host : {&one, &other})
      for (const std::uint64_t id : host->ids("g", 50)) REQUIRE((id % 3 == 2 && all.insert(id).second));
  }
}

TEST_CASE("a stored sequence takes over the other offsets only above a new start_after") {
  TestHost host{many_keys("type: sequence, store: s, increment: 2, offset: 2, start_after: 10")};
  host.raise("g", 0);
  host.ids("g", 5000);
  host.stop();
  host.configure(many_keys("type: sequence, store: s, start_after: 10"));
  CHECK_THROWS_WITH(host.start(), says("stop that writer"));
  // Hosts that still have the old settings may have carried this one past the other writer's highest ID.
  host.configure(many_keys("type: sequence, store: s, start_after: 900"));
  host.start();
  const Ids ids = host.ids("g", 2);
  CHECK((ids[0] > 10'000 && ids[1] == ids[0] + 1));
}

TEST_CASE("segment: 1 gives order across hosts, also after a request that failed") {
  TestHost one{many_keys("type: sequence, store: s, segment: 1")};
  TestHost other{many_keys("type: sequence, store: s, segment: 1"), one};
  one.raise("g", 0);
  other.pass(1s);
  for (std::uint64_t id = 1; id <= 10; ++id) REQUIRE((id % 3 == 0 ? one : other).take("g", 5).last() == id);

  one.hang_at<core::AddMany>();
  one.step(core::Gone{one.send(core::Next{"g"})});
  one.store_hung = false;
  one.settle();
  one.pass(1ms);
  CHECK(other.id("g") == 12);
  CHECK(one.id("g") == 13);
}

TEST_CASE("a host never takes more than `segment` at once") {
  TestHost host{many_keys("type: sequence, store: s, segment: 10")};
  host.raise("g", 0);
  host.await_join();
  host.store_hung = true;
  for (int round = 0; round < 5; ++round, answer_one_job(host)) {
    host.send(core::Next{"g", 1000});
    CHECK(adds_in_flight(host).at(0).amount == 10);
  }
}

TEST_CASE("create_keys makes a key only once the generator's own counter exists") {
  TestHost host{many_keys("type: sequence, store: s, create_keys: true, start_after: 500")};
  CHECK_THAT(host.refusal("g:a").message, says("idmint store init s"));
  CHECK(host.store->counters.empty());
  host.confirmed(GENERATE(as<core::Request>{}, core::Raise{"g", 0}, core::StoreInit{"s"}));
  host.pass(1s);
  CHECK(host.id("g:a") == 501);
  CHECK(host.id("g:b") == 501);
}

TEST_CASE(
    "a host that never used a key gives none of its IDs again after a restore from before it was made") {
  const std::string config = many_keys("type: sequence, store: s, create_keys: true");
  TestHost maker{config};
  maker.raise("g", 0);
  TestHost other{config, maker};
  const sim::StoreData backup = *maker.store;
  CHECK(maker.id("g:a") == 1);
  maker.store->go_back_to(backup);
  CHECK(other.id("g:a") == 33);
  CHECK(other.id("g:b") == 1);
}

TEST_CASE("a key that is made as the store is wiped gives no ID") {
  TestHost host{many_keys("type: sequence, store: s, create_keys: true")};
  host.raise("g", 0);
  host.await_join();
  host.hang_at<core::AddMany>();
  const core::Ticket ticket = host.send(core::Next{"g:a"}, 10s);
  REQUIRE(adds_in_flight(host).at(0).create);
  host.store->go_back_to({}, sim::FakeStore::Shows::nothing);
  host.store_hung = false;
  host.pass(10s);
  CHECK_THAT(std::get<Refusal>(host.replies.at(ticket)).message, says("lost data"));
}

TEST_CASE("new keys that come faster than saves don't starve the generator's own counter") {
  TestHost host{many_keys("type: sequence, store: s, create_keys: true")};
  host.raise("g", 0);
  host.await_join();
  host.disk_frozen = true;
  host.send(core::Next{"g:first"});
  const core::Ticket ticket =
      host.send(GENERATE(as<core::Request>{}, core::Next{"g"}, core::Raise{"g", 500}));
  for (int key = 0; key < 3; ++key) {
    host.send(core::Next{cat("g:", key)});
    host.save(std::exchange(host.effects.save, std::nullopt).value());
    host.pass(1ms);
  }
  CHECK(host.replies.contains(ticket));
}

TEST_CASE("misspelt keys don't use up a stored sequence's room") {
  TestHost host{many_keys("type: sequence, store: s, max_keys: 3")};
  host.raise("g", 0);
  for (int key = 0; key < 20; ++key) CHECK(host.refusal(cat("g:typo", key)).code == Code::unavailable);
  CHECK(host.problems().empty());
  host.raise("g:real", 5);
  CHECK(host.id("g:real") == 6);
}

TEST_CASE("max_rate holds each user to its rate, and holds up no other") {
  TestHost host{"generators: {g: {type: sequence, max_rate: 1000}}"};
  std::uint64_t taken = 0;
  for (const core::BootMs end = host.now.boot + 10s; host.now.boot < end;) {
    const core::Ticket ticket = send_as(host, "greedy", max_run_count);
    REQUIRE(host.replies.contains(send_as(host, "modest", 1)));
    while (!host.replies.contains(ticket)) host.pass(1ms);
    taken += std::get<Grant>(host.replies.at(ticket)).run.count;
  }
  CHECK((taken >= 10'900 && taken <= 11'000));
}

TEST_CASE("past max_rate requests wait, and then fail, and those that fail use up nothing") {
  TestHost host{"generators: {g: {type: sequence, max_rate: 1}}"};
  core::Ticket last = 0;
  for (int request = 0; request < 20; ++request) last = send_as(host, "greedy", 1, 3s);
  host.pass(3s);
  CHECK(granted(host) == 4);
  CHECK(std::get<Refusal>(host.replies.at(last)).code == Code::timeout);
  CHECK_THAT(std::get<Refusal>(host.replies.at(last)).message, says("max_rate"));
  host.step(core::Gone{send_as(host, "greedy", 1)});
  host.pass(1s);
  CHECK(host.replies.contains(send_as(host, "greedy", 1)));
}

TEST_CASE("80% of a counter and its end are logged once, with the heaviest user") {
  TestHost host{"generators: {g: {type: sequence, max: 10000}}"};
  send_as(host, "uid 1", 5);
  while (std::holds_alternative<Grant>(host.replies.at(send_as(host, "uid 2", 100)))) continue;
  CHECK(host.times_logged("80%") == 1);
  CHECK(host.times_logged("is exhausted") == 1);
  CHECK(host.times_logged("uid 2 (pid 7)") == 2);
}

}  // namespace
}  // namespace idmint
