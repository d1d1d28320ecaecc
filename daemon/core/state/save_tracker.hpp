#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "daemon/core/base/health.hpp"
#include "daemon/core/state/snapshot.hpp"

namespace idmint::core {

// Names the save that will carry a change.
using SaveNumber = std::uint64_t;

// Collects changes to the state, and knows which have reached the disk. One save is in flight at a time,
// so changes made meanwhile share the next one.
class Ledger {
 public:
  // The first save is due at once: nothing is served from a state that has not been rewritten.
  explicit Ledger(const Snapshot& start);

  [[nodiscard]] HostRecord& host() { return changes_.host; }
  [[nodiscard]] const HostRecord& host() const { return changes_.host; }
  void write(const std::string& name, const CounterRecord& counter) { changes_.counters[name] = counter; }
  void write(const std::string& name, const Shape& shape) { changes_.shapes[name] = shape; }

  // Asks that all written so far be saved, starting no later than `due`.
  SaveNumber save_by(BootMs due);
  [[nodiscard]] bool holds(SaveNumber save) const { return save <= durable_; }

  // For a request that needs a save which is already due; or needs `save`, which becomes due.
  [[nodiscard]] Obstacle await(BootMs now) const;
  [[nodiscard]] Obstacle await(SaveNumber save, BootMs now);

  [[nodiscard]] BootMs next_save_at() const { return std::max(due_, disk_.free_at()); }
  [[nodiscard]] const Link& disk() const { return disk_; }

  // Gives the changes since the last save began. The state's keeper remembers those of failed saves.
  Snapshot begin_save(BootMs now);
  void end_save(BootMs now, const std::optional<std::string>& error, Notices& notices);

 private:
  Snapshot changes_;
  BootMs due_;
  SaveNumber begun_ = 0;
  SaveNumber durable_ = 0;
  Link disk_;
};

}  // namespace idmint::core
