#pragma once

#include <string>

#include "config/config.hpp"
#include "daemon/core/state/snapshot.hpp"

namespace idmint::core {

struct RewindPlan {
  Snapshot state;
  std::string explanation;
};

// Moves a saved time that is far in the future back to `now`. The same timestamps will come a second time, so
// the config must have a node number that this state never used. Throws BadInput.
RewindPlan plan_rewind(const config::Config& config, Snapshot state, UnixMs now);

}  // namespace idmint::core
