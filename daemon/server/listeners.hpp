#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/runtime/systemd.hpp"
#include "daemon/server/endpoint.hpp"
#include "daemon/server/socket_file.hpp"

namespace idmint::server {

// All the sockets that the daemon listens on. Those that systemd passes take the place of the configured ones
// of their kind.
class Listeners {
 public:
  // Throws BadInput.
  explicit Listeners(const config::Config& config);

  [[nodiscard]] const std::vector<Endpoint>& endpoints() const { return endpoints_; }
  Descriptor take_socket(std::size_t endpoint) { return std::move(sockets_.at(endpoint)); }

  void remove_file() { file_.reset(); }

 private:
  [[nodiscard]] bool has(Via via) const;
  void add(const config::Config& config, Via via, Descriptor socket);

  std::vector<Endpoint> endpoints_;
  std::vector<Descriptor> sockets_;
  std::optional<SocketFile> file_;  // only for a Unix socket that the daemon made itself
};

Via via_of(const runtime::InheritedSocket& inherited);

// Throws BadInput if the TCP listener at that address would serve other hosts without a password.
void check_is_guarded(const HostPort& tcp, const config::Config& config);

}  // namespace idmint::server
