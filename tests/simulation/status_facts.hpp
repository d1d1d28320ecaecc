#pragma once

#include <set>
#include <string>

#include "tests/simulation/machine.hpp"

namespace idmint::sim {

// What a daemon would tell its users at this moment, one line for each fact: whether each generator is ready,
// where it stands, and its status.
using StatusFacts = std::set<std::string>;

StatusFacts status_facts_of(Machine& machine);

// Throws Violation unless they are the same.
void check_reload_changed_nothing(const StatusFacts& before, const StatusFacts& after);

}  // namespace idmint::sim
