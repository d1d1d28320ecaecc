#pragma once

#include <optional>
#include <string>

#include "config/config.hpp"
#include "daemon/core/clock/trusted_clock.hpp"
#include "daemon/core/clock/watermark.hpp"
#include "daemon/core/state/save_tracker.hpp"

namespace idmint::core {

// Decides which time may go into IDs. It alone holds the watermark, and it starts every save.
//
// It is in one of these states:
//   waiting     just after a start, until the extra lead from a restart loop has passed;
//   following   cursors follow the trusted clock, and the watermark is renewed ahead of it;
//   renewing    the clock has come too near the watermark, so requests wait for a save;
//   stalled     that save is late, so cursors leave the clock and use up the time below the watermark,
//               unless that time is from before an idle spell or a step;
//   stopping    nothing more is issued, and the last save lowers the watermark to just past what was used.
//
// In all of them, (1) a tick is admitted only if it starts before the durable watermark, and (2) cursors
// begin at the watermark that was loaded. So the ticks of two runs of the daemon lie on different sides of a
// value on the disk. The clock plays no part in that: it decides how good a timestamp is, never whether an ID
// is unique.
class TickGate {
 public:
  TickGate(const config::Config& config, TrustedClock& clock, SaveTracker& saves);

  void take_over(const TickGate& old);

  [[nodiscard]] const config::Clock& rules() const { return rules_; }
  [[nodiscard]] const TrustedClock& clock() const { return clock_; }
  [[nodiscard]] const Watermark& watermark() const { return watermark_; }

  // Whether the loaded watermark is only a guess, because the state is ephemeral. The guess is max_lead ahead
  // of the clock, which is as far as the last daemon's IDs can have reached. The next daemon will guess
  // likewise, so no cursor may start further ahead than that.
  [[nodiscard]] bool is_watermark_guessed() const { return is_watermark_guessed_; }

  // The time that a cursor should follow now.
  Outcome<UnixMs> time_to_follow();

  // Why no time can be followed for now. It does not count as a request, which would start the renewals.
  [[nodiscard]] std::optional<Refusal> obstacle() const;

  // For an ID that shows only the date of the clock's now(), and so needs no watermark.
  [[nodiscard]] std::optional<Refusal> follow_date();
  [[nodiscard]] std::optional<Refusal> rollback_refusal() const;

  // Lets a cursor use the tick that begins at `start`.
  Outcome<> admit_tick(UnixMs start);

  // Borrowers may follow the system clock, and use the ticks that start before this time. It is nothing after
  // a step or a rollback of the clock, which only the daemon can handle.
  [[nodiscard]] std::optional<UnixMs> lendable_until() const;

  // A borrower has used the tick that begins at `start`.
  void note_lent_tick(UnixMs start);

  // Starts a save if one is due, and otherwise lowers `wake` to when one will be.
  std::optional<Snapshot> begin_due_save(BootMs& wake);
  void end_save(const std::optional<std::string>& error, Notices& notices);

  // A time that no earlier daemon on this host can have used, whatever its state was, if the clock was right.
  [[nodiscard]] UnixMs past_earlier_daemons() const;

  // Ends the renewals. The save that this names stores the watermark of a clean stop.
  SaveNumber stop();

  // For the report: notes how far a generator's next timestamp is ahead of the clock.
  void note_lead(Millis tick, UnixMs next, Report& report) const;
  void describe(bool has_timestamps, Report& report) const;

 private:
  // What outlasts a reload.
  struct Kept {
    UnixMs last_followed;  // the time at the last request for a timestamp
    UnixMs idle_until;     // the end of the last long gap between two of those
    BootMs started_at;
    BootMs waits_until;
  };

  [[nodiscard]] Millis lead_after_crash() const;
  [[nodiscard]] Finding rollback_finding() const;

  config::Clock rules_;
  TrustedClock& clock_;
  SaveTracker& saves_;
  bool is_watermark_guessed_;
  Watermark watermark_;
  UnixMs being_saved_;
  Kept kept_;
  bool stopping_ = false;
};

}  // namespace idmint::core
