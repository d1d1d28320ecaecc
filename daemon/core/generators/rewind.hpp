#pragma once

#include <string>

#include "config/config.hpp"
#include "daemon/core/state/snapshot.hpp"

namespace idmint::core {

struct RewindPlan {
  Snapshot state;
  std::string explanation;
};

// The way back from a far-future time that was saved. Time will be lived through twice, so the config must
// have a node number that this state never used. Throws BadInput.
RewindPlan plan_rewind(const config::Config& config, Snapshot state, UnixMs now);

}  // namespace idmint::core
