#pragma once

#include "config/config.hpp"
#include "daemon/core/base/report.hpp"
#include "daemon/core/state/snapshot.hpp"
#include "daemon/core/store/jobs.hpp"

// Two stores know nothing of each other's claims. While some hosts claim from the old store and some from the
// new, only separate ranges of numbers keep them apart.
namespace idmint::core {

// The pool as the config describes it, with the claims of `saved` in it.
PoolRecord configured_pool(const config::Config& config, PoolRecord saved = {});

// Records the config's pool in the state. Throws BadInput if it is plainly in another store than this host's
// last claim, and the ranges overlap. A new address alone may lead to the same store, so then the old record
// stays until the store has shown that it is the same.
void apply_pool(const config::Config& config, HostRecord& host);

// Whether the store has lost its record of this host's last claim.
bool has_forgotten_claim(const PoolRecord& saved, const Nodes& nodes);

// Whether a store at a new address is the one that gave this host its last claim. Any other may have a record
// of that number too. A copy that was made after this host's last write can't be told from the original.
bool is_same_store(const PoolRecord& saved, const Nodes& nodes);

// Why this host won't claim from `to`, and how to move a fleet there safely.
Finding unsafe_move(const PoolRecord& from, const PoolRecord& to);

// The warning for a new address that seems to lead to the same store.
Finding new_address(const PoolRecord& from, const PoolRecord& to);

}  // namespace idmint::core
