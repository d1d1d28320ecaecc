#pragma once

#include <vector>

#include "config/config.hpp"
#include "daemon/core/base/report.hpp"
#include "daemon/core/state/snapshot.hpp"

// What is allowed in a config, but is probably a mistake or needs something of other hosts.
namespace idmint::core {

// All of it, for `idmintd --check` and the log. `state` is as the last run left it, before apply_config().
std::vector<Finding> config_warnings(const config::Config& config, const Snapshot& state, UnixMs now);

// The generators that were in use, and have left the config without being listed under `retired`.
std::set<std::string> missing_generators(const config::Config& config, const Snapshot& state);
std::optional<Finding> removed_generators(const config::Config& config, const Snapshot& state);

Finding state_copied(const HostRecord& host);

inline Finding in_development() {
  return {"development", "this daemon runs with --dev, so its IDs may repeat those of any other",
          "use them only in a database that you can throw away"};
}

}  // namespace idmint::core
