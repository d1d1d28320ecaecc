#include "client-lib/cli/daemon.hpp"

#include "client-lib/src/connection.hpp"

namespace idmint::cli {

Json ask_daemon(const Target& target, Op op, const Json& body) {
  client::Connection connection{target.socket};
  const auto reply = connection.exchange(
      [&](std::string& out, Millis /*left*/) { put_request(out, op, op == Op::status ? "" : body.dump()); },
      std::chrono::steady_clock::now() + target.timeout, client::Connection::IfAbsent::give_up);
  if (const auto* refusal = std::get_if<Refusal>(&reply)) throw Failure{*refusal};
  Json json = Json::parse(std::get<std::string>(reply), nullptr, false);
  if (!json.is_structured()) throw Failure{connection.bad_reply()};
  return json;
}

}  // namespace idmint::cli
