#pragma once

#include "daemon/core/base/outcome.hpp"
#include "daemon/core/events.hpp"
#include "daemon/core/store/fleet_records.hpp"

// What `idmint store recover` says, and the adds that it makes.
namespace idmint::core {

// The strict generators that wait for an admin.
std::vector<std::string> waiting_generators(const FleetRecord& record);

// What has happened, and what to run, for an admin who has never seen this.
std::string explain_recovery(const std::string& store, const FleetRecord& record, const Hosts& hosts);

// The add that takes a counter past the highest ID in an admin's table. A bare count is of `now`'s period.
Outcome<std::optional<Add>> add_past(const config::Generator& generator, const Recover::Highest& highest,
                                     UnixMs now);

// The latest date that an admin's table has for each serial. Its highest text need not have the highest
// count, since another host may have written an earlier date with a higher one. So no host may write those
// again.
using SerialDates = std::map<std::string, Day>;

// Refuses a date after `latest`, since a serial's date never goes back.
std::optional<Refusal> note_date(const config::Generator& generator, const Recover::Highest& highest,
                                 UnixMs latest, SerialDates& dates);
void move_dates(const SerialDates& dates, FleetRules& rules);

// The add that moves a generator's own counter on by `amount`, though it may be newer than all that the store
// has.
Add add_to_own(const config::Generator& generator, std::uint64_t floor, std::uint64_t amount, UnixMs now);

// The adds that move every counter with a mark on by `amount`.
std::vector<Add> adds_to_skip(const Records& marks, std::uint64_t amount);

}  // namespace idmint::core
