#include "daemon/server/peer.hpp"

#include <unistd.h>

#include <cstdint>
#include <fstream>

#include "daemon/server/network.hpp"
#include "protocol/base/text.hpp"

namespace idmint::server {
namespace {

bool all_users_are_mapped() {
  std::ifstream map{"/proc/self/uid_map"};
  std::uint64_t mapped = 0;
  for (std::uint64_t inside = 0, outside = 0, count = 0; map >> inside >> outside >> count;) mapped += count;
  return mapped == UINT32_MAX;
}

// In a user namespace, the kernel shows every user who is not mapped into it as one uid, usually that of
// `nobody`. A peer with that uid may be anyone.
bool is_ambiguous(uid_t uid) {
  static const std::optional<uid_t> ambiguous = [] {
    uid_t overflow_uid = 0;
    if (!(std::ifstream{"/proc/sys/kernel/overflowuid"} >> overflow_uid)) overflow_uid = 65534;
    return all_users_are_mapped() ? std::nullopt : std::optional{overflow_uid};
  }();
  return uid == ambiguous;
}

}  // namespace

bool Peer::is_admin() const {
  return process && (process->uid == 0 || (process->uid == ::geteuid() && !may_be_anyone()));
}

bool Peer::may_be_anyone() const { return process && is_ambiguous(process->uid); }

std::string Peer::user() const {
  return process ? fmt::format("uid {}", process->uid) : "address " + address;
}

std::string Peer::command() const {
  std::string name;
  if (process) std::getline(std::ifstream{fmt::format("/proc/{}/comm", process->pid)}, name);
  return printable(name);
}

std::optional<Peer> peer_of(int socket) {
  if (family_of(socket) != AF_UNIX) {
    const std::optional<HostPort> from = peer_address(socket);
    if (!from) return std::nullopt;
    return Peer{.address = from->host, .is_loopback = from->is_loopback()};
  }
  ucred credentials{};
  socklen_t length = sizeof credentials;
  if (::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &length) != 0)
    throw std::system_error(errno, std::generic_category(), "getsockopt");
  return Peer{UnixProcess{credentials.pid, credentials.uid}};
}

std::string how_to_be_admin(const Peer& peer) {
  if (peer.is_on_network())
    return "no admin request is taken over the network; run it on the daemon's host, on its Unix socket";
  if (!is_ambiguous(::geteuid())) return "only root or the daemon's own user may do this; run it with sudo";
  return fmt::format(
      "only root in the daemon's user namespace may do this, since the daemon runs as uid {}, as which all "
      "users from outside that namespace appear too; run it as that root, or give the daemon another uid",
      ::geteuid());
}

}  // namespace idmint::server
