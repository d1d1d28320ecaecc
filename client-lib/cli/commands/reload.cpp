#include "client-lib/cli/commands/commands.hpp"
#include "client-lib/cli/daemon.hpp"
#include "client-lib/cli/terminal/output.hpp"
#include "protocol/base/text.hpp"

namespace idmint::cli {

int reload(const Target& target) try {
  print(message_of(ask_daemon(target, Op::reload)));
  return 0;
} catch (const Error& failure) {
  if (failure.code() == IDMINT_ERR_TIMEOUT) {
    complain(fmt::format("{}. It may still take effect, and the daemon's log will say", failure.what()));
  } else if (failure.code() == static_cast<int>(Code::invalid)) {
    complain(failure.what());
  } else {
    throw;
  }
  return 1;
}

}  // namespace idmint::cli
