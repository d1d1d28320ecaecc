#pragma once

#include "daemon/core/base/report.hpp"
#include "daemon/core/store/fleet_records.hpp"

// The rules of a roll call, as functions of the records. Fleet applies them.
namespace idmint::core {

enum class ServerChange : std::uint8_t { none, restart, fork };

// How the server differs from the one that took the record's last write.
[[nodiscard]] ServerChange change_of(const Server& recorded, const Server& now, const config::Store& store,
                                     bool may_lose_writes);

// Compares the records with what this host has seen and written. `stored_receipt` is 0 if it has none. Gives
// true if something is gone, which is then added to memory.loss.
bool find_loss(const FleetRecord& record, std::uint64_t stored_receipt, FleetMemory& memory);

// A fork's roll call goes on from one that was not settled. `since` must be later than the last that the
// caller has signed.
void call_for_restart(FleetRecord& record);
void call_for_fork(FleetRecord& record, std::string cause, std::string code, UnixMs since);

// Adds what one host knows to be lost to the roll call.
void add_loss(FleetRecord& record, const Loss& loss);

// The stored rules, with what a host remembers of them from before a fork.
[[nodiscard]] FleetRules merged(FleetRules stored, const FleetRules& remembered);

// Makes the generators that have other writers wait for an admin.
void make_shared_counters_wait(FleetRecord& record);

// Ends the part of a fork's roll call that holds up every generator. A claim of a host that is not listed may
// last for `window`.
void end_call(FleetRecord& record, const Hosts& hosts, UnixMs now, Millis window);

// Why the strict generators wait for an admin, in a few words.
[[nodiscard]] std::string why_waiting(const RollCall& call);

}  // namespace idmint::core
