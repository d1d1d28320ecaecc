#pragma once

#include <nlohmann/json.hpp>

#include "client-lib/cli/commands/commands.hpp"

// The requests for which libidmint's public API has no call: the status, layouts, health checks and admin
// requests. They go over the library's own Connection.
namespace idmint::cli {

using Json = nlohmann::ordered_json;

// One request whose reply is JSON. Throws Error.
Json ask_daemon(const Target& target, Op op, const Json& body = Json::object());

// The same for an admin's request, whose timeout must say whether something may have changed.
Json tell_daemon(const Target& target, Op op, const Json& body,
                 std::string_view after_timeout = "It may still take effect, and is safe to run again");

// The layout and the style of "generator" or "generator:key". Throws Error.
LayoutReply ask_for_layout(const Target& target, std::string_view name);

// A confirmation's message as whole lines. The daemon has escaped the line breaks in users' texts.
std::string message_of(const Json& confirmation);

Error error_of(const Refusal& refusal);

}  // namespace idmint::cli
