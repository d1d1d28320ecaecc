#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "daemon/core/base/report.hpp"

// Root can read and write what the service can't, so root's own view of a config proves little.
namespace idmint::commands {

// Has systemd run `idmintd --check` with these flags as idmint.service, and gives its exit status. Gives
// nothing if this user is not root, or no such service runs this program.
std::optional<int> check_in_service(std::vector<std::string> flags);

// The part of that check which means something only there. Throws BadInput.
void check_service_can_start(const config::Config& config);

// For when there is no service to ask. The daemon is taken to run as the owner of its state.
std::optional<core::Finding> files_closed_to_daemon(const config::Config& config);

}  // namespace idmint::commands
