// The table of a loan, which lends counter keys and serials. The tests' has two places.
#include "tests/unit/borrowers.hpp"

namespace idmint::borrowers {
namespace {

constexpr const char* daily_serials = "generators: {no: {type: serial, format: '{key}-{yyyy}{MM}{dd}-{n}'}}";

Borrower of_key(TestHost& host, const std::string& name, Abilities abilities = of_any_key) {
  Borrower borrower{host, name};
  borrower.abilities = abilities;
  return borrower;
}

TEST_CASE("borrowers and socket clients count keys together, with no gap through a restart", "[lending]") {
  TestHost host{"generators: {seq: {type: sequence, increment: 3, offset: 2}}"};
  std::vector<Borrower> borrowers;
  for (const char* name : {"seq:a", "seq:b", "seq:c"}) borrowers.push_back(of_key(host, name));
  for (std::uint64_t round = 0; round < 300; ++round) {
    for (Borrower& borrower : borrowers) REQUIRE(borrower.id() == 2 + 6 * round);
    REQUIRE(host.id("seq:a") == 5 + 6 * round);
    for (Borrower& borrower : std::span{borrowers}.subspan(1)) REQUIRE(borrower.id() == 5 + 6 * round);
    if (round % 100 == 50) host.restart();
  }
  const core::LoanReport loan = host.status().loans.at(0);
  CHECK((loan.name == "seq" && loan.keys == 2 && loan.taken > 100));
}

TEST_CASE("a steady borrower of a key or a serial never has to ask again, and is counted", "[lending]") {
  TestHost host{
      "generators: {seq: {type: sequence}, day: {type: daily}, no: {type: serial, format: 'N{n}'}}"};
  const std::string name = GENERATE("seq:a", "day:a", "no");
  Borrower borrower = borrow_place(host, name);
  Ids ids;
  for (int round = 0; round < 200; ++round, host.pass(500ms)) ids.push_back(borrower.lent_id());
  CHECK(increasing(ids));
  CHECK((ids.back() & UINT32_MAX) == 201);
  borrower.lent_id();
  CHECK(issued(host, std::string{split_name(name).generator}) == 202);
}

TEST_CASE("a borrower that is suspended while its place goes to another key takes nothing", "[lending]") {
  TestHost host;
  host.pages->places = 1;
  Borrower first = borrow_place(host, "sequence:a");
  sim::SuspendableTake paused = first.begin();
  const std::size_t steps = GENERATE(range<std::size_t>(0, 11));
  REQUIRE(!paused.go_on(host.now.wall, steps));
  const UnixMs began = host.now.wall;
  host.pass(6s);

  // Both keys go on from 2, and the borrower's clock is no help.
  Borrower second = borrow_place(host, "sequence:b");
  REQUIRE(second.place.index == first.place.index);
  second.pages->terms.written_at_ms = began.time_since_epoch().count();
  CHECK(paused.go_on(began).value().count == 0);
  CHECK(second.begin().go_on(began).value().first == 2);
  CHECK(host.id("sequence:a") == 2);
}

TEST_CASE("a key's word never has a value that an earlier loan's had", "[lending]") {
  TestHost host;
  std::set<std::uint64_t> words;
  for (int round = 0; round < 20; ++round, host.restart())
    words.insert(borrow_place(host, cat("sequence:", round)).pages->words.front());
  CHECK(words.size() == 20);
}

TEST_CASE("busy keys keep their places in a full table, and an idle one gives way", "[lending]") {
  TestHost host;
  Borrower busy = borrow_place(host, "sequence:busy");
  Borrower idle = borrow_place(host, "sequence:idle");
  Borrower late = of_key(host, "sequence:late");
  for (std::uint64_t second = 1; second <= 8; ++second, host.pass(1s)) {
    CHECK(late.ask() == second);
    CHECK((late.place.tenancy != 0) == (second > 5));
    CHECK(busy.lent_id() == second + 1);
  }
  CHECK(!idle.can_take());
  CHECK(idle.ask() == 2);
}

TEST_CASE("a key that has a loan of its own has no place", "[lending]") {
  TestHost host;
  Borrower any = borrow_place(host, "sequence:a");
  CHECK(any.lent_id() == 2);
  Borrower own = borrow(host, "sequence:a");
  CHECK(!any.can_take());
  CHECK(own.lent_id() == 4);
  CHECK(any.ask() == 5);
  CHECK(any.place.tenancy == 0);

  own.hang_up();
  host.pass(2s);
  CHECK(any.ask() == 6);
  CHECK(any.lent_id() == 7);
}

TEST_CASE("a generator's own counter and its keys share one loan", "[lending]") {
  TestHost host;
  Borrower keyed = borrow_place(host, "sequence:a");
  Borrower own = borrow(host, "sequence");
  CHECK(own.pages == keyed.pages);
  CHECK((own.take(3).last() == 4 && keyed.lent_id() == 2 && host.id("sequence") == 5));
}

TEST_CASE("a stop, a raise and a pause each defeat a swap on a place", "[lending]") {
  TestHost host;
  Borrower borrower = borrow_place(host, "sequence:a");
  sim::SuspendableTake paused = borrower.suspend_before_swap();
  SECTION("stop") { host.restart(); }
  SECTION("raise") { host.raise("sequence:a", 9); }
  SECTION("pause") { host.ask(core::Pause{"sequence"}); }
  CHECK(paused.go_on(host.now.wall).value().count == 0);
}

TEST_CASE("nothing past a key's or a serial's durable limit is lent", "[lending]") {
  TestHost host{daily_serials};
  Borrower borrower = borrow_place(host, "no:a");
  host.disk_frozen = true;
  std::uint64_t last = 0;
  for (int round = 0; round < 20; ++round, host.pass(500ms))
    last = std::max(last, borrower.drain(host.now.wall));
  REQUIRE(last > 0);
  host.lose_power();
  host.disk_frozen = false;
  host.start();
  CHECK(host.id("no:a") > last);
}

TEST_CASE("no borrower takes a serial after its period, even if the daemon stands still", "[lending]") {
  const UnixMs midnight = noon + 12h;
  TestHost host{daily_serials, midnight - 10s};
  Borrower borrower = borrow_place(host, "no:a");
  for (; host.now.wall < midnight; host.pass(250ms)) {
    REQUIRE(borrower.begin().go_on(midnight).value().count == 0);
    if (host.now.wall < midnight - 4s) borrower.lent_id();
    borrower.ask();
  }
}

TEST_CASE("a borrower that is suspended while a serial's period changes takes nothing of the new one",
          "[lending]") {
  TestHost host{daily_serials};
  Borrower borrower = borrow_place(host, "no:a");
  sim::SuspendableTake paused = borrower.begin();
  const std::size_t steps = GENERATE(range<std::size_t>(0, 11));
  REQUIRE(!paused.go_on(host.now.wall, steps));
  const UnixMs began = host.now.wall;
  host.step_clock(24h);

  // Both days go on from 2, and the borrower's clock is no help.
  Borrower next_day = borrow_place(host, "no:a");
  REQUIRE((next_day.pages == borrower.pages && next_day.place.index == borrower.place.index));
  next_day.pages->terms.written_at_ms = began.time_since_epoch().count();
  CHECK(paused.go_on(began).value().count == 0);
  const Serial next = Serial::of(next_day.begin().go_on(began).value().first);
  CHECK((next.date == std::chrono::floor<std::chrono::days>(host.now.wall) && next.count == 2));
}

TEST_CASE("a serial is not lent while the clock is in doubt", "[lending]") {
  TestHost host{daily_serials};
  Borrower borrower = borrow_place(host, "no:a");
  host.step_clock(GENERATE(Millis{-1h}, Millis{24h * 30}));
  host.pass(1s);
  borrower.ask();
  CHECK(borrower.place.tenancy == 0);
}

TEST_CASE("two hosts lend their segments of a stored key and a stored serial", "[lending]") {
  const std::string yaml = cat(store_line,
                               "generators: {seq: {type: sequence, store: s}, no: {type: serial, format: "
                               "'N{yyyy}{MM}{dd}-{n}', store: s}}");
  const std::string name = GENERATE("seq:a", "no");
  TestHost host{yaml};
  host.raise(name, 0);
  TestHost other{yaml, host};
  Borrower here = of_key(host, name);
  Borrower there = of_key(other, name);
  Ids ids;
  for (int round = 0; round < 600; ++round) {
    ids.push_back(here.id());
    ids.push_back(there.id());
    host.status();
  }
  CHECK(host.status().loans.at(0).taken > 550);
  std::ranges::sort(ids);
  CHECK(increasing(ids));
}

TEST_CASE("a serial, and a layout with an @field, are lent only to a client that uses styles", "[lending]") {
  TestHost host{
      "node: 1\ngenerators: {no: {type: serial, format: 'N{n}'}, a: {type: snowflake, layout: "
      "'time:41,node:6,sequence:12,@shard:4'}}"};
  const std::string name = GENERATE("no", "a:3");
  Borrower borrower{host, name};
  borrower.ask();
  CHECK(!borrower.pages);
  borrower.abilities = of_one_name;
  const std::uint64_t asked = borrower.ask();
  const std::uint64_t lent = borrower.lent_id();
  CHECK(lent > asked);
  if (name == "a:3") CHECK((asked % 16 == 3 && lent % 16 == 0));
}

}  // namespace
}  // namespace idmint::borrowers
