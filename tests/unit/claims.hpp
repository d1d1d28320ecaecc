#pragma once

// What the tests of node claims (worker ID leases) share.
#include "daemon/core/nodes/claim_token.hpp"
#include "daemon/core/nodes/node_history.hpp"
#include "protocol/base/text.hpp"
#include "tests/support/cat.hpp"
#include "tests/unit/test_host.hpp"

namespace idmint::claims {

inline std::string pool(int to, const char* store = store_line) {
  return cat(store, "node: {store: s, to: ", to, "}\ngenerators: {snowflake: {type: snowflake}}");
}

inline std::uint64_t node_of(std::uint64_t id) { return Layout{}.node_of(id); }

// Another host takes the time that follows the record's.
inline void take_over_by_fast_clock(core::NodeRecord& record) {
  record.token = core::ClaimToken{1, record.until}.text();
  record.until += 1h;
}

inline void copy_state(TestHost& from, TestHost& to) {
  to.kill();
  to.disk.clone(from.disk);
}

}  // namespace idmint::claims
