#pragma once

#include <string>
#include <vector>

#include "config/config.hpp"
#include "daemon/core/state/snapshot.hpp"

namespace idmint::core {

struct RewindPlan {
  Snapshot state;
  std::string explanation;
};

// Moves a saved time that is far in the future back to `now`. The same timestamps will come a second time, so
// snowflakes need a node number that this state never used. Floors stay, except those of the generators in
// `drop_floors`; if any are named, the time need not be ahead. Throws BadInput.
RewindPlan plan_rewind(const config::Config& config, Snapshot state, UnixMs now,
                       const std::vector<std::string>& drop_floors = {});

}  // namespace idmint::core
