#pragma once

#include "client-lib/cli/commands/commands.hpp"

namespace idmint::cli {

// Shows rates and clients once a second until the user leaves. It outlasts the daemon's restarts.
void watch_status(const Target& target);

}  // namespace idmint::cli
