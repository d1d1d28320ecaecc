#include "client-lib/cli/daemon.hpp"
#include "client-lib/cli/output.hpp"
#include "client-lib/cli/status_metrics.hpp"
#include "client-lib/cli/status_text.hpp"
#include "client-lib/cli/status_watch.hpp"

namespace idmint::cli {

int status(const Target& target, const StatusFlags& flags) {
  if (flags.watch) {
    watch_status(target);
    return 0;
  }
  std::optional<Json> status;
  try {
    status = ask_daemon(target, Op::status);
  } catch (const Failure& failure) {
    complain(failure.what());
  }
  if (flags.prometheus) {
    print(status_metrics(status));
  } else if (status) {
    print(flags.json ? status->dump() + '\n' : status_text(*status));
  }
  if (!status) return 2;
  return status->at("state") == "ok" ? 0 : 1;
}

}  // namespace idmint::cli
