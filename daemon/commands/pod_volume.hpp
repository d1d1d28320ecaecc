#pragma once

#include <optional>

#include "daemon/core/base/report.hpp"
#include "daemon/core/state/snapshot.hpp"

namespace idmint::commands {

// For a state that generators rest on, and that Kubernetes will delete with the pod.
std::optional<core::Finding> state_ends_with_pod(const config::Config& config);

// Throws BadInput for such a state if it is new, since it may stand in for the last pod's.
void check_state_outlasts_pod(const config::Config& config, const core::Snapshot& state);

}  // namespace idmint::commands
