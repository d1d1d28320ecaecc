#pragma once

#include "tests/simulation/world.hpp"

// What an admin does, by the manual, and with only what the database and `idmint status` can tell.
namespace idmint::sim {

// Raises any of the run's generators or keys. A timestamp may go up to half a minute ahead.
void raise_something(World& world, Host& host);

// Pauses one generator or all, and a while later resumes that or another. The daemon may die in between.
void pause_something(World& world, Host& host);

// Accepts a clock that is far ahead, and a while later corrects it and rewinds.
void accept_wrong_clock_and_rewind(World& world, Host& host);

// The state is lost, and is made anew with --not-before.
void replace_lost_state(World& world, Host& host);

// The host comes back with a new, empty state.
void replace_by_new_pod(World& world, Host& host);
// Takes a backup of the state or, if there is one, restores it.
void back_up_or_restore(World& world, Host& host);

// Does what each problem in status asks for.
void follow_status(World& world, Host& host);

}  // namespace idmint::sim
