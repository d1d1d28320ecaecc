// Serials on a store in memory: their setup, losses and raises.
#include "tests/unit/serials.hpp"

namespace idmint::serials {
namespace {

TEST_CASE("status offers no rewind from a date that is in the store") {
  TestHost host{stored()};
  raise_to(host, "S20260304-007");
  CHECK_THAT(host.status().problems.at(0).fix, says("another name"));
}

TEST_CASE("a stored serial needs an admin once, and none for a new year or a new key") {
  TestHost host{stored("{key}/{yyyy}/{n}"), parse_time("2026-12-31T23:59:00Z")};
  CHECK(host.problems() == Codes{"counter_missing"});
  CHECK_THAT(host.refusal("no:a").message, says("idmint store init s"));
  CHECK(host.store->counters.empty());
  host.confirmed(GENERATE(as<core::Request>{}, core::Raise{"no", 0}, core::StoreInit{"s"}));
  CHECK(text(host, "no:a") == "a/2026/1");
  host.pass(1min);
  CHECK(text(host, "no:a") == "a/2027/1");

  TestHost late{stored("{key}/{yyyy}/{n}"), parse_time("2026-12-31T23:59:30Z"), host.store};
  CHECK(text(late, "no:a") == "a/2026/33");
  CHECK(text(late, "no:b") == "b/2026/1");
  CHECK((host.problems().empty() && late.problems().empty()));
}

TEST_CASE("a serial's counter that has gone goes on from its mark, even on a host that never saw it") {
  const std::string config = stored(by_day, GENERATE("", ", start_after: S20260301-010"));
  TestHost first{config};
  raise_to(first, "S20260301-020");
  const bool is_used = GENERATE(false, true);
  if (is_used) text(first);
  first.store->counters.erase("no:2026:03:01");
  TestHost fresh{config, first};
  CHECK(text(fresh) == (is_used ? "S20260301-053" : "S20260301-021"));
  CHECK(fresh.problems().empty());
}

TEST_CASE("a store that is wiped stops a serial, also on a host that has issued none, and on the next day") {
  TestHost first{stored(by_key), noon + 12h - 1min};
  raise_to(first, "0");
  CHECK(text(first, "no:a") == "a-260301-1");
  TestHost idle{stored(by_key), first};
  first.kill();
  idle.lose_power();
  first.store->go_back_to({}, sim::FakeStore::Shows::nothing);
  idle.start();
  idle.pass(5s);
  CHECK(idle.problems() == Codes{"store_changed"});
  CHECK_THAT(idle.refusal("no:a").message, says("lost data"));

  idle.pass(1min);
  idle.crash_and_start();
  CHECK_THAT(idle.refusal("no:a").message, says("lost data"));
}

TEST_CASE("a raise that knows nothing of a serial's loss does not hide it") {
  TestHost host{stored(by_day, ", segment: 1")};
  raise_to(host, "0");
  text(host);
  host.store->counters = host.store->marks = {};
  CHECK_THAT(raise_to(host, "0"), says("lost data"));
  CHECK_THAT(host.refusal("no").message, says("lost data"));
  CHECK_THAT(raise_to(host, "S20260301-005"), says("does not end the wait"));
  CHECK_THAT(host.refusal("no").message, says("lost data"));
}

TEST_CASE("the raise that sets a serial up hides no loss, on a host that has not used the period") {
  TestHost busy{stored()};
  raise_to(busy, "0");
  TestHost idle{stored(), busy};
  text(busy);
  SECTION("the store is wiped") {
    busy.store->go_back_to({});
    idle.pass(5s);
    raise_to(idle, "0");
    CHECK_THAT(idle.refusal("no").message, says("lost data"));
  }
  SECTION("the counter is lost") {
    busy.store->counters.erase("no:2026:03:01");
    raise_to(idle, "0");
    CHECK(text(idle) == "S20260301-033");
  }
}

TEST_CASE("the counter of a period that is over may be deleted") {
  TestHost host{stored(), noon + 12h - 1s};
  raise_to(host, "0");
  text(host);
  host.pass(1s);
  host.store->counters = host.store->marks = {};
  host.pass(11s);
  CHECK(text(host) == "S20260302-001");
  CHECK(host.problems().empty());
}

TEST_CASE("a raise of a serial reaches the keys that a running host holds segments of") {
  TestHost admin{stored(by_key)};
  raise_to(admin, "0");
  TestHost other{stored(by_key), admin};
  text(other, "no:a");
  raise_to(admin, "100");
  CHECK(text(other, "no:a") == "a-260301-101");
}

TEST_CASE("a raise that midnight overtakes leaves the new day alone") {
  TestHost host{stored(), noon + 12h - 1s};
  raise_to(host, "0");
  host.hang_at<core::AddMany>();
  const core::Ticket ticket = host.send(core::Raise{"no", 500});
  host.pass(1500ms);
  host.store_hung = false;
  host.pass(500ms);
  CHECK(std::holds_alternative<core::Confirmation>(host.replies.at(ticket)));
  CHECK(text(host) == "S20260302-001");
}

TEST_CASE("a raise covers every key on new hosts, and keeps a slow clock out of the day before") {
  TestHost admin{stored(by_key), noon + 12h + 1s};
  raise_to(admin, "a-260302-100");
  TestHost slow{stored(by_key), noon + 12h - 4s, admin.store};
  CHECK(text(slow, "no:a") == "a-260302-101");
}

TEST_CASE("after a restore, a slow clock stays out of the day before, whose counters no host remembers") {
  TestHost first{stored(by_key), noon + 12h - 1s};
  raise_to(first, "0");
  const sim::StoreData backup = *first.store;
  CHECK(text(first, "no:a") == "a-260301-1");
  first.pass(1s);
  CHECK(text(first, "no:a") == "a-260302-1");
  first.store->go_back_to(backup);
  first.pass(1s);
  TestHost slow{stored(by_key), noon + 12h - 4s, first.store};
  CHECK(text(slow, "no:a") == "a-260302-33");
}

TEST_CASE("a raise of a serial covers a key on other hosts, though its counter is there already") {
  TestHost first{stored(by_key)};
  raise_to(first, "0");
  text(first, "no:a");
  raise_to(first, "500");
  TestHost other{stored(by_key), first};
  CHECK(text(other, "no:a") == "a-260301-501");
}

TEST_CASE("a host puts back each of a serial's keys, also after a restart") {
  TestHost host{stored(by_key, ", segment: 1")};
  raise_to(host, "0");
  text(host, "no:a");
  text(host, "no:b");
  const sim::StoreData backup = *host.store;
  for (const char* name : {"no:a", "no:b", "no:b", "no:b", "no:c"}) text(host, name);
  host.store->go_back_to(backup);
  if (GENERATE(false, true)) host.restart();
  CHECK(text(host, "no:a") == "a-260301-3");
  CHECK(text(host, "no:b") == "b-260301-5");
  CHECK(text(host, "no:c") == "c-260301-2");
  CHECK(host.problems().empty());
}

TEST_CASE("no counter is made for a key past max_keys") {
  TestHost host{stored(by_key, ", max_keys: 1")};
  raise_to(host, "0");
  text(host, "no:a");
  const auto before = host.store->counters;
  CHECK(host.refusal("no:b").code == Code::too_many_keys);
  CHECK(host.store->counters == before);
}

TEST_CASE("a store that is restored while a counter is being made gives no text twice") {
  TestHost first{stored(by_key)};
  raise_to(first, "0");
  TestHost second{stored(by_key), first};
  second.await_join();
  const sim::StoreData backup = *first.store;
  second.hang_at<core::AddMany>();
  const core::Ticket ticket = second.send(core::Next{"no:a"});
  CHECK(text(first, "no:a") == "a-260301-1");
  first.store->go_back_to(backup);
  second.store_hung = false;
  second.pass(1s);
  CHECK(Serial::of(std::get<Grant>(second.replies.at(ticket)).run.first).count > 32);
}

TEST_CASE("many new keys share their jobs, and a locked or refused row holds up only its own") {
  TestHost host{stored(by_key)};
  raise_to(host, "0");
  host.await_join();
  host.store->locked.insert("no:7:2026:03:01");
  host.store->refused.insert("no:8:2026:03:01");
  const std::uint64_t calls = host.status().stores.at(0).health.calls;
  host.store_hung = true;
  for (int key = 0; key < 1000; ++key) host.send(core::Next{cat("no:", key)});
  host.store_hung = false;
  host.settle();
  CHECK(host.replies.size() == 999);
  CHECK(std::ranges::count_if(host.replies, [](auto& entry) { return entry.second.index() == 0; }) == 998);
  CHECK(host.status().stores.at(0).health.calls < calls + 25);
  host.store->locked.clear();
  host.pass(10ms);
  CHECK(host.replies.size() == 1000);
}

TEST_CASE("with a segment of 1, two hosts make one row of serials with no gap") {
  TestHost one{stored(by_day, ", segment: 1")};
  raise_to(one, "0");
  TestHost other{stored(by_day, ", segment: 1"), one};
  for (int count = 1; count < 10; ++count)
    CHECK(text(count % 3 == 0 ? other : one) == cat("S20260301-00", count));
}

}  // namespace
}  // namespace idmint::serials
