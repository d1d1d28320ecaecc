// Lent cursors, with the library's own way of taking from them.
#include <set>

#include "tests/support/cat.hpp"
#include "tests/unit/story.hpp"

namespace idmint {
namespace {

// A connection that can borrow.
class Borrower {
 public:
  Borrower(Story& host, std::string name, const std::string& user = "uid 1")
      : host_(host),
        name_(std::move(name)),
        asker_(std::make_shared<core::Asker>(core::Asker{user, "pid 7"})) {}

  std::uint64_t ask() {
    host_.step(core::Asked{ticket_, core::Next{.name = name_, .can_borrow = true}, default_timeout, asker_});
    for (host_.settle(); !host_.replies.contains(ticket_);) host_.pass(1ms);
    const core::Reply reply = host_.replies.extract(ticket_).mapped();
    if (const auto* refusal = std::get_if<Refusal>(&reply)) FAIL(refusal->message);
    const auto& grant = std::get<Grant>(reply);
    if (grant.loan) {
      pages = host_.pages->find(grant.loan->pages);
      tally_ = grant.loan->tally;
    }
    return grant.run.first;
  }

  [[nodiscard]] sim::Taking begin(std::uint32_t wanted = 1) const {
    REQUIRE(pages);
    return {pages, tally_, wanted};
  }

  // It has read all that it will, and its swap comes next.
  [[nodiscard]] sim::Taking pause_before_swap() const {
    sim::Taking taking = begin();
    REQUIRE(!taking.go_on(host_.now.wall, sim::Taking::steps_before_swap));
    return taking;
  }

  Run take(std::uint32_t wanted) { return begin(wanted).go_on(host_.now.wall).value(); }
  bool can_take() { return take(1).count > 0; }

  std::uint64_t lent_id() {
    const Run run = take(1);
    REQUIRE(run.count == 1);
    return run.first;
  }

  // As the library does.
  std::uint64_t id() {
    const Run run = pages ? take(1) : Run{};
    return run.count > 0 ? run.first : ask();
  }

  // Takes all that it can without the daemon, and gives the last ID.
  std::uint64_t drain(UnixMs wall) {
    std::uint64_t last = 0;
    for (Run run; (run = begin(max_run_count).go_on(wall).value()).count > 0;) last = run.last();
    return last;
  }

  void hang_up() { host_.step(core::Gone{ticket_}); }

  std::shared_ptr<sim::LentPages> pages;

 private:
  static inline core::Ticket last_ticket = 1'000'000;

  Story& host_;
  std::string name_;
  std::shared_ptr<const core::Asker> asker_;
  core::Ticket ticket_ = ++last_ticket;
  std::uint16_t tally_ = 0;
};

struct Unpaused {
  UnixMs wall;

