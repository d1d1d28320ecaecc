#include "client-lib/cli/daemon.hpp"

#include "client-lib/src/connection.hpp"
#include "protocol/base/text.hpp"
#include "protocol/wire/admin.hpp"

namespace idmint::cli {

Error error_of(const Refusal& refusal) { return {static_cast<int>(refusal.code), refusal.message.c_str()}; }

Json ask_daemon(const Target& target, Op op, const Json& body) {
  client::Connection connection{target.socket};
  using IfAbsent = client::Connection::IfAbsent;
  const auto request = [&](std::string& out, Millis left) {
    Json with_timeout = body;
    with_timeout[admin_key::timeout_ms] = left.count();
    put_request(out, op, op == Op::status ? "" : with_timeout.dump());
  };
  const auto reply = connection.exchange(request, std::chrono::steady_clock::now() + target.timeout,
                                         target.waits_for_start ? IfAbsent::keep_trying : IfAbsent::give_up);
  if (const auto* refusal = std::get_if<Refusal>(&reply)) throw error_of(*refusal);
  Json json = Json::parse(std::get<std::string>(reply), nullptr, false);
  if (!json.is_structured()) throw error_of(connection.bad_reply());
  return json;
}

Json tell_daemon(const Target& target, Op op, const Json& body) try {
  return ask_daemon(target, op, body);
} catch (const Error& failure) {
  if (failure.code() != IDMINT_ERR_TIMEOUT) throw;
  throw Error{failure.code(),
              fmt::format("{}. It may still take effect, and is safe to run again", failure.what()).c_str()};
}

std::string message_of(const Json& confirmation) {
  const std::string lines = printable_lines(confirmation.value(admin_key::message, "done"));
  return lines.ends_with('\n') ? lines : lines + '\n';
}

}  // namespace idmint::cli
