#pragma once

#include <string>

#include "client-lib/cli/daemon.hpp"

namespace idmint::cli {

// The daemon's status, for people.
std::string status_text(const Json& status);

// Its start and its end, which the live view shares. Problems are wrapped at `columns`.
std::string status_summary(const Json& status, std::size_t columns);
std::string status_stores_and_events(const Json& status);

std::string position_text(const Json& counter);  // of a generator, or of one of its keys

// Shows rates and clients once a second until the user leaves. It outlasts the daemon's restarts.
void watch_status(const Target& target);

}  // namespace idmint::cli
