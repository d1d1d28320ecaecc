// Node claims, against a store in memory.
#include "daemon/core/nodes/claim_token.hpp"
#include "daemon/core/nodes/node_history.hpp"
#include "protocol/base/text.hpp"
#include "tests/support/cat.hpp"
#include "tests/unit/story.hpp"

namespace idmint {
namespace {

std::string pool(int to, const char* store = store_line) {
  return cat(store, "node: {store: s, to: ", to, "}\ngenerators: {snowflake: {type: snowflake}}");
}

std::uint64_t node_of(std::uint64_t id) { return Layout{}.node_of(id); }

// Another host takes the time that follows the record's.
void take_over_by_fast_clock(core::NodeRecord& record) {
  record.token = core::ClaimToken{1, record.until}.text();
  record.until += 1h;
}

void copy_state(Story& from, Story& to) {
  to.kill();
  to.disk.clone(from.disk);
}

TEST_CASE("a fifth host finds a pool of four full, says so, and takes a number when one is freed") {
  std::deque<Story> hosts;
  const auto store = Story::open_store();
  for (std::uint64_t node = 0; node < 4; ++node)
    CHECK(node_of(hosts.emplace_back(pool(3), noon, store).id()) == node);
  Story fifth{pool(3), noon, store};
  CHECK(fifth.refusal().code == Code::no_node);
  CHECK_THAT(fifth.refusal().message, says("no node number is free"));
  hosts[2].stop();
  fifth.pass(1s);
  CHECK(node_of(fifth.id()) == 2);
}

TEST_CASE("a host whose clock falls behind issues nothing in the last owner's time") {
  Story first{pool(0)};
  first.pass(10s);
  const auto last = first.id();
  first.stop();
  Story second{pool(0), noon + 5s, first.store};
  CHECK(second.refusal().code == Code::no_node);
  second.pass(6s);
  second.step_clock(-5s);
  CHECK(second.id() > last);
}

TEST_CASE("free numbers are counted unasked, and more rarely in a pool with more records") {
  Story host{pool(999)};
  CHECK(host.status().nodes_free == 999U);
  for (std::uint64_t node = 900; node < 1100; ++node) host.store->nodes[node] = {node, noon + 60s};
  host.pass(11s);
  CHECK(host.status().nodes_free == 899U);
  host.pass(90s);  // Those claims have ended, but 201 records are read only every 100 s.
  CHECK(host.status().nodes_free == 899U);
  host.pass(20s);
  CHECK(host.status().nodes_free == 999U);
}

TEST_CASE("a new claim is short, and renewals grow it to the window") {
  Story host{pool(3)};
  CHECK(host.store->nodes.at(0).until == noon + 30s);
  host.pass(5min);
  CHECK(host.store->nodes.at(0).until >= host.now.wall + 9min);
  CHECK(host.store->nodes.at(0).until <= host.now.wall + 10min);
}

TEST_CASE("with the store down, snowflakes flow until the claim ends, and again when it is back") {
  Story host{pool(3)};
  host.store_down = true;
  host.pass(30s - 1ms);
  host.id();
  CHECK(host.problems().empty());
  CHECK(host.warnings() == Codes{"store_down"});
  host.pass(1ms);
  CHECK(host.refusal().code == Code::unavailable);
  CHECK(host.problems() == Codes{"no_node"});
  host.store_down = false;
  host.pass(1s);
  CHECK(node_of(host.id()) == 0);
}

TEST_CASE("a host that lost its renewal keeps its interval, and changes number between ticks") {
  Story host{pool(3)};
  take_over_by_fast_clock(host.store->nodes.at(0));
  host.pass(30s - 1ms);
  CHECK(node_of(host.id()) == 0);
  host.take("snowflake", 4096);
  CHECK(node_of(host.id()) != 0);
}

TEST_CASE(
    "a claim that is missing from its number's history was lost, though the new holder's starts later") {
  Story host{pool(3)};
  core::NodeRecord& record = host.store->nodes.at(0);
  const bool is_lost = GENERATE(false, true);
  const core::NodeHistory history{{"earlier", noon - 1h, is_lost ? noon - 1min : record.until},
                                  {"later", record.until, record.until + 1h}};
  const std::uint64_t lineage = core::ClaimToken::read(record.token).value().lineage;
  record = {0, record.until + 1h, "later", core::with_history("", history),
            core::ClaimToken{1, record.until, lineage}.text()};
  host.pass(5s);
  CHECK(host.problems() == (is_lost ? Codes{"duplicates_possible"} : Codes{}));
}

TEST_CASE("when the store forgets its records, each host writes its own number back") {
  Story other{pool(3)};
  Story host{pool(3), other};
  host.store->nodes.clear();
  host.pass(4s);
  CHECK(host.store->nodes.contains(1));
  host.pass(1min);
  CHECK(node_of(host.id()) == 1);
}

TEST_CASE("a takeover by a fast clock raises no alarm, and an overlap does") {
  Story host{pool(3)};
  core::NodeRecord& record = host.store->nodes.at(0);
  const bool overlaps = GENERATE(false, true);
  if (overlaps) record.until -= 1ms;
  take_over_by_fast_clock(record);
  host.pass(4s);
  CHECK(host.problems() == (overlaps ? Codes{"duplicates_possible"} : Codes{}));
}

TEST_CASE("a record with a bare token is an overlap only if our claim had not ended") {
  Story host{pool(3)};
  const bool ended = GENERATE(false, true);
  host.store_down = true;
  host.pass(ended ? 31s : 1s);
  host.store->nodes.at(0) = {0, noon + 2min, "other", "", "12345"};
  host.store_down = false;
  host.pass(4s);
  CHECK(host.problems() == (ended ? Codes{} : Codes{"duplicates_possible"}));
}

TEST_CASE("a host that starts and finds its last record gone says so") {
  Story host{pool(3)};
  host.stop();
  host.store->nodes.clear();
  if (GENERATE(false, true)) Story{pool(3), host}.restart();
  host.pass(1h);
  host.start();
  CHECK(host.problems() == Codes{"duplicates_possible"});
  CHECK(host.stored_state().host.possible_duplicates.begin()->second.from <= noon);
}

TEST_CASE("a loss that shows when time is given back is not forgotten") {
  Story host{pool(3)};
  host.store->nodes.at(0) = {0, noon + 40s, "other", "", "12345"};
  host.restart();
  CHECK(host.problems() == Codes{"duplicates_possible"});
}

TEST_CASE("a store at a new address is not trusted for having some record of the number") {
  Story host{pool(0)};
  host.stop();
  Story elsewhere{pool(0)};
  elsewhere.stop();
  if (GENERATE(false, true)) elsewhere.store->nodes.at(0).token = "12345";
  host.store = elsewhere.store;
  host.configure("stores: {s: {type: etcd, endpoints: 'http://other.invalid'}}\nnode: {store: s, to: 0}");
  host.start();
  CHECK_THAT(host.refusal().message, says("overlap"));
}

TEST_CASE("a host that has narrowed its own pool still keeps clear of the numbers that others hold") {
  Story other{pool(3)};
  Story host{cat(store_line, "node: {store: s, from: 2, to: 3}"), other};
  host.stop();
  host.configure("stores: {t: {type: etcd, endpoints: 'http://other.invalid'}}\nnode: {store: t, to: 1}");
  CHECK_THROWS_WITH(host.start(), says("overlap"));
}

TEST_CASE("a narrower pool does not make a host forget the old one before it has saved what is held there") {
  Story host{pool(1)};
  Story other{pool(1), host};
  const bool resumes_claim = GENERATE(false, true);
  if (resumes_claim) {
    host.kill();
  } else {
    host.stop();
  }
  host.configure(pool(0));
  host.store_down = true;
  host.start();
  host.kill();
  host.configure("stores: {t: {type: etcd, endpoints: 'http://other.invalid'}}\nnode: {store: t, from: 1}");
  CHECK_THROWS_WITH(host.start(), says("overlap"));
}

TEST_CASE(
    "a stop without the store keeps what the run has seen there, and otherwise takes the config's word") {
  Story host{pool(1)};
  Story other{pool(1), host};
  host.stop();
  host.configure(pool(0));
  const bool saw_records = GENERATE(false, true);
  host.store_down = !saw_records;
  host.start();
  host.store_down = true;
  host.stop();
  CHECK(host.stored_state().host.pool->to == (saw_records ? 1 : 0));
}

TEST_CASE("a renewal that arrives late leaves another host's claim alone, though it ends as ours did") {
  Story host{pool(0)};
  host.hang_at<core::Swap>();
  host.pass(4s);
  const core::Exchange late = host.in_flight();
  core::NodeRecord& record = host.store->nodes.at(0);
  REQUIRE(std::get<core::Swap>(late.job).expected == record.until);
  const std::string theirs = record.token = core::ClaimToken{1, noon + 4s}.text();
  host.store->apply(late);
  CHECK(record.token == theirs);
}

TEST_CASE("a retired number can be claimed once its time has passed, and only for later ticks") {
  Story host{GENERATE(pool(0, slow_store_line), std::string{"node: 0"})};
  host.step_clock(10min);
  const std::uint64_t future = host.id();
  host.stop();
  host.step_clock(-10min);
  host.configure(pool(0, slow_store_line));
  host.rewind();
  host.start();
  CHECK(host.refusal().code == Code::no_node);
  host.pass(11min);
  host.step_clock(-11min);
  CHECK(host.id() > future);
}

TEST_CASE("a clone of a running daemon's memory is not taken for its own earlier run") {
  Story host{pool(3)};
  host.pass(4s);
  host.store->nodes.at(0).until += 1s;
  host.pass(10s);
  CHECK(host.problems() == Codes{"duplicates_possible"});
  CHECK(node_of(host.id()) != 0);
}

TEST_CASE("a host that is killed between a swap and its save keeps its number") {
  Story host{pool(0)};
  if (GENERATE(false, true)) {  // a first claim, or else a renewal
    host.stop();
    host.Machine::start();
  }
  host.disk_frozen = true;
  host.settle();
  host.pass(4s);
  host.kill();
  host.disk_frozen = false;
  host.start();
  for (int second = 0; second < 100; ++second, host.pass(1s)) REQUIRE(node_of(host.id()) == 0);
  CHECK(host.problems().empty());
}

TEST_CASE("time that is on its way back to the store is not taken up again") {
  Story host{pool(0)};
  host.step(core::Stop{});
  host.answer();
  host.store_hung = true;
  host.settle();
  REQUIRE(std::holds_alternative<core::Swap>(host.in_flight().job));
  host.store_hung = false;
  host.crash_and_start();
  CHECK(host.refusal().code == Code::no_node);
}

TEST_CASE("a step that is soon undone does not lengthen the claim") {
  Story host{pool(3)};
  host.step_clock(std::chrono::days{6});
  host.pass(10s);
  CHECK(host.store->nodes.at(0).until < noon + 10min);
  host.pass(2min);
  CHECK(host.store->nodes.at(0).until > host.now.wall);
}

TEST_CASE("a tick keeps the node that it opened with") {
  Story host{
      cat(store_line,
          "node: {store: s, from: 1, to: 2}\ngenerators: {snowflake: {type: snowflake, tick: 1s, epoch: 0}}"),
      noon + 500ms};
  host.store->nodes[2] = {2, noon};
  take_over_by_fast_clock(host.store->nodes.at(1));
  host.pass(29'500ms);
  Ids ids;
  for (int i = 0; i < 20; ++i, host.pass(100ms)) ids.push_back(host.id());
  CHECK(increasing(ids));
  CHECK(node_of(ids[9]) == 1);  // the claim ended in the middle of this tick
  CHECK(node_of(ids[10]) == 2);
}

TEST_CASE("a swap whose reply was lost is recognised by its token") {
  Story host{pool(0)};
  host.hang_at<core::Swap>();
  host.pass(3s);
  host.store->apply(host.in_flight());
  host.time_out();
  host.store_hung = false;
  host.pass(40s);
  CHECK(node_of(host.id()) == 0);
}

TEST_CASE("a claim that the store shows but never acknowledged is not used") {
  Story host{pool(0)};
  host.stop();
  const Story::Store store = host.store = Story::open_store();
  host.init();
  host.hang_at<core::Swap>();
  host.start();
  store->cut_off_standby();
  host.store_hung = false;
  host.settle();
  if (GENERATE(false, true)) host.crash_and_start();
  host.pass(5s);
  REQUIRE(store->nodes.contains(0));
  CHECK(host.refusal().code == Code::unavailable);

  GENERATE(false, true) ? store->fail_over() : store->catch_up();
  host.pass(2s);
  CHECK(node_of(host.id()) == 0);
  CHECK(host.problems().empty());
}

TEST_CASE("a renewal that was never acknowledged is not used, and a failover that drops it raises no alarm") {
  Story host{pool(0)};
  host.hang_at<core::Swap>();
  host.pass(3s);
  host.store->cut_off_standby();
  host.store_hung = false;
  host.pass(10s);
  if (GENERATE(false, true)) host.crash_and_start();
  host.pass(7s);
  REQUIRE(host.store->nodes.at(0).until > noon + 30s);
  CHECK(host.status().claim_until == noon + 30s);

  host.store->fail_over();
  host.pass(20s);
  CHECK(node_of(host.id()) == 0);
  CHECK(host.problems().empty());
}

TEST_CASE("a failover in the middle of a stop, which drops an unacknowledged renewal, raises no alarm") {
  Story host{pool(0)};
  host.hang_at<core::Swap>();
  host.pass(3s);
  host.store->cut_off_standby();
  host.store->apply(host.in_flight());
  host.crash_and_start();
  host.step(core::Stop{});
  host.store_hung = false;
  host.disk_frozen = true;  // This holds the stop between its read and its give-back.
  host.settle();
  host.store->fail_over();
  host.disk_frozen = false;
  host.settle();
  REQUIRE(host.effects.stopped);
  CHECK(host.stored_state().host.possible_duplicates.empty());
}

TEST_CASE("with ephemeral state, IDs rise through restarts, whatever the tick") {
  const std::string yaml =
      cat(store_line, "state: ephemeral\nnode: {store: s, to: 7}\ngenerators: {ids: {type: snowflake, ",
          "layout: 'time:41,node:3,sequence:2', epoch: 0, tick: ", GENERATE("1ms", "1s"), "}}");
  UnixMs wall = noon;
  Ids ids;
  for (const std::size_t count : Ids{1, 1, 1, 1200, 1, 1}) {
    Story host{yaml, wall};
    for (std::size_t taken = 0; taken < count; ++taken) ids.push_back(host.id("ids"));
    wall = host.now.wall;
  }
  CHECK(increasing(ids));
}

TEST_CASE("a saved claim is resumed only by the instance that saved it") {
  Story host{pool(3)};
  host.store_down = true;
  host.crash_and_start();
  CHECK(node_of(host.id()) == 0);

  Story clone{"", host};
  copy_state(host, clone);
  clone.configure(pool(3));
  clone.start();
  CHECK(node_of(clone.id()) == 1);

  host.lose_power();
  host.start();
  CHECK(host.refusal().code == Code::unavailable);
}

TEST_CASE("a clean stop erases the claim, then gives back the unused time, once") {
  Story host{pool(3)};
  host.pass(1s);
  host.id();
  host.disk_frozen = true;
  host.step(core::Stop{});
  host.settle();
  CHECK(host.store->nodes.at(0).until == noon + 30s);

  host.disk_frozen = false;
  host.store_hung = true;
  host.settle();
  const core::Claim saved = host.stored_state().host.pool.value().claim.value();
  CHECK(saved.until == saved.from);
  host.store->apply(host.in_flight());
  CHECK(host.store->nodes.at(0).until == noon + 1001ms);

  host.time_out();
  host.pass(1s);
  CHECK(host.effects.stopped);
  host.pass(10s);
  CHECK(host.effects.jobs.empty());
}

TEST_CASE("time is never given back below the start of one's own interval") {
  Story first{pool(0)};
  Story second{pool(0), first};
  first.pass(20s);
  first.id();
  first.stop();
  second.pass(2s);
  second.stop();
  CHECK(first.store->nodes.at(0).until == noon + 20'001ms);
}

TEST_CASE("a host keeps its number over a clean restart, and its claim when the store is out of reach") {
  Story other{pool(3)};
  Story host{pool(3), other};
  other.stop();
  for (int tick = 0; tick < 100; ++tick) host.take("snowflake", 4096);
  host.restart();
  CHECK(node_of(host.id()) == 1);
  host.store_down = true;
  host.pass(GENERATE(0s, 5s));  // before and after the daemon has noticed
  host.restart();
  CHECK(node_of(host.id()) == 1);
}

TEST_CASE("a stop that comes during a renewal frees the number, whatever became of the renewal") {
  enum class Renewal : std::uint8_t { lost, answered, unanswered, of_a_killed_run };
  const Renewal renewal =
      GENERATE(Renewal::lost, Renewal::answered, Renewal::unanswered, Renewal::of_a_killed_run);
  CAPTURE(renewal);
  Story host{pool(3)};
  host.hang_at<core::Swap>();
  host.pass(3s);
  core::Exchanged result{core::StoreError::no_answer("timed out")};
  if (renewal != Renewal::lost) {
    const core::Exchanged stored = host.store->apply(host.in_flight());
    if (renewal == Renewal::answered) result = stored;
  }
  if (renewal == Renewal::of_a_killed_run) {
    host.store_hung = false;
    host.hang_at<core::ListNodes>();
    host.crash_and_start();
  }
  host.step(core::Stop{});
  host.end_exchange(result);
  host.store_hung = false;
  host.pass(1s);
  host.settle();
  REQUIRE(host.effects.stopped);
  host.crash_and_start();
  CHECK(node_of(host.id()) == 0);
  CHECK(host.problems().empty());
}

TEST_CASE("a stop during a renewal gives back no time that another host has won") {
  Story host{pool(3)};
  host.hang_at<core::Swap>();
  host.pass(3s);
  take_over_by_fast_clock(host.store->nodes.at(0));
  host.step(core::Stop{});
  host.store_hung = false;
  host.settle();
  REQUIRE(host.effects.stopped);
  CHECK(host.store->nodes.at(0).until == noon + 30s + 1h);
}

TEST_CASE("a stop does not take a record that was rolled back for a renewal") {
  Story host{pool(3)};
  const core::NodeRecord first_claim = host.store->nodes.at(0);
  host.pass(4s);
  host.store->nodes.at(0) = first_claim;
  if (GENERATE(false, true)) host.crash_and_start();
  host.restart();
  CHECK(host.problems() == Codes{"duplicates_possible"});
}

TEST_CASE("a renewal that lands in the middle of a stop raises no alarm") {
  Story host{pool(3)};
  host.hang_at<core::Swap>();
  host.pass(3s);
  const core::Exchange renewal = host.in_flight();
  host.step(core::Stop{});
  host.time_out();
  host.store_hung = false;
  host.disk_frozen = true;  // This holds the stop between its read and its give-back.
  host.pass(1s);
  host.store->apply(renewal);
  host.disk_frozen = false;
  host.settle();
  REQUIRE(host.effects.stopped);
  REQUIRE(host.store->nodes.at(0).until > noon + 30s);
  host.crash_and_start();
  CHECK(host.problems().empty());
}

TEST_CASE("a stop does not wait long for a hung store, and keeps the claim") {
  Story host{pool(3)};
  host.store_hung = true;
  host.step(core::Stop{});
  host.settle();
  host.pass(3s);
  CHECK(host.effects.stopped);
  CHECK(host.stored_state().host.pool->claim->until == noon + 30s);
}

}  // namespace
}  // namespace idmint
