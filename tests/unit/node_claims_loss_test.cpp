// Node claims when the store loses records or replies, or the pool moves.
#include "tests/unit/claims.hpp"

namespace idmint::claims {
namespace {

TEST_CASE(
    "a claim that is missing from its number's history was lost, though the new holder's starts later") {
  TestHost host{pool(3)};
  core::NodeRecord& record = host.store->nodes.at(0);
  const bool is_lost = GENERATE(false, true);
  const core::NodeHistory history{{"earlier", noon - 1h, is_lost ? noon - 1min : record.until},
                                  {"later", record.until, record.until + 1h}};
  const std::uint64_t record_id = core::ClaimToken::read(record.token).value().record_id;
  record = {0, record.until + 1h, "later", core::with_history("", history),
            core::ClaimToken{1, record.until, record_id}.text()};
  host.pass(5s);
  CHECK(host.problems() == (is_lost ? Codes{"duplicates_possible"} : Codes{}));
}

TEST_CASE("when the store forgets its records, each host writes its own number back") {
  TestHost other{pool(3)};
  TestHost host{pool(3), other};
  host.store->nodes.clear();
  host.pass(4s);
  CHECK(host.store->nodes.contains(1));
  host.pass(1min);
  CHECK(node_of(host.id()) == 1);
}

TEST_CASE("a takeover by a fast clock raises no alarm, and an overlap does") {
  TestHost host{pool(3)};
  core::NodeRecord& record = host.store->nodes.at(0);
  const bool overlaps = GENERATE(false, true);
  if (overlaps) record.until -= 1ms;
  take_over_by_fast_clock(record);
  host.pass(4s);
  CHECK(host.problems() == (overlaps ? Codes{"duplicates_possible"} : Codes{}));
}

TEST_CASE("a record with a bare token is an overlap only if our claim had not ended") {
  TestHost host{pool(3)};
  const bool ended = GENERATE(false, true);
  host.store_down = true;
  host.pass(ended ? 31s : 1s);
  host.store->nodes.at(0) = {0, noon + 2min, "other", "", "12345"};
  host.store_down = false;
  host.pass(4s);
  CHECK(host.problems() == (ended ? Codes{} : Codes{"duplicates_possible"}));
}

TEST_CASE("a host that starts and finds its last record gone says so") {
  TestHost host{pool(3)};
  host.stop();
  host.store->nodes.clear();
  if (GENERATE(false, true)) TestHost{pool(3), host}.restart();
  host.pass(1h);
  host.start();
  CHECK(host.problems() == Codes{"duplicates_possible"});
  CHECK(host.stored_state().host.possible_duplicates.begin()->second.from <= noon);
}

TEST_CASE("a store at a new address is not trusted for having some record of the number") {
  TestHost host{pool(0)};
  host.stop();
  TestHost elsewhere{pool(0)};
  elsewhere.stop();
  if (GENERATE(false, true)) elsewhere.store->nodes.at(0).token = "12345";
  host.store = elsewhere.store;
  host.configure("stores: {s: {type: etcd, endpoints: 'http://other.invalid'}}\nnode: {store: s, to: 0}");
  host.start();
  CHECK_THAT(host.refusal().message, says("overlap"));
}

TEST_CASE("a host that has narrowed its own pool still keeps clear of the numbers that others hold") {
  TestHost other{pool(3)};
  TestHost host{cat(store_line, "node: {store: s, from: 2, to: 3}"), other};
  host.stop();
  host.configure("stores: {t: {type: etcd, endpoints: 'http://other.invalid'}}\nnode: {store: t, to: 1}");
  CHECK_THROWS_WITH(host.start(), says("overlap"));
}

TEST_CASE("a narrower pool does not make a host forget the old one before it has saved what is held there") {
  TestHost host{pool(1)};
  TestHost other{pool(1), host};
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

TEST_CASE("a swap whose reply was lost is recognised by its token") {
  TestHost host{pool(0)};
  host.hang_at<core::Swap>();
  host.pass(3s);
  host.store->apply(host.in_flight());
  host.time_out();
  host.store_hung = false;
  host.pass(40s);
  CHECK(node_of(host.id()) == 0);
}

TEST_CASE("a claim that the store shows but never acknowledged is not used") {
  TestHost host{pool(0)};
  host.stop();
  const TestHost::Store store = host.store = TestHost::open_store();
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
  TestHost host{pool(0)};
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

}  // namespace
}  // namespace idmint::claims
