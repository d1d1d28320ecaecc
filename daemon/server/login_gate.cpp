#include "daemon/server/login_gate.hpp"

#include <utility>

namespace idmint::server {

LoginGate::LoginGate(Login& login, const Peer& peer, core::BootMs now)
    : login_(login), peer_(peer), refusal_(login.refusal_for(peer)), connected_at_(now) {}

bool LoginGate::is_public(Topic topic) const {
  return topic == Topic::health || (topic == Topic::metrics && login_.has_public_metrics());
}

std::optional<Refusal> LoginGate::check(Topic topic) const {
  return needs_login() && !is_public(topic) ? refusal_ : std::nullopt;
}

std::optional<Refusal> LoginGate::check(const core::Request& request) const {
  if (needs_login())
    return check(std::holds_alternative<core::Ready>(request) ? Topic::health : Topic::other);
  if (!is_anonymous() || !std::holds_alternative<core::SetAside>(request)) return std::nullopt;
  return Refusal{Code::unauthorized,
                 "a node number is set aside for good, so use the daemon's socket, or set "
                 "`listen.password_file` and log in"};
}

bool LoginGate::begin_login(std::string_view password, core::BootMs now) {
  const std::optional<Refusal>& refusal = verdict_.emplace(login_.judge(peer_, password, now)).refusal;
  return !refusal || refusal->code != Code::unauthorized;
}

std::optional<Refusal> LoginGate::finish_login() {
  std::optional<Refusal> refusal = std::exchange(verdict_, std::nullopt).value().refusal;
  has_logged_in_ = has_logged_in_ || !refusal;
  return refusal;
}

}  // namespace idmint::server
