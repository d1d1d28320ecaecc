#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "config/config.hpp"
#include "daemon/core/state/counter_records.hpp"
#include "protocol/ids/backfill_runs.hpp"
#include "protocol/wire/names.hpp"

// The state: all that the daemon keeps on disk. daemon/disk/state_format.hpp has its bytes.
//
// It holds high-water marks: the watermark for timestamps, and a limit for each counter. Each is saved before
// any ID reaches it. So a daemon that starts at those marks repeats nothing, however the last one ended.
namespace idmint::core {

// A lease on a node number (worker ID): the right to use it for the ticks that start in [from, until).
struct Claim {
  std::uint64_t node = 0;
  UnixMs from;
  UnixMs until;

  [[nodiscard]] bool empty() const { return from >= until; }
};

// The pool of node numbers that this host last used, and its place in it.
struct PoolRecord {
  std::string store;
  std::string table;    // the kind of store, and where in it the pool is; empty if that is not known
  std::string address;  // It can change while the store stays the same.
  std::uint64_t from = 0;
  std::uint64_t to = 0;

  std::string instance;           // Identity::instance, which a reboot or a copy of the state changes
  std::uint64_t instance_id = 0;  // random; this instance puts it in its ClaimTokens
  Millis window{0};               // the length that its claims have grown to

  // It is empty once given up, and its number is still preferred. After a clean stop it lies at the time from
  // which the number was given back.
  std::optional<Claim> claim;
  std::uint64_t claim_instance_id = 0;  // These two are from that claim's ClaimToken, or 0.
  std::uint64_t record_id = 0;
};

// The IDs of the hosts that joined a fleet most recently, by the number of the join.
using Joins = std::map<std::uint64_t, std::string>;

// The generators that an admin has paused, each with the time. The empty name stands for all.
using Pauses = std::map<std::string, UnixMs>;

// Data that a store has lost, as this host found it. It is kept until the host has signed a roll call for it.
struct Loss {
  std::string cause;            // empty if there is none
  bool needs_call = false;      // No roll call has begun since it was found.
  std::string doubt;            // why only an admin can tell how far the IDs went
  std::set<std::string> hosts;  // They may have taken what was lost.
  std::string fleet_id;         // if the fleet's record was lost

  bool operator==(const Loss&) const = default;
};

// What a host last saw and wrote in a store. It compares the store with this to detect lost data; see
// store/fleet.hpp.
struct FleetMemory {
  std::string place;  // the store's address and tables
  std::string fleet_id;
  std::uint64_t version = 0;  // These two are of the fleet's record.
  Joins joins;

  std::string instance;  // as in a PoolRecord
  std::string host_id;
  std::uint64_t receipt = 0;
  bool is_witness = false;  // as of a clean stop; see HostEntry::is_witness

  // Its sequences and serials, with their settings. It can't put back the counters of those that it no longer
  // has, which it may have used in any exchange up to `complete_from`.
  std::set<std::string> strict_generators;
  std::uint64_t complete_from = 0;

  std::string signed_call;
  UnixMs signed_since;  // when that roll call began
  Loss loss;

  bool operator==(const FleetMemory&) const = default;
};

// The segments that hosts hold of these generators may repeat IDs, and their store has yet to be told.
struct PendingVoid {
  std::set<std::string> generators;
  UnixMs found_at;

  bool operator==(const PendingVoid&) const = default;
};

// What must be remembered after an admin has moved the saved time back. It applies until the watermark has
// reached `from` again.
struct Rewind {
  UnixMs from;
  // These issued IDs dated up to `from`; reuse before then could repeat them.
  std::set<std::uint64_t> retired_nodes;
};

struct TimeSpan {
  UnixMs from;
  UnixMs until;
};

struct HostRecord {
  UnixMs watermark;           // no tick that starts at or after it was ever used
  UnixMs clock;               // the highest trusted clock reading
  bool started = false;       // A daemon has run on this state.
  bool development = false;   // It was made by `idmintd --dev`, and is for nothing else.
  bool jump_refused = false;  // The clock was too far ahead to be followed.

  UnixMs lost_until;      // IDs that this state has no record of may be dated up to here; or 0
  bool restored = false;  // That is so because the state is an old copy, and not because it was made anew.
  std::string copied;     // how the state is known to be a copy, until an admin adopts it; or empty

  std::set<std::uint64_t> nodes_used;
  std::optional<std::uint64_t> fixed_node;  // as of the last start
  std::optional<PoolRecord> pool;
  Rewind rewind;

