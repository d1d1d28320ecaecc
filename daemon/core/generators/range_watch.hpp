#pragma once

#include "daemon/core/counters/counters.hpp"
#include "daemon/core/generators/takers.hpp"

namespace idmint::core {

// Logs that a generator's counter has reached 80% of its range, and its end, with who took the most. Each is
// said once a day, however many keys and requests there are.
class RangeWatch {
 public:
  // `last_id` has just been issued for `name`.
  void note(const config::Generator& generator, const std::string& name, std::uint64_t last_id,
            const Takers& takers, BootMs now, Notices& notices) {
    std::uint64_t count = generator.traits().is_daily() ? last_id & generator.max : last_id;
    if (generator.traits().is_serial()) count = Serial::of(last_id).count;
    if (count < generator.max - generator.max / 5) return;
    const bool has_ended = generator.max - count < generator.progression.increment;
    BootMs& quiet_until = has_ended ? end_quiet_until_ : warning_quiet_until_;
    if (now < quiet_until) return;
    quiet_until = now + 24h;

    const Finding end = counter_exhausted(generator, name);
    const std::string what = has_ended ? end.message
                                       : fmt::format("{} has used 80% or more of its range, which ends at {}",
                                                     quote(name), generator.max);
    notices.push_back({has_ended ? Severity::error : Severity::warning,
                       fmt::format("{}; {}; {}, and `max_rate` can hold back a runaway client", what,
                                   takers.biggest(), end.fix),
                       has_ended ? end.code : "running_out"});
  }

 private:
  BootMs warning_quiet_until_;
  BootMs end_quiet_until_;
};

}  // namespace idmint::core
