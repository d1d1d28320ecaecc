#include "daemon/server/login.hpp"

#include <algorithm>
#include <functional>

#include "protocol/wire/password.hpp"

namespace idmint::server {
namespace {

// The time that this takes shows neither the password's length nor where a guess differs from it.
bool equal_in_constant_time(std::string_view password, std::string_view guess) {
  volatile std::size_t difference = password.size() ^ guess.size();
  for (std::size_t i = 0; i < std::min(guess.size(), max_password_bytes); ++i)
    difference = difference | static_cast<unsigned char>(guess[i] ^ password[i % password.size()]);
  return difference == 0;
}

}  // namespace

Login Login::from(const config::Config& config) {
  const std::string path = config.listen.password.path();
  if (path.empty()) return {"", config.development, config.listen.public_metrics};
  auto password = read_password_file(path);
  if (const auto* refusal = std::get_if<Refusal>(&password)) throw BadInput("listen: {}", refusal->message);
  return {std::get<std::string>(std::move(password)), config.development, config.listen.public_metrics};
}

std::optional<Refusal> Login::refusal_for(const Peer& peer) const {
  if (!peer.is_on_network() || development_) return std::nullopt;
  if (!password_.empty()) {
    return Refusal{
        Code::unauthorized,
        "this daemon needs its password; name its file in IDMINT_PASSWORD_FILE, give it to your Redis "
        "client, or over HTTP send it as Authorization: Bearer"};
  }
  if (peer.is_loopback) return std::nullopt;
  return Refusal{Code::unauthorized,
                 "this daemon has no password, so it serves only its own host; set `listen.password_file`"};
}

Login::Verdict Login::judge(const Peer& peer, std::string_view guess, core::BootMs now) {
  if (development_) return {now};  // so that an app needs no other settings than in production
  if (password_.empty()) {
    return {now,
            Refusal{Code::unsupported,
                    peer.is_on_network()
                        ? "no password is set; send none, or set `listen.password_file`"
                        : "no password is set: the socket's group and mode control access, so send none"}};
  }

  core::BootMs& free_at = bucket_free_at_.at(std::hash<std::string>{}(peer.user()) % bucket_free_at_.size());
  const core::BootMs turn = std::max(free_at, now);
  if (turn > now + longest_wait) {
    return {now,
            Refusal{Code::busy,
                    "too many wrong passwords have come lately, so this one was not tried; the daemon's log "
                    "says where from"}};
  }
  if (equal_in_constant_time(password_, guess)) return {turn};
  free_at = turn + pause_per_guess;
  return {turn,
          Refusal{Code::unauthorized,
                  "the password is wrong; it is the first line of the daemon's `listen.password_file`, as of "
                  "the daemon's start or last reload"}};
}

}  // namespace idmint::server