  std::map<std::string, TimeSpan> possible_duplicates;  // by what and why, until an admin acknowledges them
  std::set<std::string> uuid_generators;                // those that were used; the others have IdSettings

  Pauses paused;

  std::map<std::string, FleetMemory> fleets;  // by store
  // These generators issue nothing until their fleet's record allows it: their settings are new here, or it
  // was last seen to refuse or pause them.
  std::set<std::string> awaiting_fleet;
  std::map<std::string, PendingVoid> pending_voids;  // by store

  // The local counters that were in use before they needed a scope. Nothing if no start has looked for them.
  std::optional<std::set<std::string>> unscoped_counters;

  // The generators that have left the config, or are refused as likely renames of those, with their highest
  // IDs.
  std::map<std::string, std::uint64_t> absent_generators;

  BackfillRuns backfills;  // Their node numbers are set aside.

  // Makes the next start act as another host, which leaves this one's claims and records alone.
  void forget_instance() {
    if (pool) pool->instance.clear();
    for (auto& [store, fleet] : fleets) fleet.instance.clear();
  }

  [[nodiscard]] bool replaces_lost_state() const { return lost_until != UnixMs{}; }
  [[nodiscard]] bool is_retired(std::uint64_t node) const {
    return watermark < rewind.from && rewind.retired_nodes.contains(node);
  }
};

// The settings that decide which IDs a generator makes, as of its last start on this host, and its floor.
// FleetIdSettings is the part that a fleet's hosts must share.
struct IdSettings {
  config::Type type = config::Type::snowflake;
  Layout layout;
  std::chrono::minutes utc_offset{0};
  config::Progression progression;
  std::string store;
  std::string key_format;              // empty for the store's default
  std::optional<std::uint64_t> floor;  // All later IDs, under any key, are greater.
  UnixMs floor_covers;                 // the host's `lost_until` when an admin last raised the floor

  [[nodiscard]] const config::TypeTraits& traits() const { return traits_of(type); }

  // Whether a local counter may have issued IDs that the state has no record of, and no admin has said how
  // far they go. State that was made anew keeps daily IDs apart by its --not-before time.
  [[nodiscard]] bool floor_is_unknown(const HostRecord& host) const {
    return floor_covers < host.lost_until && traits().has_counter() && store.empty() &&
           (host.restored || !traits().is_daily());
  }
};

// What a serial keeps beside its settings and its counters.
struct SerialRecord {
  // Only release 0.1.0 set these. They stay because a record's format never changes. A loss that it had found
  // is passed on to the fleet.
  struct Legacy {
    std::string place;
    std::uint64_t seen = 0;
    bool lost = false;
  };

  std::string format;                                    // as of its last start; empty once it is retired
  std::map<std::string, std::uint64_t> earlier_formats;  // each with the highest number that it wrote
  Legacy legacy;
};

// The whole state, or the changes that one save makes to it.
struct Snapshot {
  template <typename Value>
  using ByGenerator = std::map<std::string, Value, std::less<>>;

  HostRecord host;
  ByGenerator<IdSettings> settings;
  ByGenerator<CounterRecords> counters;
  ByGenerator<SerialRecord> serials;

  // Stands for the keys that have no record of their own. A daily generator's has the peak of all its keys on
  // past days. A sequence's has the floor of the keys that `create_keys` makes.
  ByGenerator<CounterRecord> other_keys;

  // Only in changes, and applied before the rest of them: the records of this generator's keys on days before
  // this one are folded into `other_keys`, and dropped unless they have a floor that still holds.
  ByGenerator<Day> drop_keys_before;

  // `name` is "generator" or "generator:key".
  CounterRecord& counter(std::string_view name) {
    const auto [generator, key] = split_name(name);
    const auto found = counters.find(generator);
    return (found != counters.end() ? found->second : counters[std::string{generator}])[key];
  }

  [[nodiscard]] CounterRecords counters_of(std::string_view generator) const {
    const auto found = counters.find(generator);
    return found != counters.end() ? found->second : CounterRecords{};
  }

  [[nodiscard]] CounterRecord other_keys_of(std::string_view generator) const {
    const auto found = other_keys.find(generator);
    return found != other_keys.end() ? found->second : CounterRecord{};
  }
};

// The opposite of split_name().
inline std::string counter_name(std::string_view generator, std::string_view key) {
  std::string name{generator};
  if (!key.empty()) name.append(":").append(key);
  return name;
}

}  // namespace idmint::core
