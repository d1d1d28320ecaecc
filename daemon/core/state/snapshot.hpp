#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "config/config.hpp"

// All that the daemon keeps on disk. Each limit in it stands ahead of what was issued, so a daemon that
// starts from it and stays at or above the limits repeats nothing, however the last one ended.
namespace idmint::core {

using Day = std::chrono::sys_days;

// The right to a node number's ticks that start in [from, until).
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

  std::string instance;    // A copy of the state, or another boot, has a different one.
  std::uint64_t mark = 0;  // This instance puts it on its records in the store.
  Millis window{0};        // the length that its claims have grown to

  // It is empty once given up, and its number is still preferred. After a clean stop it lies at the time from
  // which the number was given back.
  std::optional<Claim> claim;
  std::uint64_t claim_mark = 0;  // the mark on that claim's record; 0 if the record has none
  std::uint64_t lineage = 0;     // and its lineage

  // Makes the next start leave this instance's claims alone.
  void disown() { instance.clear(); }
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

  [[nodiscard]] bool replaces_lost_state() const { return lost_until != UnixMs{}; }
  [[nodiscard]] bool is_retired(std::uint64_t node) const {
    return watermark < rewind.from && rewind.retired_nodes.contains(node);
  }
};

// The settings that decide which IDs a generator makes, as of its last start, and its floor.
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

// A count for each day, in constant room: exact for the busiest day, and an upper bound for all others. So
// one unusual day does not stand for every day.
struct DayCounts {
  std::uint64_t highest = 0;
  Day busiest_day;
  std::uint64_t others = 0;

  [[nodiscard]] std::uint64_t on(Day day) const { return day == busiest_day ? highest : others; }

  void raise(Day day, std::uint64_t count) {
    if (day != busiest_day) others = std::max(others, std::min(count, highest));
    if (count > highest) *this = {count, day, others};
  }
};

struct CounterRecord {
  Day day;                  // which day a daily counter counts; a sequence stays on day 0
  std::uint64_t limit = 0;  // no value at or above it was issued here that day
  bool lost = false;        // its store went back, and no admin has raised it since
  DayCounts peak;           // the highest limits that it has had
  DayCounts floor;          // Values are greater than this, on every day up to `floor_day`.
  Day floor_day;

  [[nodiscard]] std::uint64_t floor_on(Day when) const { return when <= floor_day ? floor.on(when) : 0; }
};

struct Snapshot {
  HostRecord host;
  std::map<std::string, IdSettings, std::less<>> settings;     // by generator
  std::map<std::string, CounterRecord, std::less<>> counters;  // by "generator" or "generator:key"

  template <typename Visitor>
  void for_each_counter(const std::string& generator, Visitor visit) const {
    if (const auto plain = counters.find(generator); plain != counters.end())
      visit(plain->first, plain->second);
    const std::string prefix = generator + ':';
    for (auto it = counters.lower_bound(prefix); it != counters.end() && it->first.starts_with(prefix);
         ++it) {
      visit(it->first, it->second);
    }
  }
};

}  // namespace idmint::core
