#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "daemon/core/base/retry.hpp"
#include "protocol/base/text.hpp"
#include "protocol/base/time.hpp"

// What the core asks of a shared store, and what it hears back.
//
// A server can show a write that it never acknowledged, such as one that waited in vain for a standby, and a
// failover then drops it. Only a later write that is acknowledged makes it last. So nothing is granted on a
// read: the core trusts a Segment, and the token of a Swap in that Swap's own result, and nothing else.
namespace idmint::core {

struct NodeRecord {
  std::uint64_t node = 0;
  UnixMs until;
  std::string owner;    // a host name, for people
  std::string layouts;  // the owner's snowflake layouts, for people
  std::string token;    // new for each swap that is sent; see claim_token.hpp
};

// Checks that the store answers. Gives Healthy.
struct Probe {};

// Takes `amount` values of one counter, perhaps 0, in one atomic step.
struct Add {
  std::string key;  // as key_format gives it
  std::uint64_t amount = 0;
  bool create = false;             // a missing counter
  bool needs_durability = false;   // refuse if acknowledged writes can be lost
  std::uint64_t create_above = 0;  // The values of a counter that is made are greater than this.
};

// All the adds that are due, in as few round trips as the store allows. Each succeeds or fails by itself, and
// none waits for a lock that is held on another's counter. Two may name one counter. Gives Added.
struct AddMany {
  static constexpr std::size_t most = 2000;

  std::vector<Add> adds;
};

// Sees that later values are greater than `above`. Gives Missing, or a Segment that is nobody's to use: it
// runs from the counter's next value before, which is 0 if there was no counter, to its next value
// afterwards.
struct RaiseCounter {
  std::string key;
  std::uint64_t above = 0;
  bool create = false;
  bool needs_durability = false;  // as for an Add
};

// Gives Nodes.
struct ListNodes {};

// Stores `record` if its node's `until` is `expected`, or it has no record and nothing is expected.
// Gives Nodes, with that node's record as it is afterwards. It is sent to the store at most once, and no
// other has its token. So the result shows that token only if this very write was applied and acknowledged.
struct Swap {
  std::optional<UnixMs> expected;
  NodeRecord record;
  // If there is one, the record must have this token too. A host that changes its own claim gives it, since a
  // swap can be held up until another host has a claim with the very same end.
  std::string expected_token;

  [[nodiscard]] bool applies_to(const NodeRecord& stored) const {
    return expected == stored.until && (expected_token.empty() || expected_token == stored.token);
  }
};

using Job = std::variant<Probe, AddMany, RaiseCounter, ListNodes, Swap>;

struct Healthy {
  std::string risk;  // how the store could lose acknowledged writes, if it could
};

// The values [first, end). A store gives one only once the counter is sure to outlast a failover at `end` or
// above. On a server that shows unacknowledged writes, a job that moves nothing must therefore write too.
struct Segment {
  std::uint64_t first = 0;
  std::uint64_t end = 0;
};

struct Missing {};

// Someone else holds a lock on the counter, so nothing was taken. It may be asked for again at once.
struct Locked {};

using Nodes = std::vector<NodeRecord>;

// The one way in which a job fails. A store's code throws it, and the core gets it as the job's result.
struct StoreError : std::runtime_error {
  enum class Kind : std::uint8_t {
    refused,    // The store answered, and turned the job down. The message gives the fix.
    no_answer,  // It gave no answer to rely on. The job may have been applied, or may yet be.
  };

  StoreError(Kind error_kind, const std::string& reason, Retry pace = Retry::soon)
      : std::runtime_error(reason), kind(error_kind), retry(pace) {}
  template <typename... Args>
  static StoreError refused(fmt::format_string<const Args&...> reason, const Args&... args) {
    return {Kind::refused, fmt::format(reason, args...)};
  }
  static StoreError no_answer(const std::string& reason, Retry pace = Retry::soon) {
    return {Kind::no_answer, reason, pace};
  }

  Kind kind;
  Retry retry;  // for no_answer, which is a fault of the whole store
};

// One result for each add, in their order. An error here is `refused`, and is about that counter alone.
using AddResult = std::variant<Segment, Missing, Locked, StoreError>;
using Added = std::vector<AddResult>;

using JobResult = std::variant<Healthy, Added, Segment, Missing, Nodes, StoreError>;

// The job's error if it is of that kind, and otherwise null.
inline const StoreError* error_in(const JobResult& result, StoreError::Kind kind) {
  const auto* error = std::get_if<StoreError>(&result);
  return error != nullptr && error->kind == kind ? error : nullptr;
}

}  // namespace idmint::core