  [[nodiscard]] std::int64_t now_ms(bool /*precise*/) const { return wall.time_since_epoch().count(); }
  static auto read(const auto& shared) { return shared.load(); }
  static bool may_take() { return true; }
};

Borrower borrow(Story& host, const std::string& name, const std::string& user = "uid 1") {
  Borrower borrower{host, name, user};
  borrower.ask();
  REQUIRE(borrower.pages);
  return borrower;
}

std::uint64_t issued(Story& host, const std::string& name) {
  const core::Report report = host.status();
  return std::ranges::find(report.generators, name, [](const auto& own) { return own.config.name; })->issued;
}

std::string stored(const std::string& settings = "") {
  return cat(store_line, "generators: {seq: {type: sequence, store: s", settings,
             "}, day: {type: daily, store: s, epoch: 2022-01-01T00:00:00Z}}");
}

TEST_CASE("borrowers and socket clients share one sequence, with no gap through a restart", "[lending]") {
  Story host{"generators: {seq: {type: sequence, increment: 3, offset: 2}}"};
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
  Story host;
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
  Story host;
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
  Story host;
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
  Story host;
  const std::uint64_t last = borrow(host, "snowflake").drain(host.now.wall);
  CHECK(Layout{}.time_of(last) == host.now.wall + 250ms);
  host.restart();
  CHECK(host.id() > last);
}

TEST_CASE("nothing past the node's claim is lent", "[lending]") {
  Story host{
      cat(store_line, "node: {store: s, to: 0, window: 5s}\ngenerators: {snowflake: {type: snowflake}}")};
  Borrower borrower = borrow(host, "snowflake");
  host.store_down = true;
  std::uint64_t last = 0;
  for (int round = 0; round < 100; ++round, host.pass(100ms))
    last = std::max(last, borrower.drain(host.now.wall));
  CHECK(Layout{}.time_of(last) == host.store->nodes.at(0).until - 1ms);
}

TEST_CASE("a loan closes when the store shows that the claim is lost", "[lending]") {
  Story host{cat(store_line, "node: {store: s, to: 1}\ngenerators: {snowflake: {type: snowflake}}")};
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

TEST_CASE("a stored sequence lends its segment, and never the values between two", "[lending]") {
  Story host{stored()};
  host.raise("seq", 0);
  Story other{stored(), host};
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
  Story host{stored()};
  host.raise("seq", 0);
  Story other{stored(), host};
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

TEST_CASE("a loan closes when the fleet is paused, or raised from another host", "[lending]") {
  Story host{stored()};
  host.raise("seq", 0);
  Story other{stored(), host};
  Borrower borrower = borrow(host, "seq");
  sim::Taking paused = borrower.pause_before_swap();
  other.confirmed(GENERATE(as<core::Request>{}, core::Pause{"seq", true}, core::Raise{"seq", 1000}));
  CHECK(paused.go_on(host.now.wall).value().count == 0);
}

TEST_CASE("a loan closes when its host finds that a roll call has ended without it", "[lending]") {
  Story host{stored()};
  host.raise("seq", 0);
  Story other{stored(), host};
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

TEST_CASE("what only the daemon can enforce is not lent", "[lending]") {
  const auto [yaml, name] = GENERATE(table<std::string, std::string>({
      {"generators: {a: {type: sequence, lend: off}}", "a"},
      {"generators: {a: {type: sequence, max_rate: 1000}}", "a"},
      {"node: 1\ngenerators: {a: {type: snowflake, layout: 'time:41,node:6,sequence:12,@shard:4'}}", "a:3"},
      {"node: 1\nclock: {on_rollback: refuse}", "snowflake"},
      {stored(", segment: 1"), "seq"},
      {stored(), "day"},
  }));
  Story host{yaml};
  if (name == "seq") host.raise(name, 0);
  Borrower borrower{host, name};
  for (int round = 0; round < 50; ++round) borrower.ask();
  CHECK(!borrower.pages);
}

TEST_CASE("the last ID of a counter is the daemon's to give", "[lending]") {
  Story host{"generators: {a: {type: sequence, max: 20000}}"};
  Borrower borrower{host, "a"};
  for (std::uint64_t id = 1; id < 20'000; ++id)
    if (borrower.id() != id) FAIL(id);
  CHECK(!borrower.can_take());
  CHECK(borrower.ask() == 20'000);
  CHECK(host.refusal("a").code == Code::exhausted);
}

TEST_CASE("a borrower that was paused over midnight can't take the new day's count", "[lending]") {
  Story host{"node: 1", noon + 12h - 1s};
  Borrower borrower = borrow(host, "daily");
  sim::Taking paused = borrower.pause_before_swap();
  host.pass(1s);
  CHECK(!borrower.can_take());
  const std::uint64_t first = borrower.ask();
  CHECK((first & UINT32_MAX) == 1);
  const Run late = paused.go_on(host.now.wall).value();
  CHECK((late.count == 0 || late.first == first + 1));
}

TEST_CASE("a stop, a raise and a pause each defeat a swap that was about to be made", "[lending]") {
  Story host;
  Borrower borrower = borrow(host, "sequence");
  CHECK(borrower.lent_id() == 2);
  sim::Taking paused = borrower.pause_before_swap();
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
  Story host{"node: 1\ngenerators: {a: {type: snowflake}, b: {type: snowflake}}"};
  Borrower of_b = borrow(host, "b");
  Borrower of_a = borrow(host, "a");
  REQUIRE(of_a.pages == of_b.pages);
  host.ask(core::Pause{"a"});
  of_b.ask();
  CHECK(of_b.can_take());
  CHECK(!of_a.can_take());
}

TEST_CASE("no borrower goes on after the daemon has died, or long after it has fallen silent", "[lending]") {
  Story host;
  Borrower borrower = borrow(host, "sequence");
  CHECK(borrower.begin().go_on(host.now.wall + 2900ms).value().count == 1);
  CHECK(borrower.begin().go_on(host.now.wall + 3s).value().count == 0);
  CHECK(borrower.begin().go_on(host.now.wall - 3s).value().count == 0);
  host.kill();
  CHECK(!borrower.can_take());
}

TEST_CASE("a borrower leaves a jump or a rollback of the clock to the daemon", "[lending]") {
  Story host;
  Borrower borrower = borrow(host, "snowflake");
  const std::uint64_t before = borrower.lent_id();
  host.step_clock(GENERATE(Millis{-1s}, Millis{-1h}, Millis{24h * 30}));
  CHECK(!borrower.can_take());
  CHECK(borrower.ask() > before);
  CHECK(!borrower.can_take());
}

TEST_CASE("a step of the clock that dated no ID leaves no trace, though a loan was open", "[lending]") {
  Story host;
  Borrower borrower = borrow(host, "snowflake");
  host.pass(10ms);
  borrower.lent_id();
  host.step_clock(1h);
  host.pass(5s);
  host.step_clock(-1h);
  CHECK(host.lead() == 0ms);
  CHECK(host.warnings().empty());
}

TEST_CASE("borrowers don't overtake requests that are waiting", "[lending]") {
  Story host{"node: 1\nclock: {max_lead: 0}"};
  Borrower borrower = borrow(host, "snowflake");
  borrower.drain(host.now.wall);
  const core::Ticket waiting = host.send(core::Next{"snowflake"});
  REQUIRE(!host.replies.contains(waiting));
  CHECK(borrower.drain(host.now.wall + 1ms) == 0);
  host.pass(1ms);
  CHECK(borrower.lent_id() > std::get<Grant>(host.replies.at(waiting)).run.first);
}

TEST_CASE("a cursor is lent to one user at a time, and the next gets pages of its own", "[lending]") {
  Story host;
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
  Story host{"generators: {a: {type: sequence, lend: group}}"};
  CHECK(borrow(host, "a").pages == borrow(host, "a", "uid 2").pages);
}

TEST_CASE("a loan lasts while it is used, and an idle one lets the daemon sleep", "[lending]") {
  Story host;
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

TEST_CASE("a word outside the terms ends the loan, and all that was lent is skipped", "[lending]") {
  Story host{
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
  Story host;
  const std::string name = GENERATE("sequence", "daily", "snowflake", "uuid7");
  Borrower borrower = borrow(host, name);
  const std::uint64_t earlier = borrower.pages->cursor.word;
  loan::HighestId highest;
  highest.raise_to(borrower.take(50).last());
  borrower.pages->cursor.word = earlier;

  Unpaused unpaused{host.now.wall};
  CHECK(loan::take(borrower.pages->terms, borrower.pages->cursor, 1, unpaused, highest).count == 0);
  CHECK(host.id(name) > highest.get());
}

TEST_CASE("a word that is moved off the host's offset gives no ID of another host's", "[lending]") {
  Story host{"generators: {seq: {type: sequence, increment: 2}}"};
  Borrower borrower = borrow(host, "seq");
  borrower.pages->cursor.word += 3;
  CHECK(!borrower.can_take());
  CHECK(host.id("seq") % 2 == 1);
}

TEST_CASE("a borrower that keeps running to the limit can't carry time away", "[lending]") {
  Story host;
  Borrower borrower = borrow(host, "snowflake");
  for (int round = 0; round < 200; ++round) {
    borrower.pages->cursor.word = borrower.pages->terms.tick_limit << 12U;
    host.pass(100ms);
    borrower.ask();
    REQUIRE(host.lead() <= 3s);
  }
}

TEST_CASE("a tally counts for no more than the word has moved", "[lending]") {
  Story host;
  Borrower borrower = borrow(host, "sequence");
  borrower.lent_id();
  borrower.pages->cursor.tallies.front() = max_id;
  CHECK(issued(host, "sequence") == 2);
}

}  // namespace
}  // namespace idmint
