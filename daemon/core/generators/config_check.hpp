#pragma once

#include <optional>

#include "config/config.hpp"
#include "daemon/core/state/snapshot.hpp"

// Holds a config against the state before each start.
//
// Limits keep a generator's numbers from repeating only while its settings give them the same meaning. So the
// state remembers each generator's IdSettings, even after it has left the config. A change is accepted only
// if every new ID is above all that the old settings could have issued, and a floor in the state then keeps
// that so.
namespace idmint::core {

// The state that `idmintd --init` starts from. With `not_before`, it replaces one that was lost.
Snapshot fresh_state(UnixMs now, std::optional<UnixMs> not_before);

// What all of a generator's IDs must be above: its start_after, or more if the state says so.
std::optional<std::uint64_t> floor_of(const config::Generator& generator, const Snapshot& state);

// Checks a config against the state and the clock, and gives the state with the generators' settings in it.
// Throws BadInput, showing the difference, if new IDs could repeat or fall below issued ones.
Snapshot apply_config(const config::Config& config, Snapshot state, UnixMs now);

// Warnings about new generators that seem to replace ones that have gone, and would count from the start.
std::vector<std::string> likely_renames(const config::Config& config, const Snapshot& state);

}  // namespace idmint::core
