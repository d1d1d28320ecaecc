#include "client-lib/cli/daemon.hpp"

#include "client-lib/src/connection.hpp"
#include "protocol/base/text.hpp"
#include "protocol/wire/admin.hpp"

namespace idmint::cli {
namespace {

// Gives the reply's body.
std::string exchange_once(client::Connection& connection, const Target& target,
                          const client::Connection::Request& request) {
  using IfAbsent = client::Connection::IfAbsent;
  auto reply = connection.exchange(request, std::chrono::steady_clock::now() + target.timeout,
                                   target.waits_for_start ? IfAbsent::keep_trying : IfAbsent::give_up);
  if (const auto* refusal = std::get_if<Refusal>(&reply)) throw error_of(*refusal);
  return std::get<std::string>(std::move(reply));
}

}  // namespace

Error error_of(const Refusal& refusal) { return {static_cast<int>(refusal.code), refusal.message.c_str()}; }

Json ask_daemon(const Target& target, Op op, const Json& body) {
  client::Connection connection{target.socket};
  const auto request = [&](std::string& out, Millis left) {
    Json with_timeout = body;
    with_timeout[admin_key::timeout_ms] = left.count();
    put_request(out, op, op == Op::status ? "" : with_timeout.dump());
  };
  Json json = Json::parse(exchange_once(connection, target, request), nullptr, false);
  if (!json.is_structured()) throw error_of(connection.bad_reply());
  return json;
}

Json tell_daemon(const Target& target, Op op, const Json& body, std::string_view after_timeout) try {
  return ask_daemon(target, op, body);
} catch (const Error& failure) {
  if (failure.code() != IDMINT_ERR_TIMEOUT) throw;
  throw Error{failure.code(), fmt::format("{}. {}", failure.what(), after_timeout).c_str()};
}

LayoutReply ask_for_layout(const Target& target, std::string_view name) {
  client::Connection connection{target.socket};
  const auto request = [&](std::string& out, Millis /*left*/) { put_layout_request(out, name); };
  std::optional<LayoutReply> layout = read_layout_reply(exchange_once(connection, target, request));
  if (!layout) throw error_of(connection.bad_reply());
  return *std::move(layout);
}

std::string message_of(const Json& confirmation) {
  const std::string lines = printable_lines(confirmation.value(admin_key::message, "done"));
  return lines.ends_with('\n') ? lines : lines + '\n';
}

}  // namespace idmint::cli
