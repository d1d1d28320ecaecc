#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "daemon/core/base/report.hpp"
#include "daemon/core/state/snapshot.hpp"

namespace idmint::core {

struct ReloadCheck {
  Snapshot start;                      // for the next engine
  std::optional<std::string> refusal;  // If there is one, that engine must have the running config.
  std::vector<Finding> warnings;
};

// Checks a new config against the state that the running one left when it stopped. It makes all the checks of
// a start, and also checks that no generator in use is dropped unless it is listed under `retired`, and that
// a claim is not left for another store.
ReloadCheck check_reload(const config::Config& running, const config::Config& next, Snapshot stopped,
                         UnixMs now);

}  // namespace idmint::core
