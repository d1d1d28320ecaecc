#include "client-lib/cli/daemon.hpp"
#include "client-lib/cli/output.hpp"
#include "client-lib/cli/status_text.hpp"

namespace idmint::cli {

int status(const Target& target, const StatusFlags& flags) {
  Json status;
  try {
    status = ask_daemon(target, Op::status);
  } catch (const Failure& failure) {
    complain(failure.what());
    return 2;
  }
  print(flags.json ? status.dump() + '\n' : status_text(status));
  return status.at("state") == "ok" ? 0 : 1;
}

}  // namespace idmint::cli
