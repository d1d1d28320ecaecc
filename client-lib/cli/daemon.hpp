#pragma once

#include <nlohmann/json.hpp>

#include "client-lib/cli/commands/commands.hpp"

namespace idmint::cli {

using Json = nlohmann::ordered_json;

// One request whose reply is JSON.  Throws Error.
Json ask_daemon(const Target& target, Op op, const Json& body = Json::object());

Error error_of(const Refusal& refusal);

}  // namespace idmint::cli
