#pragma once

#include <cstdint>
#include <optional>
#include <random>
#include <string>

#include "config/config.hpp"
#include "daemon/core/clock/trusted_clock.hpp"
#include "daemon/core/clock/watermark.hpp"
#include "daemon/core/state/save_tracker.hpp"

namespace idmint::core {

// What the edge knows about this run of the daemon.
struct Identity {
  std::string host_name;
  std::string instance;  // the boot, and the state directory's device and inode
  std::uint64_t seed = 0;
};

// What all generators share: the clock, the watermark and the way to the disk.
class Host {
 public:
  Host(const config::Clock& clock_rules, const Snapshot& start, Now now, std::uint64_t seed);

  [[nodiscard]] BootMs boot() const { return clock.boot(); }

  // The time that a cursor should follow now: the clock's, or on a stalled disk the start of the stock.
  [[nodiscard]] Outcome<UnixMs> time_to_follow();

  // Lets a cursor use the tick that begins at `start`, or says why not.
  [[nodiscard]] std::optional<Obstacle> admit_tick(UnixMs start);

  // Starts a save if one is due, and otherwise lowers `wake` to when one will be.
  std::optional<Snapshot> begin_due_save(BootMs& wake);
  void end_save(const std::optional<std::string>& error);

  // Ends the renewals. The save that this names stores the watermark of a clean stop.
  SaveNumber stop();

  // For the report: notes how far a generator's next timestamp is ahead of the clock.
  void note_lead(const config::Generator& generator, UnixMs next, Report& report) const;
  void describe(bool has_timestamp, Report& report) const;

  const config::Clock rules;
  TrustedClock clock;
  Watermark watermark;
  Ledger ledger;
  std::mt19937_64 random;
  Notices notices;

 private:
  [[nodiscard]] Millis lead_after_crash() const;
  [[nodiscard]] Finding rollback_finding() const;

  BootMs started_at_;
  BootMs serves_from_;
  bool stopping_ = false;
};

}  // namespace idmint::core
