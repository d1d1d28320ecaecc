#pragma once

#include <sys/types.h>

#include <compare>
#include <optional>
#include <string>

namespace idmint::server {

struct UnixProcess {
  pid_t pid = 0;
  uid_t uid = static_cast<uid_t>(-1);  // which no user has

  auto operator<=>(const UnixProcess&) const = default;
};

// Who is at the other end of a connection, according to the kernel: a process on the Unix socket, or an
// address on the network. Only a process can be an admin. A default Peer is on another host.
struct Peer {
  std::optional<UnixProcess> process;
  std::string address;
  bool is_loopback = false;

  [[nodiscard]] bool is_on_network() const { return !process; }
  [[nodiscard]] bool is_admin() const;
  [[nodiscard]] bool may_be_anyone() const;
  [[nodiscard]] std::string user() const;     // such as "uid 1000" or "address 10.0.0.7"; limits go by this
  [[nodiscard]] std::string command() const;  // empty if it can't be seen

  auto operator<=>(const Peer&) const = default;
};

// Gives nothing if the client has gone already. Throws std::system_error.
std::optional<Peer> peer_of(int socket);

// Tells a peer that is no admin who is one.
std::string how_to_be_admin(const Peer& peer);

}  // namespace idmint::server
