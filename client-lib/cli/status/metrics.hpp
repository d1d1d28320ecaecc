#pragma once

#include <optional>
#include <string>

#include "client-lib/cli/daemon.hpp"

namespace idmint::cli {

// The daemon's status in Prometheus's text format. Without a status, it says only that the daemon is down.
std::string status_metrics(const std::optional<Json>& status);

}  // namespace idmint::cli
