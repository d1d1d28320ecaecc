// Serials on a store in memory: their setup, losses and repairs.
#include "tests/unit/serials.hpp"

namespace idmint::serials {
namespace {

TEST_CASE("status offers no rewind from a date that is in the store") {
  Story host{stored()};
  raise_to(host, "S20260304-007");
  CHECK_THAT(host.status().problems.at(0).fix, says("another name"));
}

TEST_CASE("a stored serial needs an admin once, and none for a new year or a new key") {
  Story host{stored("{key}/{yyyy}/{n}"), parse_time("2026-12-31T23:59:00Z")};
  CHECK(host.problems() == Codes{"counter_missing"});
  CHECK_THAT(host.refusal("no:a").message, says("idmint raise no --above 0"));
  CHECK_THAT(raise_to(host, "0", "no:a"), says("has not been set up"));
  CHECK(host.store->counters.empty());
  raise_to(host, "0");
  CHECK(text(host, "no:a") == "a/2026/1");
  host.pass(1min);
  CHECK(text(host, "no:a") == "a/2027/1");

  Story late{stored("{key}/{yyyy}/{n}"), parse_time("2026-12-31T23:59:30Z"), host.store};
  CHECK(text(late, "no:a") == "a/2026/33");
  CHECK(text(late, "no:b") == "b/2026/1");
  CHECK((host.problems().empty() && late.problems().empty()));
}

TEST_CASE("a counter that has gone is not made again, even by a host that never saw it") {
  Story first{stored()};
  raise_to(first, GENERATE("0", "S20260301-020"));
  if (GENERATE(false, true)) text(first);
  first.store->counters.erase("no:2026:03:01");
  Story fresh{stored(), noon, first.store};
  CHECK_THAT(fresh.refusal("no").message, says("lost data"));
  CHECK(fresh.problems() == Codes{"counter_lost"});
  SECTION("an admin raises it") {
    raise_to(fresh, "S20260301-100");
    CHECK(text(fresh) == "S20260301-101");
  }
  SECTION("the day ends") {
    fresh.pass(12h);
    CHECK(fresh.problems().empty());
    CHECK(text(fresh) == "S20260302-001");
  }
}

TEST_CASE("a store that is wiped or rolled back stops a serial, also on a host that has issued none") {
  Story first{stored(by_key)};
  raise_to(first, "0");
  const auto backup = GENERATE(false, true) ? first.store->counters : decltype(first.store->counters){};
  CHECK(text(first, "no:a") == "a-260301-1");
  Story idle{stored(by_key), noon, first.store};
  idle.lose_power();
  first.store->counters = backup;
  idle.start();
  CHECK(idle.problems() == Codes{"counter_lost"});
  CHECK_THAT(idle.refusal("no:a").message, says("lost data"));

  // Other hosts carry the witness past what this one saw, and the day ends.
  first.store->counters["no#witness"] = 1000;
  idle.pass(12h);
  idle.crash_and_start();
  CHECK_THAT(idle.refusal("no:a").message, says("lost data"));
}

TEST_CASE("a raise that knows nothing of a serial's loss does not hide it") {
  Story host{stored()};
  raise_to(host, "0");
  text(host);
  host.store->counters.clear();
  CHECK_THAT(raise_to(host, "0"), says("lost data"));
  CHECK_THAT(raise_to(host, "0"), says("N must be above S20260301-000"));
  CHECK(host.store->counters.empty());
  CHECK_THAT(raise_to(host, "S20260301-005"), says("now issues only"));
  CHECK(text(host) > "S20260301-005");
  CHECK(host.problems().empty());
}

TEST_CASE("the raise that sets a serial up hides no loss, on a host that has not used the period") {
  Story busy{stored()};
  raise_to(busy, "0");
  Story idle{stored(), noon, busy.store};
  text(busy);
  SECTION("the store is wiped") {
    busy.store->counters.clear();
    idle.pass(11s);
  }
  SECTION("the counter is lost") { busy.store->counters.erase("no:2026:03:01"); }
  CHECK_THAT(raise_to(idle, "0"), says("lost data"));
  CHECK_THAT(raise_to(idle, "0"), says("lost data"));
  CHECK_THAT(idle.refusal("no").message, says("lost data"));
  raise_to(idle, "40");
  CHECK(text(idle) == "S20260301-041");
}

TEST_CASE("a serial's start_after does not pass for the repair of its counter") {
  Story first{stored(by_day, ", start_after: S20260301-500")};
  raise_to(first, "0");
  text(first);
  first.store->counters.erase("no:2026:03:01");
  Story fresh{stored(by_day, ", start_after: S20260301-500"), noon, first.store};
  CHECK_THAT(fresh.refusal("no").message, says("lost data"));
  CHECK_THAT(raise_to(fresh, "0"), says("with an N above 500"));
}

TEST_CASE("a host sees a rollback within a period before it is asked, and lets an old counter be deleted") {
  Story host{stored()};
  raise_to(host, "0");
  const auto backup = host.store->counters;
  text(host);
  SECTION("a rollback") {
    host.store->counters = backup;
    host.pass(11s);
    CHECK(host.problems() == Codes{"counter_lost"});
  }
  SECTION("the day is over") {
    host.pass(12h);
    host.store->counters.erase("no:2026:03:01");
    host.pass(11s);
    CHECK_FALSE(host.stored_state().counter("no").lost);
  }
}

TEST_CASE("a repair reaches the keys of a running host that never saw the loss") {
  Story admin{stored(by_key, ", segment: 1")};
  raise_to(admin, "0");
  Story other{stored(by_key, ", segment: 1"), noon, admin.store};
  text(other, "no:a");
  const auto backup = GENERATE(false, true) ? admin.store->counters : decltype(admin.store->counters){};
  CHECK(text(admin, "no:a") == "a-260301-2");
  text(admin, "no:b");
  admin.store->counters = backup;
  admin.pass(11s);
  raise_to(admin, "100");
  other.pass(11s);
  CHECK(text(other, "no:a") == "a-260301-101");
}

TEST_CASE("one raise repairs all the keys that were rolled back, though the witness shows no loss") {
  Story host{stored(by_key, ", segment: 1")};
  raise_to(host, "0");
  for (const char* name : {"no:a", "no:b"}) text(host, name);
  const auto backup = host.store->counters;
  for (const char* name : {"no:a", "no:b"}) text(host, name);
  host.store->counters = backup;
  CHECK_THAT(host.refusal("no:a").message, says("lost data"));
  if (GENERATE(false, true)) host.restart();
  CHECK_THAT(raise_to(host, "0"), says("lost data"));
  raise_to(host, "9");
  CHECK(text(host, "no:a") == "a-260301-10");
  CHECK(text(host, "no:b") == "b-260301-10");
}

TEST_CASE("a raise that midnight overtakes leaves the new day alone") {
  Story host{stored(), noon + 12h - 1s};
  raise_to(host, "0");
  host.store_hung = true;
  const core::Ticket ticket = host.send(core::Raise{"no", 500});
  host.step(core::Done{0, host.store->apply(std::exchange(host.effects.jobs, {}).at(0).job)});
  host.pass(1500ms);
  host.store_hung = false;
  host.settle();
  CHECK(std::holds_alternative<core::Confirmation>(host.replies.at(ticket)));
  CHECK(text(host) == "S20260302-001");
}

TEST_CASE("one repair covers every key on new hosts, and keeps a slow clock out of the lost day before") {
  Story first{stored(by_key), noon + 12h - 1s};
  raise_to(first, "0");
  CHECK(text(first, "no:a") == "a-260301-1");
  first.pass(2s);
  CHECK(text(first, "no:a") == "a-260302-1");
  first.store->counters.clear();
  Story admin{stored(by_key), noon + 12h + 1s, first.store};
  raise_to(admin, "a-260302-100");
  Story slow{stored(by_key), noon + 12h - 5s, first.store};
  CHECK(text(slow, "no:a") == "a-260302-101");
}

TEST_CASE("a raise of a serial covers a key on other hosts, though its counter is there already") {
  Story first{stored(by_key)};
  raise_to(first, "0");
  text(first, "no:a");
  raise_to(first, "500");
  Story other{stored(by_key), noon, first.store};
  CHECK(text(other, "no:a") == "a-260301-501");
}

TEST_CASE("a raise that finds the witness gone reports that, and repairs nothing") {
  Story host{stored(by_key)};
  raise_to(host, "0");
  text(host, "no:a");
  host.store->counters.clear();
  CHECK_THAT(raise_to(host, "7"), says("lost data"));
  CHECK(host.store->counters.empty());
}

TEST_CASE("a serial's repair also covers the keys that this host has used") {
  Story host{stored(by_key, ", segment: 1")};
  raise_to(host, "0");
  text(host, "no:a");
  text(host, "no:b");
  const auto backup = host.store->counters;
  for (const char* name : {"no:a", "no:b", "no:b", "no:b", "no:c"}) text(host, name);
  host.store->counters = backup;
  CHECK_THAT(host.refusal("no:a").message, says("lost data"));
  GENERATE(false, true) ? host.restart() : host.pass(11s);
  raise_to(host, "3");
  if (GENERATE(false, true)) host.crash_and_start();
  CHECK(text(host, "no:a") == "a-260301-4");
  CHECK(text(host, "no:b") == "b-260301-5");
  CHECK(text(host, "no:c") == "c-260301-4");
  CHECK(host.problems().empty());
}

TEST_CASE("no counter is made for a key past max_keys") {
  Story host{stored(by_key, ", max_keys: 1")};
  raise_to(host, "0");
  text(host, "no:a");
  const auto before = host.store->counters;
  CHECK(host.refusal("no:b").code == Code::too_many_keys);
  CHECK(host.store->counters == before);
}

TEST_CASE("a store that is lost at any step of making a counter gives no text twice") {
  Story first{stored(by_key)};
  raise_to(first, "0");
  Story second{stored(by_key), noon, first.store};
  const auto backup = first.store->counters;
  second.store_hung = true;
  const core::Ticket ticket = second.send(core::Next{"no:a"});
  for (int steps = GENERATE(2, 3); steps > 0; --steps)
    second.step(core::Done{0, second.store->apply(std::exchange(second.effects.jobs, {}).at(0).job)});
  CHECK(text(first, "no:a") == "a-260301-1");
  first.store->counters = backup;
  second.store_hung = false;
  second.settle();
  CHECK_THAT(std::get<Refusal>(second.replies.at(ticket)).message, says("lost data"));
}

TEST_CASE("many new keys share their jobs, and a locked or refused row holds up only its own") {
  Story host{stored(by_key)};
  raise_to(host, "0");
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
  Story one{stored(by_day, ", segment: 1")};
  raise_to(one, "0");
  Story other{stored(by_day, ", segment: 1"), noon, one.store};
  for (int count = 1; count < 10; ++count)
    CHECK(text(count % 3 == 0 ? other : one) == cat("S20260301-00", count));
}

}  // namespace
}  // namespace idmint::serials
