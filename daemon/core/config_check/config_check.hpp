#pragma once

#include <optional>

#include "config/config.hpp"
#include "daemon/core/base/report.hpp"
#include "daemon/core/state/snapshot.hpp"

// Checks a config against the state before each start and reload.
//
// Limits keep a generator's numbers from repeating only while its settings give them the same meaning: a
// later epoch, for example, maps new times to old IDs. So the state remembers each generator's IdSettings,
// even after it has left the config. A change is accepted only if every new ID is above all that the old
// settings could have issued, and that bound becomes the generator's floor. `idmintd --check` runs the same
// code, and saves nothing.
namespace idmint::core {

// The state that `idmintd --init` starts from. With `not_before`, it replaces one that was lost.
Snapshot fresh_state(UnixMs now, std::optional<UnixMs> not_before);

// A generator's settings and floor, given a state that has been through apply_config().
IdSettings settings_in_force(const config::Generator& generator, const Snapshot& state);

// No ID at or above this was issued by the generator that the state knows by this name.
std::uint64_t issued_below(const std::string& name, const Snapshot& state);

// The highest ID that the generator of that name may have issued, if it may have issued any.
std::optional<std::uint64_t> highest_issued(const std::string& name, const Snapshot& state);

// Refuses if IDs of `layout` can't go on above `id`. `latest` is as far ahead as they may be dated.
std::optional<Refusal> check_reachable(const Layout& layout, std::uint64_t id, UnixMs latest);

Finding epoch_like_date(const config::Generator& generator);

// Checks a config against the state and the clock, and gives the state with the generators' settings in it.
// Throws BadInput, showing the difference, if new IDs could repeat or fall below issued ones.
Snapshot apply_config(const config::Config& config, Snapshot state, UnixMs now);

}  // namespace idmint::core
