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
};

struct SavedClaim {
  Claim claim;  // empty once given back; the number is still preferred
  std::string store;
  std::string instance;  // a copy of the state, or another boot, has a different one
};

// What must be remembered after an admin has moved the saved time back. It applies until the watermark has
// reached `from` again.
struct Rewind {
  UnixMs from;
  // These issued IDs dated up to `from`; reuse before then could repeat them.
  std::set<std::uint64_t> retired_nodes;
  std::uint64_t daily_floor = 0;  // No local daily counter got past this on any day.
};

struct HostRecord {
  UnixMs watermark;   // no tick that starts at or after it was ever used
  UnixMs clock;       // the highest trusted clock reading
  UnixMs lost_until;  // an earlier state was lost, whose IDs may reach this far; or 0
  std::set<std::uint64_t> nodes_used;
  std::optional<SavedClaim> claim;
  Rewind rewind;

  [[nodiscard]] bool replaces_lost_state() const { return lost_until != UnixMs{}; }
  [[nodiscard]] bool is_retired(std::uint64_t node) const {
    return watermark < rewind.from && rewind.retired_nodes.contains(node);
  }
};

// The settings that decide which IDs a generator makes, as of its last start.
struct IdSettings {
  config::Type type = config::Type::snowflake;
  Layout layout;
  std::chrono::minutes utc_offset{0};
  config::Progression progression;
  std::string store;
  std::optional<std::uint64_t> floor;  // all later IDs, under any key, are greater

  [[nodiscard]] const config::TypeTraits& traits() const { return traits_of(type); }
};

struct CounterRecord {
  Day day;                  // which day a daily counter counts; unused by a sequence
  std::uint64_t limit = 0;  // no value at or above it was issued here
  bool lost = false;        // its store went back, and no admin has raised it since
  std::uint64_t peak = 0;   // the highest limit of any day; merge() keeps it
};

struct Snapshot {
  HostRecord host;
  std::map<std::string, IdSettings, std::less<>> settings;     // by generator
  std::map<std::string, CounterRecord, std::less<>> counters;  // by "generator" or "generator:key"

  // Records are replaced or added, never dropped.
  void merge(const Snapshot& changes) {
    host = changes.host;
    for (const auto& [name, changed] : changes.settings) settings.insert_or_assign(name, changed);
    for (const auto& [name, counter] : changes.counters) {
      CounterRecord& record = counters[name];
      record = {counter.day, counter.limit, counter.lost, std::max(record.peak, counter.limit)};
    }
  }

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
