#pragma once

#include <string>

#include "client-lib/cli/daemon.hpp"

namespace idmint::cli {

// The daemon's status, for people.
std::string status_text(const Json& status);

}  // namespace idmint::cli
