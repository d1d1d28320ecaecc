#pragma once

#include "config/config.hpp"

namespace idmint::commands {

// Throws BadInput if a development daemon would listen where this host's real one does, since a program that
// starts meanwhile would take its IDs for real ones. Call it before anything is bound.
void check_takes_no_real_address(const config::Config& development);

}  // namespace idmint::commands
