#pragma once

// What the tests of fleets share. Their period is 100 ms, and so their grace is 300 ms.
#include <set>

#include "daemon/core/store/fleet_records.hpp"
#include "tests/support/cat.hpp"
#include "tests/unit/test_host.hpp"

namespace idmint::fleets {

using How = core::Recover::How;
using Shows = sim::FakeStore::Shows;

// It holds nothing in reserve, so each ID shows whether the host may take from the store.
inline constexpr const char* sequence =
    "seq: {type: sequence, store: s, start_after: 100, create_keys: true, segment: 1}";
inline constexpr const char* with_reserve =
    "seq: {type: sequence, store: s, start_after: 100, create_keys: true}";
inline constexpr const char* serial =
    "no: {type: serial, store: s, format: '{key}-{yy}{MM}{dd}-{n}', segment: 1}";
inline constexpr const char* daily = "day: {type: daily, store: s, epoch: 2022-01-01T00:00:00Z}";
inline constexpr const char* snowflake = "snowflake: {type: snowflake}";

inline constexpr Millis wait_for_missing = 4s;  // By then a roll call has given up on a host.

inline std::string config_of(const Codes& generators, const std::string& start = store_line) {
  return cat(start, "generators: {", join(generators, ", "), "}");
}

inline std::string pool(int to = 1023) {
  return cat(store_line, "node: {store: s, window: 20s, to: ", to, "}\n");
}

// Runs the test once for each way in which a server can show that it has changed.
inline Shows any_sign() { return GENERATE(Shows::identity, Shows::start, Shows::nothing); }

// Whether a request gets no answer at once. It is then withdrawn.
inline bool must_wait(TestHost& host, const std::string& name = "seq") {
  const core::Ticket ticket = host.send(core::Next{name});
  host.step(core::Gone{ticket});
  return !host.replies.contains(ticket);
}

// Empty unless the host waits for an admin.
inline std::string incident(TestHost& host) {
  const core::Report report = host.status();
  const auto found = std::ranges::find(report.problems, "store_changed", &core::Finding::code);
  return found != report.problems.end() ? found->incident : "";
}

inline core::FleetReport fleet_of(TestHost& host) { return host.status().stores.at(0).fleet.value(); }

inline void check_needs_admin(TestHost& host, const std::string& why, const std::string& name = "seq") {
  CHECK_THAT(host.refusal(name).message, says("idmint store recover s"));
  REQUIRE(host.problems() == Codes{"store_changed"});
  CHECK_THAT(host.status().problems.front().message, says(why));
  CHECK(fleet_of(host).needs_admin);
}

inline void check_all_is_well(TestHost& host) {
  CHECK(host.problems() == Codes{});
  CHECK(host.warnings() == Codes{});
}

// A store that has been set up, and its hosts "host" and "host2". The next that a test makes is "host3".
struct TwoHosts {
  explicit TwoHosts(std::string config = config_of({sequence}))
      : yaml(std::move(config)), a(yaml, noon, std::make_shared<sim::FakeStore>()), b(yaml, a) {
    a.confirmed(core::StoreInit{"s"});
    a.pass(1s);
    a.waited = 0ms;
  }

  // Takes an ID, which no host may have given before.
  std::uint64_t new_id(TestHost& host, const std::string& name = "seq") {
    const std::uint64_t id = host.id(name);
    CAPTURE(host.host_name, name, id);
    REQUIRE(issued.emplace(name, id).second);
    return id;
  }

  void pass(Millis span) { a.pass(span); }
  [[nodiscard]] sim::StoreData dump() const { return store; }
  void fail_over_whole() { store.go_back_to(dump()); }

  core::Record& stored_record() { return store.records.at(std::string{core::fleet_record_name}); }
  core::FleetRecord record() { return core::decode_fleet(stored_record().value); }

  [[nodiscard]] Codes listed() const {
    Codes names;
    for (const auto& [name, host] : store.records)
      if (name.starts_with(core::host_prefix)) names.push_back(core::decode_host(host.value).name);
    return names;
  }

  std::string yaml;
  TestHost a;
  TestHost b;
  sim::FakeStore& store = *a.store;
  std::set<std::pair<std::string, std::uint64_t>> issued;
};

struct HostsWithReserve : TwoHosts {
  HostsWithReserve() : TwoHosts(config_of({with_reserve})) {}
};

struct HostsWithAllTypes : TwoHosts {
  HostsWithAllTypes() : TwoHosts(config_of({sequence, serial, daily, snowflake}, pool())) {}
};

inline std::uint64_t node_of(TestHost& host) { return host.layout().node_of(host.id()); }

}  // namespace idmint::fleets
