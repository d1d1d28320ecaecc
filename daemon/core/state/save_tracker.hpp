#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "daemon/core/base/health.hpp"
#include "daemon/core/state/snapshot.hpp"

namespace idmint::core {

// Names the save that will carry a change.
using SaveNumber = std::uint64_t;

// Collects changes to the state, and knows which of them have reached the disk.
//
// A change is first pending, then in flight, then durable. One save is in flight at a time, so the changes
// that are made meanwhile share the next one. A failed save makes nothing durable; the disk layer keeps its
// changes, and writes them with the next.
//
// Whoever writes a new limit gets a SaveNumber, and must not use the limit until is_durable() says yes. That
// is what makes a crash harmless: all that was issued lies below a limit that the next start will read.
class SaveTracker {
 public:
  // The first save has all of `start`. It is due at once, since nothing is served from a state that has not
  // been rewritten.
  explicit SaveTracker(const Snapshot& start)
      : changes_(start),
        disk_("disk_stalled", "the disk under the state", "free or repair it, and service resumes by itself",
              2s) {}

  [[nodiscard]] const HostRecord& host() const { return changes_.host; }

  // An edit of the watermark or the clock has no effect, since every save takes those from the TickGate.
  [[nodiscard]] HostRecord& edit_host() { return changes_.host; }
  void write(const std::string& name, const CounterRecord& counter) { changes_.counter(name) = counter; }
  void write(const std::string& name, const IdSettings& settings) { changes_.settings[name] = settings; }
  void write(const std::string& name, const SerialRecord& serial) { changes_.serials[name] = serial; }
  void drop_keys_before(const std::string& generator, Day day) { changes_.drop_keys_before[generator] = day; }

  // Asks that all written so far be saved, starting no later than `due`.
  SaveNumber save_by(BootMs due) {
    due_ = std::min(due_, due);
    return kept_.begun + 1;
  }

  [[nodiscard]] bool is_durable(SaveNumber save) const { return save <= kept_.durable; }

  // For a request that needs `save`, which becomes due at once; or needs a save that is due already.
  [[nodiscard]] Blocked wait_for(SaveNumber save, BootMs now) {
    if (save > kept_.begun) save_by(now);
    return wait_for_disk(now);
  }

  [[nodiscard]] Blocked wait_for_disk(BootMs now) const {
    return disk_.wait_or_refuse(now, "the state to be saved; check its disk", Awaits::save);
  }

  [[nodiscard]] const Health& disk() const { return disk_; }

  // Whether `start` is on the disk.
  [[nodiscard]] bool has_saved_start() const { return is_durable(first_save_); }

  // The numbers go on through a reload, so that those which other parts keep still name the same saves.
  void take_over(const SaveTracker& old) {
    disk_.take_over(old.disk_, true);
    kept_ = old.kept_;
    first_save_ = kept_.begun + 1;
  }

 private:
  friend class TickGate;  // It starts and ends every save, since each one carries the watermark.

  // What outlasts a reload.
  struct Kept {
    SaveNumber begun = 0;
    SaveNumber durable = 0;
  };

  [[nodiscard]] BootMs next_save_at() const { return std::max(due_, disk_.free_at()); }

  // Gives the changes since the last save began.
  Snapshot begin_save(BootMs now, UnixMs watermark, UnixMs clock) {
    changes_.host.watermark = watermark;
    changes_.host.clock = clock;
    ++kept_.begun;
    due_ = never;
    disk_.begin(now);
    return std::exchange(changes_, Snapshot{.host = changes_.host});
  }

  void end_save(BootMs now, const std::optional<std::string>& error, Notices& notices) {
    disk_.end(now, error, notices);
    if (error) {
      save_by(now);
    } else {
      kept_.durable = kept_.begun;
    }
  }

  Snapshot changes_;
  BootMs due_;
  SaveNumber first_save_ = 1;
  Kept kept_;
  Health disk_;
};

}  // namespace idmint::core
