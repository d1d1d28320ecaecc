// What closes a loan, even for a borrower that is suspended in the middle of a take.
#include "tests/unit/borrowers.hpp"

namespace idmint::borrowers {
namespace {

TEST_CASE("a loan closes when the store shows that the claim is lost", "[lending]") {
  TestHost host{cat(store_line, "node: {store: s, to: 1}\ngenerators: {snowflake: {type: snowflake}}")};
  Borrower borrower = borrow(host, "snowflake");
  host.store->nodes.at(0).token = "another host's";
  host.store->nodes.at(0).until -= 1s;
  while (host.problems().empty()) {
    CHECK(Layout{}.node_of(borrower.lent_id()) == 0);
    host.pass(100ms);
  }
  CHECK(!borrower.can_take());
  CHECK(Layout{}.node_of(borrower.id()) == 1);
  CHECK(Layout{}.node_of(borrower.lent_id()) == 1);
}

TEST_CASE("a loan closes when the fleet is paused, or raised from another host", "[lending]") {
  TestHost host{stored()};
  host.raise("seq", 0);
  TestHost other{stored(), host};
  Borrower borrower = borrow(host, "seq");
  sim::SuspendableTake paused = borrower.suspend_before_swap();
  other.confirmed(GENERATE(as<core::Request>{}, core::Pause{"seq", true}, core::Raise{"seq", 1000}));
  CHECK(paused.go_on(host.now.wall).value().count == 0);
}

TEST_CASE("a loan closes when its host finds that a roll call has ended without it", "[lending]") {
  TestHost host{stored()};
  host.raise("seq", 0);
  TestHost other{stored(), host};
  Borrower borrower = borrow(host, "seq");
  host.store_down = true;
  host.store->go_back_to(sim::StoreData{*host.store});
  host.pass(5s);
  other.confirmed(core::Recover{"s", core::Recover::How::no_loss, other.status().problems.at(0).incident});
  const std::uint64_t next = borrower.lent_id() + 1;
  host.store_down = false;
  host.pass(2s);
  CHECK(borrower.id() > next + 16);
}

TEST_CASE("a borrower that was suspended over midnight can't take the new day's count", "[lending]") {
  TestHost host{"node: 1", noon + 12h - 1s};
  Borrower borrower = borrow(host, "daily");
  sim::SuspendableTake paused = borrower.suspend_before_swap();
  host.pass(1s);
  CHECK(!borrower.can_take());
  const std::uint64_t first = borrower.ask();
  CHECK((first & UINT32_MAX) == 1);
  const Run late = paused.go_on(host.now.wall).value();
  CHECK((late.count == 0 || late.first == first + 1));
}

TEST_CASE("a stop, a raise and a pause each defeat a swap that was about to be made", "[lending]") {
  TestHost host;
  Borrower borrower = borrow(host, "sequence");
  CHECK(borrower.lent_id() == 2);
  sim::SuspendableTake paused = borrower.suspend_before_swap();
  std::uint64_t next = 3;
  SECTION("stop") { host.restart(); }
  SECTION("raise") {
    host.raise("sequence", 9);
    next = 10;
  }
  SECTION("pause") {
    host.ask(core::Pause{"sequence"});
    CHECK(!borrower.can_take());
    host.ask(core::Resume{"sequence"});
  }
  CHECK(paused.go_on(host.now.wall).value().count == 0);
  CHECK(borrower.id() == next);
}

TEST_CASE("a paused generator's borrowers get nothing from a cursor that another goes on using",
          "[lending]") {
  TestHost host{"node: 1\ngenerators: {a: {type: snowflake}, b: {type: snowflake}}"};
  Borrower of_b = borrow(host, "b");
  Borrower of_a = borrow(host, "a");
  REQUIRE(of_a.pages == of_b.pages);
  host.ask(core::Pause{"a"});
  of_b.ask();
  CHECK(of_b.can_take());
  CHECK(!of_a.can_take());
}

TEST_CASE("no borrower goes on after the daemon has died, or long after it has fallen silent", "[lending]") {
  TestHost host;
  Borrower borrower = borrow(host, "sequence");
  CHECK(borrower.begin().go_on(host.now.wall + 2900ms).value().count == 1);
  CHECK(borrower.begin().go_on(host.now.wall + 3s).value().count == 0);
  CHECK(borrower.begin().go_on(host.now.wall - 3s).value().count == 0);
  host.kill();
  CHECK(!borrower.can_take());
}

TEST_CASE("a borrower leaves a jump or a rollback of the clock to the daemon", "[lending]") {
  TestHost host;
  Borrower borrower = borrow(host, "snowflake");
  const std::uint64_t before = borrower.lent_id();
  host.step_clock(GENERATE(Millis{-1s}, Millis{-1h}, Millis{24h * 30}));
  CHECK(!borrower.can_take());
  CHECK(borrower.ask() > before);
  CHECK(!borrower.can_take());
}

TEST_CASE("a step of the clock that dated no ID leaves no trace, though a loan was open", "[lending]") {
  TestHost host;
  Borrower borrower = borrow(host, "snowflake");
  host.pass(10ms);
  borrower.lent_id();
  host.step_clock(1h);
  host.pass(5s);
  host.step_clock(-1h);
  CHECK(host.lead() == 0ms);
  CHECK(host.warnings().empty());
}

}  // namespace
}  // namespace idmint::borrowers
