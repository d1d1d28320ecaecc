#pragma once

#include <string>
#include <string_view>

#include "daemon/core/events.hpp"

// Takes out of a reply what its peer may not see.
namespace idmint::server {

// For a peer that is served without a password, which any user of the host can be. Counter keys are often
// tenants' names, so it sees neither those, nor the other clients, nor the fleet's hosts.
std::string redacted_status(std::string_view json);
core::Reply redacted_reply(core::Reply reply);

// For a peer that may only ask whether generators are ready. The reason may name a store and its user, or
// suggest another generator.
void redact_reason(Refusal& not_ready);

}  // namespace idmint::server
