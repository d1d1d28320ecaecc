#pragma once

#include "config/config.hpp"
#include "daemon/core/base/now.hpp"
#include "daemon/core/base/report.hpp"
#include "protocol/base/assert.hpp"
#include "protocol/base/text.hpp"

namespace idmint::core {

// The wall clock, except that a jump too far forward is not followed: one ID from the far future
// would hold every later ID there. Until the clock returns, time goes on from the last trusted reading.
class TrustedClock {
 public:
  // `saved` is the highest trusted reading of earlier runs.
  TrustedClock(const config::Clock& rules, UnixMs saved, Now now, Notices& notices)
      : max_jump_(rules.max_jump),
        allowance_(rules.max_downtime),
        wall_(saved),
        now_(saved),
        highest_(saved),
        boot_(now.boot) {
    observe(now, notices);
  }

  void observe(Now now, Notices& notices) {
    const bool had_jumped = jump() > 0ms;
    const bool was_behind = rollback() > 0ms;

    IDMINT_ASSERT(now.boot >= boot_);
    now_ += now.boot - boot_;
    boot_ = now.boot;
    wall_ = now.wall;
    if (wall_ <= std::max(highest_, now_) + allowance_) trust_wall();
    highest_ = std::max(highest_, now_);

    if (jump() > 0ms && !had_jumped) notices.push_back({Severity::error, jump_finding().text()});
    if (jump() == 0ms && had_jumped) notices.push_back({Severity::info, "the clock is back within bounds"});
    if (rollback() > 0ms && !was_behind) {
      notices.push_back(
          {Severity::warning, fmt::format("the clock went back by {}", format_roughly(rollback()))});
    }
  }

  // Trusts the present reading, however far it has jumped.
  void accept() {
    trust_wall();
    highest_ = std::max(highest_, now_);
  }

  [[nodiscard]] UnixMs now() const { return now_; }
  [[nodiscard]] BootMs boot() const { return boot_; }
  [[nodiscard]] UnixMs highest() const { return highest_; }
  [[nodiscard]] Millis rollback() const { return highest_ - now_; }
  [[nodiscard]] Millis jump() const { return wall_ - now_; }

  [[nodiscard]] Finding jump_finding() const {
    return {"clock_jump",
            fmt::format("the clock jumped {} ahead, to {}, and is not being followed", format_roughly(jump()),
                        format_time(wall_)),
            "correct the clock or, if it is right, run `idmint accept-clock`"};
  }

 private:
  void trust_wall() {
    now_ = wall_;
    if (now_ >= highest_) allowance_ = max_jump_;
  }

  Millis max_jump_;
  Millis allowance_;  // max_downtime, until the clock has caught up with earlier runs
  UnixMs wall_;
  UnixMs now_;
  UnixMs highest_;
  BootMs boot_;
};

}  // namespace idmint::core
