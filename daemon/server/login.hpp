#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "config/config.hpp"
#include "daemon/core/base/now.hpp"
#include "daemon/server/peer.hpp"

namespace idmint::server {

// Decides who may have IDs, the status and the metrics. The Unix socket's mode decides for its own peers. A
// peer on the network needs the password if there is one, and must otherwise be on loopback.
//
// Each wrong guess delays the next verdicts for that address, right and wrong alike. So a guesser learns
// nothing sooner by hanging up or by using many connections, and a neighbour with the right password is only
// delayed. Addresses hash to a fixed number of buckets, which bounds both the memory and all guesses
// together.
class Login {
 public:
  static constexpr Millis pause_per_guess = 100ms;
  static constexpr Millis longest_wait = 2s;

  struct Verdict {
    core::BootMs reply_at;  // The client must not hear it sooner.
    std::optional<Refusal> refusal;
  };

  Login() = default;
  Login(std::string password, bool development, bool public_metrics = false)
      : password_(std::move(password)), development_(development), public_metrics_(public_metrics) {}

  // Reads the password. Throws BadInput.
  static Login from(const config::Config& config);

  // Those who have logged in stay so, and wrong guesses still count.
  void use_password_of(const Login& other) { password_ = other.password_; }

  // What a peer is told until it has logged in; nothing if it need not.
  [[nodiscard]] std::optional<Refusal> refusal_for(const Peer& peer) const;

  // Whether nothing says who the peer is: it is on the network, and there is no password to ask it for.
  [[nodiscard]] bool is_anonymous(const Peer& peer) const {
    return peer.is_on_network() && password_.empty() && !development_;
  }

  [[nodiscard]] bool is_for_development() const { return development_; }
  [[nodiscard]] bool has_public_metrics() const { return public_metrics_; }

  Verdict judge(const Peer& peer, std::string_view guess, core::BootMs now);

 private:
  std::string password_;
  bool development_ = false;
  bool public_metrics_ = false;
  std::array<core::BootMs, 64> bucket_free_at_{};
};

}  // namespace idmint::server
