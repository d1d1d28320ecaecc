#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "daemon/core/state/snapshot.hpp"
#include "daemon/core/store/jobs.hpp"

// What a store holds about the hosts that share it. fleet.hpp says how they are used.
//
//   fleet       a FleetRecord
//   host/ID     a HostEntry for each host
//   mark/KEY    for each counter of a sequence or serial, its value after idmint's last add; see jobs.hpp
//
// The first two are ASCII JSON, with the members' names as keys, so no member may be renamed. Each also has
// "format": 1, and a host refuses a fleet's record of a later format. Times are Unix milliseconds, and
// durations milliseconds. tests/unit/golden has an example of each. The code of each type of store, in
// daemon/stores, says where it keeps them.
namespace idmint::core {

inline constexpr std::string_view fleet_record_name = "fleet";
inline constexpr std::string_view host_prefix = "host/";

// The settings that decide which IDs a generator makes, and that all hosts must agree on. Unlike IdSettings,
// it leaves out what may differ between hosts, such as the offset.
struct FleetIdSettings {
  config::Type type = config::Type::snowflake;
  std::string layout;  // These four are only for a type with a timestamp.
  UnixMs epoch;
  Millis tick{0};
  Millis utc_offset{0};
  std::string key_format;
  std::string format;  // a serial's spec()

  static FleetIdSettings of(const config::Generator& generator);
  [[nodiscard]] Layout read_layout() const { return Layout{layout, epoch, tick}; }
  [[nodiscard]] bool same_ids_as(const FleetIdSettings& other) const;
  bool operator==(const FleetIdSettings&) const = default;
};

// Sequences and serials are strict: no time keeps their IDs apart, so a value that is given twice is a
// duplicate.
inline bool is_strict(config::Type type) { return !traits_of(type).has_timestamp(); }

struct GeneratorRules {
  std::vector<FleetIdSettings> editions;  // each version of its settings; the last is in force
  std::uint64_t floor = 0;                // All later numbers, under any key, are greater.
  bool has_other_writers = false;         // such as Leaf, which signs no roll call

  // A host that has missed only the last raise skips up to that. Any other drops all its segments.
  std::uint64_t raises = 0;
  std::string last_raised;
  std::uint64_t last_above = 0;

  // It looks like missed raises to every host, even to one that has seen some which the store has since lost.
  void void_segments(UnixMs now) {
    raises = std::max(raises + 2, static_cast<std::uint64_t>(now.time_since_epoch().count()));
  }

  bool operator==(const GeneratorRules&) const = default;
};

// What every host must obey.
struct FleetRules {
  std::uint64_t revision = 0;   // Each change by an admin raises it, at least to the Unix time in ms.
  bool is_set_up = false;       // Missing counters may be made.
  bool is_sole_writer = false;  // An admin has said that no other program uses the counters any more.
  Pauses paused;
  std::map<std::string, GeneratorRules> generators;

  bool operator==(const FleetRules&) const = default;
};

struct RollCall {
  std::uint64_t number = 0;  // 1 for that of a new fleet
  bool is_on = false;        // Nobody takes a segment or a claim.
  bool is_fork = false;      // Otherwise the server only restarted, and the rest is of the last fork.
  std::string cause;

  std::string code;  // random, to identify the last fork; empty if there has been none
  UnixMs since;
  std::uint64_t joins_before = 0;  // the number of the last join before the fork

  // Each of these three stops the strict generators, unless an admin has recovered the fleet.
  std::set<std::string> missing;  // the IDs of hosts that have yet to sign
  bool lacks_witness = false;     // No signer was watching, so hosts may have come and gone unseen.
  std::string doubt;              // why an admin is needed, whoever signs
  bool is_recovered = false;
  std::set<std::string> shared_counters;  // These generators wait too, as they have other writers.

  std::map<std::uint64_t, UnixMs> nodes_held;  // by missing hosts, until then
  UnixMs nodes_unsure_until;                   // They may hold any other number too.

  [[nodiscard]] bool awaits_signatures() const { return is_on && is_fork; }
  [[nodiscard]] bool is_complete() const { return missing.empty() && !lacks_witness && doubt.empty(); }
  [[nodiscard]] bool is_settled() const { return !awaits_signatures() && (is_recovered || is_complete()); }
  [[nodiscard]] bool stops(const std::string& generator) const {
    return !is_settled() || shared_counters.contains(generator);
  }
  bool operator==(const RollCall&) const = default;
};

struct FleetRecord {
  static constexpr std::size_t most_joins_kept = 64;
  // An admin's recovery counts as a join under this name. It stands for hosts that the record never had.
  static constexpr std::string_view recovery = "recovery";

  std::string id;
  std::set<std::string> former_ids;  // of records that were lost, and that this one stands for
  std::uint64_t version = 0;         // a count of its writes
  Server server;                     // as of the last write
  Millis period{0};
  Joins joins;
  RollCall call;
  FleetRules rules;

  [[nodiscard]] std::uint64_t last_join() const { return joins.empty() ? 0 : joins.rbegin()->first; }
  void add_join(const std::string& host_id);
  bool operator==(const FleetRecord&) const = default;
};

// Its record's name is host_prefix and its ID, which is its name, a dot and a random part.
struct HostEntry {
  std::uint64_t receipt = 0;  // a count of its exchanges that wrote
  UnixMs heard;               // when it last wrote this record, by its own clock
  std::string name;
  std::string version;
  std::optional<std::uint64_t> node;
  Millis window{0};  // the longest that a claim of its lasts

  bool has_strict = false;  // It has a sequence or a serial in this store.

  std::string answering;    // the code of the fork that it is putting its counters back for
  std::string signed_call;  // and of the last one that it has signed for
  // It has watched the fleet since a time when nothing was lost, and so has seen every join. A clean restart
  // of up to Fleet::longest_absence does not end that.
  bool is_witness = false;

  std::uint64_t revision = 0;                   // of the rules that it obeys
  std::map<std::string, std::size_t> editions;  // by generator: the version of the settings that it has

  // An admin has recovered the fleet without it, and it has not come back since.
  [[nodiscard]] bool is_given_up(const std::string& id, const RollCall& call) const {
    return call.is_recovered && call.missing.contains(id) && answering != call.code &&
           signed_call != call.code;
  }
  bool operator==(const HostEntry&) const = default;
};

using Hosts = std::map<std::string, HostEntry>;  // by ID

inline std::string name_of_host(const std::string& id) { return id.substr(0, id.rfind('.')); }

[[nodiscard]] std::string encode(const FleetRecord& record);
[[nodiscard]] std::string encode(const HostEntry& host);

// Throws BadInput if it is damaged, or of a later format.
[[nodiscard]] FleetRecord decode_fleet(const std::string& text);

// One that is damaged has signed nothing.
[[nodiscard]] HostEntry decode_host(const std::string& text);

}  // namespace idmint::core
