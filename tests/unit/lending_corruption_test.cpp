// Borrowers that write nonsense into the shared memory, or take more than they need.
#include "tests/unit/borrowers.hpp"

namespace idmint::borrowers {
namespace {

TEST_CASE("a word outside the terms ends the loan, and all that was lent is skipped", "[lending]") {
  TestHost host{
      "node: 1\ngenerators: {seq: {type: sequence, increment: 2}, day: {type: daily}, flake: {type: "
      "snowflake}}"};
  const std::string name = GENERATE("seq", "day", "flake");
  Borrower borrower = borrow(host, name);
  const std::uint64_t opened_at = borrower.pages->cursor.word;
  const std::uint64_t last = borrower.drain(host.now.wall);
  borrower.pages->cursor.word = GENERATE_COPY(loan::closed, loan::busy, opened_at - 1, max_id);
  CHECK(!borrower.can_take());
  if (GENERATE(false, true)) host.pass(1s);
  CHECK(host.id(name) > last);
  CHECK(std::ranges::count(host.warnings(), "loan_spoiled") == 1);

  const auto spoiled = borrower.pages;
  borrower.ask();
  CHECK(borrower.pages == spoiled);
  host.pass(10min);
  borrower.ask();
  CHECK(borrower.can_take());
}

TEST_CASE("a borrower closes a word that has gone back below its highest ID", "[lending]") {
  TestHost host;
  const std::string name = GENERATE("sequence", "daily", "snowflake", "uuid7");
  Borrower borrower = borrow(host, name);
  const std::uint64_t earlier = borrower.pages->cursor.word;
  const std::uint64_t highest = borrower.take(50).last();
  borrower.pages->cursor.word = earlier;

  CHECK(borrower.begin(1, highest).go_on(host.now.wall).value().count == 0);
  CHECK(host.id(name) > highest);
}

TEST_CASE("a place's word outside its limits ends the loan, and costs only that key a gap", "[lending]") {
  TestHost host;
  Borrower spoiled = borrow_place(host, "sequence:a");
  Borrower other = borrow_place(host, "sequence:b");
  const std::uint64_t last = spoiled.take(5).last();
  CHECK(other.lent_id() == 2);
  loan::Word& word = spoiled.pages->words.at(spoiled.place.index);
  const std::uint64_t right = word;
  word = std::array{loan::closed, loan::busy, right - 6, right + 1000}.at(GENERATE(0U, 1U, 2U, 3U));
  CHECK(!spoiled.can_take());
  if (GENERATE(false, true)) host.pass(1s);
  CHECK(host.id("sequence:a") > last);
  CHECK(std::ranges::count(host.warnings(), "loan_spoiled") == 1);
  CHECK(!other.can_take());
  CHECK(host.id("sequence:b") == 3);
}

TEST_CASE("a word that is moved off the host's offset gives no ID of another host's", "[lending]") {
  TestHost host{"generators: {seq: {type: sequence, increment: 2}}"};
  Borrower borrower = borrow(host, "seq");
  borrower.pages->cursor.word += 3;
  CHECK(!borrower.can_take());
  CHECK(host.id("seq") % 2 == 1);
}

TEST_CASE("a borrower that keeps running to the limit can't carry time away", "[lending]") {
  TestHost host;
  Borrower borrower = borrow(host, "snowflake");
  for (int round = 0; round < 200; ++round) {
    borrower.pages->cursor.word = borrower.pages->terms.limits.tick_limit << 12U;
    host.pass(100ms);
    borrower.ask();
    REQUIRE(host.lead() <= 3s);
  }
}

TEST_CASE("a borrower's count is believed only as far as the cursor has moved", "[lending]") {
  TestHost host;
  Borrower borrower = borrow(host, "sequence");
  borrower.lent_id();
  borrower.pages->cursor.taken_by.front() = max_id;
  CHECK(issued(host, "sequence") == 2);
}

}  // namespace
}  // namespace idmint::borrowers
