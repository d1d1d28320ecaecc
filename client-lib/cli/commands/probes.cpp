// The health checks. They print nothing unless they fail.
#include <cstdlib>
#include <thread>

#include "client-lib/cli/daemon.hpp"
#include "client-lib/cli/input/errors.hpp"
#include "protocol/base/text.hpp"
#include "protocol/wire/admin.hpp"

namespace idmint::cli {

int ping(const Target& target) try {
  // It needs no password, and a wrong or missing one must not get a live daemon restarted.
  ::unsetenv("IDMINT_PASSWORD_FILE");
  ask_daemon(target, Op::ping);
  return 0;
} catch (const Error& failure) {
  // A daemon at its limit has answered.
  if (failure.code() == IDMINT_ERR_BUSY) return 0;
  throw;
}

int ready(const Target& target, const std::vector<std::string>& names) {
  for (const std::string& name : names) require_valid_name(name);

  using Clock = std::chrono::steady_clock;
  constexpr Millis pause = 50ms;
  const Clock::time_point deadline = Clock::now() + target.timeout;
  for (Target attempt = target;; std::this_thread::sleep_for(pause)) {
    try {
      ask_daemon(attempt, Op::ready, {{admin_key::names, names}});
      return 0;
    } catch (const Error& failure) {
      const bool may_pass =
          idmint_error_is_transient(failure.code()) != 0 || failure.code() == IDMINT_ERR_NO_NODE;
      attempt.timeout = std::chrono::floor<Millis>(deadline - Clock::now()) - pause;
      if (!target.waits_for_start || !may_pass || attempt.timeout < pause) throw;
    }
  }
}

}  // namespace idmint::cli
