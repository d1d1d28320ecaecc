#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "daemon/core/state/snapshot.hpp"

// What the core asks of a shared store, and what it hears back.
namespace idmint::core {

// A counter as the fleet knows it. Only daily counters have a day.
struct CounterName {
  std::string key;
  std::optional<Day> day;
};

struct NodeRecord {
  std::uint64_t node = 0;
  UnixMs until;
  std::string owner;    // a host name, for people
  std::string layouts;  // the owner's snowflake layouts, for people
  std::string token;    // new for each swap, so that its author can tell that it was applied
};

// Checks that the store answers. Gives Healthy.
struct Probe {};

// Takes `amount` values, perhaps 0, in one atomic step. Gives Segment or Missing.
// A missing counter is made only if it has a day.
struct Add {
  CounterName counter;
  std::uint64_t amount = 0;
  bool needs_durability = false;  // refuse if acknowledged writes can be lost
};

// Makes the counter if need be, and sees that later values are greater than `above`. Gives an empty Segment.
struct Lift {
  CounterName counter;
  std::uint64_t above = 0;
};

// Gives Nodes.
struct ListNodes {};

// Stores `record` if its node's `until` is `expected`, or it has no record and nothing is expected.
// Gives Nodes, with that node's record as it is afterwards. It is sent to the store at most once.
struct Swap {
  std::optional<UnixMs> expected;
  NodeRecord record;
};

using Job = std::variant<Probe, Add, Lift, ListNodes, Swap>;

struct Healthy {
  std::string risk;  // how the store could lose acknowledged writes, if it could
};

// The values [first, end).
struct Segment {
  std::uint64_t first = 0;
  std::uint64_t end = 0;
};

struct Missing {};

using Nodes = std::vector<NodeRecord>;

// The store answered, and turned the job down.
struct Rejected {
  std::string reason;
};

// The store failed or gave no answer. The job may have been applied, or may yet be.
struct Fault {
  std::string reason;
};

using JobResult = std::variant<Healthy, Segment, Missing, Nodes, Rejected, Fault>;

}  // namespace idmint::core
