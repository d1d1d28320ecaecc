#include <sstream>

#include "client-lib/cli/commands/commands.hpp"
#include "client-lib/cli/daemon.hpp"
#include "client-lib/cli/terminal/output.hpp"
#include "protocol/base/text.hpp"
#include "protocol/wire/admin.hpp"

namespace idmint::cli {

int reload(const Target& target) try {
  const Json reply = ask_daemon(target, Op::reload, Json::object());
  // The daemon's own line breaks are kept. It has escaped those in the config's texts.
  std::istringstream lines{reply.value(admin_key::message, "done")};
  for (std::string line; std::getline(lines, line);) print(printable(line) + '\n');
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
