#pragma once

#include <algorithm>
#include <optional>
#include <string_view>

#include "daemon/core/events.hpp"
#include "daemon/server/login.hpp"

namespace idmint::server {

// One connection's login, and all the limits that hold until then. Anyone who can reach a port can connect to
// it, so a connection that needs a login gets:
//
//   - health checks, without the reason for a failure, and the metrics if the config makes them public
//   - `max_time` to log in, and `max_bytes` of requests
//   - a place among at most `max_connections()` of its kind, of which the dispatcher closes the oldest
//
// Login decides who needs one as the connection is made. A reload can change the password, but not whether
// there is one.
class LoginGate {
 public:
  static constexpr Millis max_time = 10s;
  static constexpr std::size_t max_bytes = 16U << 10U;  // the largest HTTP request, or a Redis handshake

  // It is a small share of the limit on all connections, so that these never crowd out the others.
  static std::size_t max_connections(std::size_t limit_on_all) {
    return std::clamp<std::size_t>(limit_on_all / 4, 1, 1024);
  }

  // What a request is for.
  enum class Topic : std::uint8_t { health, metrics, other };

  // `login` and `peer` must outlive it.
  LoginGate(Login& login, const Peer& peer, core::BootMs now);

  // Whether the connection needed a login when it was made, and whether it still does.
  [[nodiscard]] bool is_guarded() const { return refusal_.has_value(); }
  [[nodiscard]] bool needs_login() const { return is_guarded() && !has_logged_in_; }

  // What the client of a guarded connection is told until it logs in.
  [[nodiscard]] const Refusal& refusal() const { return refusal_.value(); }

  // Whether it is served over the network with no password, and so could be any user of the host.
  [[nodiscard]] bool is_anonymous() const { return login_.is_anonymous(peer_); }

  // Whether the peer's machine is trusted for its address, so that a web browser on it would be too.
  [[nodiscard]] bool is_trusted_by_address() const {
    return peer_.is_loopback || login_.is_for_development();
  }

  // Whether it is served without a login.
  [[nodiscard]] bool is_public(Topic topic) const;

  // These give nothing if the connection may have it now.
  [[nodiscard]] std::optional<Refusal> check(Topic topic) const;
  [[nodiscard]] std::optional<Refusal> check(const core::Request& request) const;

  void count_request_bytes(std::size_t bytes) { request_bytes_ += needs_login() ? bytes : 0; }
  [[nodiscard]] bool has_sent_too_much() const { return needs_login() && request_bytes_ > max_bytes; }
  [[nodiscard]] core::BootMs deadline() const {
    return needs_login() ? connected_at_ + max_time : core::never;
  }

  // A login has two steps, since Login delays its verdict after wrong guesses. The first gives false for a
  // wrong password, which is for the log alone. The second is due at verdict_due(), and gives the refusal, if
  // any, that the client is to be told.
  [[nodiscard]] bool begin_login(std::string_view password, core::BootMs now);
  [[nodiscard]] bool awaits_verdict() const { return verdict_.has_value(); }
  [[nodiscard]] core::BootMs verdict_due() const { return verdict_ ? verdict_->reply_at : core::never; }
  std::optional<Refusal> finish_login();

 private:
  Login& login_;
  const Peer& peer_;
  const std::optional<Refusal> refusal_;
  const core::BootMs connected_at_;
  std::optional<Login::Verdict> verdict_;
  std::size_t request_bytes_ = 0;
  bool has_logged_in_ = false;
};

}  // namespace idmint::server
