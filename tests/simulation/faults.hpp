#pragma once

#include "tests/simulation/world.hpp"

namespace idmint::sim {

// Does one bad thing, chosen by the dice. Gives the new host if that was to clone one.
Host* inject_fault(World& world);

// Ends every fault, and does what `status` asks of an admin.
void repair(World& world);

// Takes a backup of the store, or makes it lose acknowledged writes: by a failover, a restore or a wipe, and
// often once more during the roll call. It tells the checker what the guarantees then leave out.
//
// It does nothing while a host has joined unseen by one that was cut off or stopped. That is also left out:
// if the store forgets the new host too, none is left to notice.
void lose_store_data(World& world);

}  // namespace idmint::sim
