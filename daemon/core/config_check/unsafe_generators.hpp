#pragma once

#include <optional>

#include "config/config.hpp"
#include "daemon/core/base/report.hpp"
#include "daemon/core/state/snapshot.hpp"

// Settings under which one generator could repeat IDs. The daemon starts, and refuses just that generator:
//
//   scope_needed        a local counter that nothing keeps apart from another host's
//   generator_renamed   a new generator that would issue the IDs of one that has left the config
namespace idmint::core {

// apply_config() calls this with the state as the last run left it, before it records any settings.
void record_unsafe_generators(const config::Config& config, Snapshot& state);

// Why the generator is refused, if it is. `state` has been through apply_config(), here and below.
std::optional<Finding> why_unsafe(const config::Generator& generator, const config::Config& config,
                                  const Snapshot& state);

// The warning for a new generator that would be refused, if the admin had not retired the one that has gone.
std::optional<Finding> replaces_retired(const config::Generator& generator, const config::Config& config,
                                        const Snapshot& state);

// The warning for local counters that lack a scope, and go on because they were in use before they needed
// one.
std::optional<Finding> host_only(const Snapshot& state);

}  // namespace idmint::core
