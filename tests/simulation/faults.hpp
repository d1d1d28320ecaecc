#pragma once

#include "tests/simulation/world.hpp"

namespace idmint::sim {

// Does one bad thing, chosen by the dice. Gives the new host if that was to clone one.
Host* inject_fault(World& world);

// Ends every fault, and does what `status` asks of an admin.
void repair(World& world);

}  // namespace idmint::sim
