#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "config/config.hpp"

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

// What is left of a far-future time that an admin came back from. It holds until the watermark reaches
// `from`.
struct Rewind {
  UnixMs from;
  std::set<std::uint64_t> retired_nodes;  // their IDs lie in wait in the future
  std::uint64_t daily_floor = 0;          // no local daily counter got past it on any day
};

struct HostRecord {
  UnixMs watermark;   // no tick that starts at or after it was ever used
  UnixMs clock;       // the highest trusted clock reading
  UnixMs lost_until;  // an earlier state was lost, whose IDs may reach this far; or 0
  std::set<std::uint64_t> nodes_used;
  std::optional<SavedClaim> claim;
  Rewind rewind;

  [[nodiscard]] bool recovered() const { return lost_until != UnixMs{}; }
};

// What decides which IDs a generator makes.
struct Shape {
  config::Type type = config::Type::snowflake;
  Layout layout;
  std::chrono::minutes utc_offset{0};
  config::Progression progression;
  std::string store;
  std::optional<std::uint64_t> floor;  // all later IDs, under any key, are greater
};

struct CounterRecord {
  Day day;                  // which day a daily counter counts; unused by a sequence
  std::uint64_t limit = 0;  // no value at or above it was issued here
  bool lost = false;        // its store went back, and no admin has raised it since
  std::uint64_t peak = 0;   // the highest limit of any day; merge() keeps it
};

// All that the daemon keeps on disk.
struct Snapshot {
  HostRecord host;
  std::map<std::string, Shape, std::less<>> shapes;            // by generator
  std::map<std::string, CounterRecord, std::less<>> counters;  // by "generator" or "generator:key"

  // Records are replaced or added, never dropped.
  void merge(const Snapshot& changes) {
    host = changes.host;
    for (const auto& [name, shape] : changes.shapes) shapes.insert_or_assign(name, shape);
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
