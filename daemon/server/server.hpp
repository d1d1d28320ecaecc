#pragma once

#include "daemon/runtime/driver.hpp"
#include "daemon/server/admin/reloader.hpp"
#include "daemon/server/listeners.hpp"
#include "daemon/server/login.hpp"

namespace idmint::server {

// Serves on this thread until SIGTERM or SIGINT, and gives the exit status. SIGHUP reloads.
// If a disk or store call is still stuck by then, it ends the process itself.
int serve(runtime::DriverDeps deps, Listeners& listeners, Login login, ReadConfig read_config);

}  // namespace idmint::server
