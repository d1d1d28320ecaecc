#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "daemon/core/base/retry.hpp"
#include "protocol/base/text.hpp"
#include "protocol/base/time.hpp"

// What the core asks of a shared store, and what it hears back.
//
// A server can show a write that it never acknowledged, such as one that timed out waiting for a standby, and
// a failover then drops it. Only a later write that is acknowledged makes it last. So nothing is granted on a
// read: the core trusts a Segment, and the token of a swap in that swap's own result, and nothing else.
namespace idmint::core {

struct NodeRecord {
  std::uint64_t node = 0;
  UnixMs until;
  std::string owner;    // a host name, for people
  std::string layouts;  // the owner's snowflake layouts, for people
  std::string token;    // new for each swap that is sent; see claim_token.hpp
};

// Checks that the store answers, and would take writes. Gives Healthy.
struct Probe {};

// Does nothing, for an exchange that only needs its records. Gives Healthy, with no risk.
struct CheckIn {};

// Makes those of the store's tables that are missing. Gives Healthy, or a refusal that has the SQL.
struct MakeTables {};

// Takes `amount` values of one counter, perhaps 0, in one atomic step. Here the value of a counter is always
// its next one, the first that nobody has taken.
//
// A counter's mark is a second record, of its value after idmint's last add. A counter that is below its mark
// has lost data, and one that is above it has another writer.
//
// The counter first moves up to `above` + 1, and to its mark. One that is missing is made if `create` is set,
// or if it has a mark. Afterwards the mark is the counter's next value.
struct Add {
  std::string key;  // as key_format gives it
  std::uint64_t amount = 0;
  bool create = false;
  bool needs_durability = false;  // refuse if acknowledged writes can be lost
  std::uint64_t above = 0;
  bool has_mark = false;  // Without it, a mark is neither read nor written.
};

// All the adds that are due, in as few round trips as the store allows. Each succeeds or fails by itself, and
// none waits for a lock that is held on another's counter. Two may name one counter. Gives Added.
struct AddMany {
  static constexpr std::size_t most = 2000;

  std::vector<Add> adds;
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

using Job = std::variant<Probe, CheckIn, MakeTables, AddMany, ListNodes, Swap>;

struct Healthy {
  std::string risk;  // how the store could lose acknowledged writes, if it could
};

// The values [first, end). A store gives one only once the counter is sure to outlast a failover at `end` or
// above. On a server that shows unacknowledged writes, a job that moves nothing must therefore write too.
struct Segment {
  std::uint64_t first = 0;
  std::uint64_t end = 0;
};

// What an add took. `before` and `mark` are of one moment, which may be before the job's other adds.
struct Counted {
  Segment segment;
  std::uint64_t before = 0;  // the counter, or 0 if it was missing
  std::uint64_t mark = 0;    // 0 if it had none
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
using AddResult = std::variant<Counted, Missing, Locked, StoreError>;
using Added = std::vector<AddResult>;

using JobResult = std::variant<Healthy, Added, Nodes, StoreError>;

// One of the fleet's records. A store does not look into either text. A mark is the record `mark_prefix` +
// the counter's key, whose value is a decimal number and whose token means nothing.
struct Record {
  std::string token;  // new for each write that is sent
  std::string value;
};
using Records = std::map<std::string, Record>;
inline constexpr std::string_view mark_prefix = "mark/";
inline std::string mark_name(const std::string& key) { return std::string{mark_prefix} + key; }

// Writes or deletes a record if its token is `expected_token`, or it is missing and that is empty.
struct RecordSwap {
  std::string name;
  std::string expected_token;
  std::optional<Record> record;  // nothing to delete it
};

// One visit to the store: a job, and the work on the fleet's records that goes with it. The swaps, then the
// reads and the look at the server, are in the last transaction of the job that writes. All of an exchange
// uses one connection, or else it fails.
struct Exchange {
  Job job;
  std::vector<RecordSwap> swaps;  // Each applies or not by itself.
  std::vector<std::string> reads;
  std::string list_prefix;      // host_prefix or mark_prefix, to read all such records too; or empty
  bool may_make_table = false;  // that of the fleet's records, if it is missing
};

// How a server is told from its standby, its restored copy, and its own earlier run. Only equality counts.
struct Server {
  std::string identity;  // It changes with a failover, as far as the server shows that.
  std::string start;     // It changes with a restart. Empty for a cluster, which loses nothing by one.
  // It never falls unless the server was restored. It is given for an exchange that lists, and for the first
  // on a connection, by a type of store whose identity survives a restore.
  std::optional<std::uint64_t> position;
  std::string tables;  // It changes when a dump is restored, and may with a failover.

  bool operator==(const Server&) const = default;
};

// The server and the fleet's records, as one exchange saw them.
struct View {
  Server server;
  Records records;             // those that were asked for and exist, after the swaps
  std::uint64_t revision = 0;  // a count of all the store's writes, if it keeps one; only a restore lowers it
};

// A view comes with every result but an error of the whole job. If the fleet's records can't be used, that is
// `no_answer`, and its message has the fix.
struct Exchanged {
  JobResult result;
  std::optional<View> view;
};

// Whether `result` shows that this very swap was applied and acknowledged.
inline bool has_won(const Swap& swap, const JobResult& result) {
  const auto* stored = std::get_if<Nodes>(&result);
  return stored != nullptr && !stored->empty() && stored->front().token == swap.record.token;
}

// The job's error if it is of that kind, and otherwise null.
inline const StoreError* error_in(const JobResult& result, StoreError::Kind kind) {
  const auto* error = std::get_if<StoreError>(&result);
  return error != nullptr && error->kind == kind ? error : nullptr;
}

}  // namespace idmint::core
