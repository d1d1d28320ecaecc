#pragma once

#include <nlohmann/json.hpp>

#include "client-lib/cli/commands/commands.hpp"

// The requests for which libidmint's public API has no call: the status, health checks and admin requests.
// They go over the library's own Connection.
namespace idmint::cli {

using Json = nlohmann::ordered_json;

// One request whose reply is JSON. Throws Error.
Json ask_daemon(const Target& target, Op op, const Json& body = Json::object());

// The same for a request that changes something, and may do so even after a timeout.
Json tell_daemon(const Target& target, Op op, const Json& body = Json::object());

// A confirmation's message as whole lines. The daemon has escaped the line breaks in users' texts.
std::string message_of(const Json& confirmation);

Error error_of(const Refusal& refusal);

}  // namespace idmint::cli
