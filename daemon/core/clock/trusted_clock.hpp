#pragma once

#include "config/config.hpp"
#include "daemon/core/base/now.hpp"
#include "daemon/core/base/report.hpp"

namespace idmint::core {

// The wall clock, except that a jump too far forward is not followed: one ID from the far future
// would hold every later ID there. Until the clock returns, time goes on from the last trusted reading.
class TrustedClock {
 public:
  // `saved` is the highest trusted reading of earlier runs.
  TrustedClock(const config::Clock& rules, UnixMs saved, BootMs boot);

  void observe(Now now, Notices& notices);

  // Trusts the present reading, however far it has jumped.
  void accept();

  [[nodiscard]] UnixMs now() const { return now_; }
  [[nodiscard]] BootMs boot() const { return boot_; }
  [[nodiscard]] UnixMs highest() const { return highest_; }
  [[nodiscard]] Millis rollback() const { return highest_ - now_; }
  [[nodiscard]] Millis jump() const { return wall_ - now_; }
  [[nodiscard]] Finding jump_finding() const;

 private:
  void trust_wall();

  Millis max_jump_;
  Millis allowance_;  // max_downtime, until the clock has caught up with earlier runs
  UnixMs wall_;
  UnixMs now_;
  UnixMs highest_;
  BootMs boot_;
};

}  // namespace idmint::core
