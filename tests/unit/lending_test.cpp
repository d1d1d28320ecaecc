// What a loan offers, and to whom.
#include "tests/unit/borrowers.hpp"

namespace idmint::borrowers {
namespace {

TEST_CASE("borrowers and socket clients share one sequence, with no gap through a restart", "[lending]") {
  TestHost host{"generators: {seq: {type: sequence, increment: 3, offset: 2}}"};
  Borrower first{host, "seq"};
  Borrower second{host, "seq"};
  std::uint64_t expected = 2;
  for (int round = 1; round <= 500; ++round, expected += 9) {
    REQUIRE(first.id() == expected);
    REQUIRE(second.id() == expected + 3);
    REQUIRE((round % 7 == 0 ? host.id("seq") : first.id()) == expected + 6);
    if (round % 100 == 0) host.restart();
  }
}

TEST_CASE("lent IDs rise with the daemon's, are dated now, and are counted", "[lending]") {
  TestHost host;
  const std::string name = GENERATE("snowflake", "uuid7", "daily", "daily:key");
  Borrower borrower = borrow(host, name);
  Ids ids;
  for (int round = 0; round < 10; ++round) {
    host.pass(700ms);
    ids.push_back(borrower.lent_id());
    const Layout& layout = host.layout(name);
    CHECK(layout.tick_at(layout.time_of(ids.back())) == layout.tick_at(host.now.wall));
    if (round % 3 == 0) ids.push_back(host.id(name));
  }
  CHECK(increasing(ids));
  if (name == "snowflake") CHECK(Layout{}.node_of(ids.front()) == 39);
  CHECK(issued(host, std::string{split_name(name).generator}) == ids.size() + 1);
  REQUIRE(host.status().loans.size() == 1);
  CHECK(host.status().loans.front().taken == 10);
}

TEST_CASE("a borrower starts each tick at a random count in its lower half", "[lending]") {
  TestHost host;
  Borrower borrower = borrow(host, "snowflake");
  std::set<std::uint64_t> counts;
  for (int tick = 0; tick < 300; ++tick) {
    host.pass(1ms);
    counts.insert(borrower.lent_id() % 4096);
  }
  CHECK(counts.size() > 250);
  CHECK(*counts.rbegin() < 2048);
}

TEST_CASE("nothing past the durable limit is lent", "[lending]") {
  TestHost host;
  const std::string name = GENERATE("snowflake", "sequence", "daily");
  Borrower borrower = borrow(host, name);
  host.disk_frozen = true;
  std::uint64_t last = 0;
  for (int round = 0; round < 100; ++round) {
    last = std::max(last, borrower.drain(host.now.wall));
    host.send(core::Next{name});  // This has the next limit proposed.
    host.pass(50ms);
  }
  REQUIRE(last > 0);
  host.lose_power();
  host.disk_frozen = false;
  host.step_clock(-1h);
  host.start();
  const std::uint64_t next = host.id(name);
  CHECK(next > last);
  if (name == "daily") CHECK((next & UINT32_MAX) > (last & UINT32_MAX));
}

TEST_CASE("a borrower keeps to max_lead, and a clean stop keeps its ticks", "[lending]") {
  TestHost host;
  const std::uint64_t last = borrow(host, "snowflake").drain(host.now.wall);
  CHECK(Layout{}.time_of(last) == host.now.wall + 250ms);
  host.restart();
  CHECK(host.id() > last);
}

TEST_CASE("nothing past the node's claim is lent", "[lending]") {
  TestHost host{
      cat(store_line, "node: {store: s, to: 0, window: 5s}\ngenerators: {snowflake: {type: snowflake}}")};
  Borrower borrower = borrow(host, "snowflake");
  host.store_down = true;
  std::uint64_t last = 0;
  for (int round = 0; round < 100; ++round, host.pass(100ms))
    last = std::max(last, borrower.drain(host.now.wall));
  CHECK(Layout{}.time_of(last) == host.store->nodes.at(0).until - 1ms);
}

TEST_CASE("a stored sequence lends its segment, and never the values between two", "[lending]") {
  TestHost host{stored()};
  host.raise("seq", 0);
  TestHost other{stored(), host};
  Borrower borrower{host, "seq"};
  Ids ids;
  for (int round = 0; round < 600; ++round) {
    ids.push_back(borrower.id());
    ids.push_back(other.id("seq"));
    host.status();
  }
  CHECK(host.status().loans.front().taken > 550);
  std::ranges::sort(ids);
  CHECK(increasing(ids));
}

TEST_CASE("a loan whose segment is used up is not stretched to the next one", "[lending]") {
  TestHost host{stored()};
  host.raise("seq", 0);
  TestHost other{stored(), host};
  Borrower borrower = borrow(host, "seq");
  const std::uint64_t others_first = other.id("seq");
  // It asks when half of its segment is used, and the daemon then takes a second.
  borrower.drain(host.now.wall);
  borrower.ask();
  for (int round = 0; round < 100; ++round) {
    for (Run run; (run = borrower.take(1)).count > 0;) REQUIRE(run.first < others_first);
    host.pass(500ms);
  }
  CHECK(borrower.ask() > others_first);
}

TEST_CASE("what only the daemon can enforce is not lent", "[lending]") {
  const auto [yaml, name] = GENERATE(table<std::string, std::string>({
      {"generators: {a: {type: sequence, lend: off}}", "a"},
      {"generators: {a: {type: sequence, max_rate: 1000}}", "a"},
      {"node: 1\nclock: {on_rollback: refuse}", "snowflake"},
      {"generators: {a: {type: serial, format: 'N{n}', lend: off}}", "a"},
      {stored(", segment: 1"), "seq"},
      {stored(), "day"},
  }));
  TestHost host{yaml};
  if (name == "seq") host.raise(name, 0);
  Borrower borrower{host, name};
  borrower.abilities = of_one_name;
  for (int round = 0; round < 50; ++round) borrower.ask();
  CHECK(!borrower.pages);
}

TEST_CASE("the last ID of a counter is the daemon's to give", "[lending]") {
  TestHost host{"generators: {a: {type: sequence, max: 20000}}"};
  Borrower borrower{host, "a"};
  for (std::uint64_t id = 1; id < 20'000; ++id)
    if (borrower.id() != id) FAIL(id);
  CHECK(!borrower.can_take());
  CHECK(borrower.ask() == 20'000);
  CHECK(host.refusal("a").code == Code::exhausted);
}

TEST_CASE("borrowers don't overtake requests that are waiting", "[lending]") {
  TestHost host{"node: 1\nclock: {max_lead: 0}"};
  Borrower borrower = borrow(host, "snowflake");
  borrower.drain(host.now.wall);
  const core::Ticket waiting = host.send(core::Next{"snowflake"});
  REQUIRE(!host.replies.contains(waiting));
  CHECK(borrower.drain(host.now.wall + 1ms) == 0);
  host.pass(1ms);
  CHECK(borrower.lent_id() > std::get<Grant>(host.replies.at(waiting)).run.first);
}

TEST_CASE("a cursor is lent to one user at a time, and the next gets pages of its own", "[lending]") {
  TestHost host;
  Borrower first = borrow(host, "sequence");
  Borrower second{host, "sequence", "uid 2"};
  CHECK(second.ask() == 2);
  CHECK(!second.pages);
  CHECK(first.lent_id() == 3);
  SECTION("when the first has gone") { first.hang_up(); }
  SECTION("when the first is idle") { host.pass(7s); }
  CHECK(second.ask() == 4);
  REQUIRE(second.pages);
  CHECK(second.pages != first.pages);
  CHECK(!first.can_take());
  first.pages->cursor.word = 4;
  CHECK(second.lent_id() == 5);
}

TEST_CASE("with lend: group all users share a cursor", "[lending]") {
  TestHost host{"generators: {a: {type: sequence, lend: group}}"};
  CHECK(borrow(host, "a").pages == borrow(host, "a", "uid 2").pages);
}

TEST_CASE("a loan lasts while it is used, and an idle one lets the daemon sleep", "[lending]") {
  TestHost host;
  Borrower borrower = borrow(host, "snowflake");
  for (int round = 0; round < 10; ++round) {
    host.pass(30s);
    borrower.lent_id();
  }
  host.pass(2min);
  CHECK(host.status().loans.empty());
  const std::size_t wakes = host.wakes;
  host.pass(1h);
  CHECK(host.wakes == wakes);
}

}  // namespace
}  // namespace idmint::borrowers
