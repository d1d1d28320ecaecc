#pragma once

#include <optional>

#include "config/config.hpp"
#include "daemon/core/base/now.hpp"
#include "daemon/core/base/report.hpp"
#include "daemon/core/state/snapshot.hpp"

namespace idmint::core {

// The wall clock, guarded against forward steps. One ID from the far future would hold every later ID there.
//
// A step beyond max_jump is refused: time goes on from the last trusted reading, until the clock returns or
// an admin accepts it. A smaller step is followed, but stays unconfirmed until an ID uses the new time, or a
// day passes. Nothing that is saved depends on an unconfirmed step, so one that is undone leaves no trace.
class TrustedClock {
 public:
  static constexpr std::string_view start_ntp = "start NTP, as with `timedatectl set-ntp true`";

  TrustedClock(const config::Clock& rules, const HostRecord& saved, Now now, Notices& notices);

  void take_over(const TrustedClock& old);
  void observe(Now now, Notices& notices);
  [[nodiscard]] bool has_observed(Now now) const { return now.boot == boot_ && now.wall == wall_; }

  // Confirms any step, because an ID is about to use the new time.
  void confirm() {
    unconfirmed_.reset();
    highest_ = std::max(highest_, now_);
  }

  // Trusts the present reading, however far it has jumped.
  void accept() {
    trust_wall();
    confirm();
  }

  [[nodiscard]] UnixMs now() const { return now_; }
  [[nodiscard]] UnixMs wall() const { return wall_; }
  [[nodiscard]] BootMs boot() const { return boot_; }

  // The time without an unconfirmed step.
  [[nodiscard]] UnixMs confirmed() const { return unconfirmed_ ? unconfirmed_->without_step : now_; }

  // The time without an unconfirmed step of the last minute. Use it for times that other hosts compare with
  // their own clocks, since those can't wait for an ID to confirm a step.
  [[nodiscard]] UnixMs steady() const {
    return unconfirmed_ && boot_ < unconfirmed_->steady_at ? confirmed() : now_;
  }

  [[nodiscard]] UnixMs highest() const { return highest_; }
  [[nodiscard]] Millis rollback() const { return std::max(highest_ - now_, 0ms); }
  [[nodiscard]] Millis jump() const { return wall_ - now_; }
  [[nodiscard]] Finding jump_finding() const;
  [[nodiscard]] ClockSteps steps() const { return steps_; }

 private:
  struct UnconfirmedStep {
    UnixMs without_step;
    BootMs steady_at;
    BootMs ends_at;
  };

  void trust_wall();
  void follow(Millis least_step, const UnconfirmedStep& new_step);

  Millis max_jump_;
  Millis allowance_;  // max_downtime, until the clock has caught up with earlier runs
  UnixMs wall_;
  UnixMs now_;
  UnixMs highest_;
  BootMs boot_;
  std::optional<UnconfirmedStep> unconfirmed_;
  ClockSteps steps_;
};

}  // namespace idmint::core
