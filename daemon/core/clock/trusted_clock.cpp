#include "daemon/core/clock/trusted_clock.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "protocol/base/text.hpp"

namespace idmint::core {

TrustedClock::TrustedClock(const config::Clock& rules, UnixMs saved, BootMs boot)
    : max_jump_(rules.max_jump),
      allowance_(rules.max_downtime),
      wall_(saved),
      now_(saved),
      highest_(saved),
      boot_(boot) {}

void TrustedClock::observe(Now now, Notices& notices) {
  const bool had_jumped = jump() > 0ms;
  const bool was_behind = rollback() > 0ms;

  now_ += now.boot - boot_;
  boot_ = now.boot;
  wall_ = now.wall;
  if (wall_ <= std::max(highest_, now_) + allowance_) trust_wall();
  highest_ = std::max(highest_, now_);

  if (jump() > 0ms && !had_jumped) {
    const Finding finding = jump_finding();
    notices.push_back({Severity::error, fmt::format("{}; {}", finding.message, finding.cure)});
  }
  if (jump() == 0ms && had_jumped) notices.push_back({Severity::info, "the clock is back within bounds"});
  if (rollback() > 0ms && !was_behind) {
    notices.push_back(
        {Severity::warning, fmt::format("the clock went back by {}", format_roughly(rollback()))});
  }
}

void TrustedClock::accept() {
  trust_wall();
  highest_ = std::max(highest_, now_);
}

void TrustedClock::trust_wall() {
  now_ = wall_;
  if (now_ >= highest_) allowance_ = max_jump_;
}

Finding TrustedClock::jump_finding() const {
  return {"clock_jump",
          fmt::format("the clock jumped {} ahead, to {}, and is not being followed", format_roughly(jump()),
                      format_time(wall_)),
          "correct the clock or, if it is right, run `idmint accept-clock`"};
}

}  // namespace idmint::core
