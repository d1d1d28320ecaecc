#include "daemon/core/clock/trusted_clock.hpp"

#include "protocol/base/assert.hpp"

namespace idmint::core {
namespace {

constexpr Millis smallest_step = 1s;

}  // namespace

// A host may boot with a wrong clock. So after a start, a much later time is saved only once an ID uses it,
// or an hour passes.
TrustedClock::TrustedClock(const config::Clock& rules, const HostRecord& saved, Now now, Notices& notices)
    : max_jump_(rules.max_jump),
      allowance_(saved.jump_refused ? std::min(rules.max_jump, rules.max_downtime) : rules.max_downtime),
      wall_(now.wall),
      now_(saved.clock),
      highest_(saved.clock),
      boot_(now.boot) {
  follow(1min, {highest_, boot_, boot_ + 1h});
  if (jump() > 0ms) notices.push_back(jump_finding().as_notice(Severity::error));
  if (rollback() > 0ms) {
    notices.push_back(
        {Severity::warning,
         fmt::format("the clock went back by {}, to {}", format_roughly(rollback()), format_time(wall_)),
         "clock_rollback"});
  }
}

// A reload is no downtime, so it must not let in a jump that only max_downtime allows.
void TrustedClock::take_over(const TrustedClock& old) {
  const Millis max_jump = max_jump_;
  *this = old;
  if (allowance_ == max_jump_) allowance_ = max_jump;
  max_jump_ = max_jump;
}

void TrustedClock::observe(Now now, Notices& notices) {
  IDMINT_ASSERT(now.boot >= boot_);
  const bool had_jumped = jump() > 0ms;
  const Millis was_behind_by = rollback();
  const Millis elapsed = now.boot - boot_;
  const Millis step = now.wall - wall_ - elapsed;
  if (step > smallest_step) ++steps_.forward;
  if (step < -smallest_step) ++steps_.back;

  boot_ = now.boot;
  wall_ = now.wall;
  now_ += elapsed;
  if (unconfirmed_) unconfirmed_->without_step += elapsed;
  follow(smallest_step, {std::max(highest_, confirmed()), boot_ + 1min, boot_ + 24h});

  if (jump() > 0ms && !had_jumped) {
    notices.push_back(jump_finding().as_notice(Severity::error));
  } else if (std::chrono::abs(step) > smallest_step || (rollback() > 0ms && was_behind_by == 0ms)) {
    notices.push_back({Severity::warning,
                       fmt::format("the clock went {} by {}, to {}", step > 0ms ? "forward" : "back",
                                   format_roughly(std::chrono::abs(step)), format_time(wall_)),
                       step < 0ms ? "clock_rollback" : ""});
  }
  if (jump() == 0ms && had_jumped)
    notices.push_back({Severity::info, "the clock is back within bounds", "clock_jump"});
}

// Moves the trusted time to the wall clock, if that is allowed. A move of more than `least_step` becomes the
// unconfirmed `new_step`.
void TrustedClock::follow(Millis least_step, const UnconfirmedStep& new_step) {
  const UnixMs expected = std::max(highest_, now_);
  if (wall_ <= expected + allowance_) trust_wall();
  if (now_ > expected + least_step) unconfirmed_ = new_step;
  if (!unconfirmed_ || now_ <= unconfirmed_->without_step + smallest_step || boot_ >= unconfirmed_->ends_at)
    confirm();
}

void TrustedClock::trust_wall() {
  now_ = wall_;
  if (now_ >= highest_) allowance_ = max_jump_;
}

Finding TrustedClock::jump_finding() const {
  return {"clock_jump",
          fmt::format("the clock jumped {} ahead, to {}, and is not being followed", format_roughly(jump()),
                      format_time(wall_)),
          fmt::format("if it is wrong, correct it or {}; if it is right, run `idmint accept-clock`, and on a "
                      "host that has no clock chip raise clock.max_jump",
                      start_ntp)};
}

}  // namespace idmint::core
