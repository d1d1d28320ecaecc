#pragma once

#include <optional>

#include "config/config.hpp"
#include "daemon/core/state/snapshot.hpp"

namespace idmint::core {

// The state that `idmintd --init` starts from. With `not_before`, it stands in for one that was lost.
Snapshot fresh_state(UnixMs now, std::optional<UnixMs> not_before);

// What all of a generator's IDs must be above: its start_after, or more if the state says so.
std::optional<std::uint64_t> floor_of(const config::Generator& generator, const Snapshot& state);

// Checks a config against the state and the clock, and gives the state with the config's shapes in it.
// Throws BadInput, showing the difference, if new IDs could repeat or fall below issued ones.
Snapshot admit(const config::Config& config, Snapshot state, UnixMs now);

// Warnings about new generators that seem to replace ones that have gone, and would count from the start.
std::vector<std::string> likely_renames(const config::Config& config, const Snapshot& state);

}  // namespace idmint::core
