#include "daemon/server/network.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <array>
#include <memory>

#include "protocol/base/text.hpp"

namespace idmint::server {
namespace {

void set_option(int socket, int level, int name, int value) {
  ::setsockopt(socket, level, name, &value, sizeof value);
}

std::optional<HostPort> address_of(int socket, decltype(::getsockname) get) {
  sockaddr_storage address{};
  socklen_t length = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (get(socket, generic, &length) != 0 ||
      ::getnameinfo(generic, length, host.data(), host.size(), port.data(), port.size(),
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
    return std::nullopt;

  // An IPv6 socket shows its IPv4 peers in this way.
  constexpr std::string_view mapped = "::ffff:";
  std::string_view text = host.data();
  if (text.starts_with(mapped) && text.find('.') != std::string_view::npos) text.remove_prefix(mapped.size());
  return HostPort{std::string{text}, static_cast<std::uint16_t>(to_number(port.data()).value_or(0))};
}

}  // namespace

Descriptor listen_on(const HostPort& address, std::string_view setting) {
  const addrinfo wanted{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error =
          ::getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &wanted, &found))
    throw BadInput("cannot listen on {}: {}; check --{}", address.text(), ::gai_strerror(error), setting);
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner{found, ::freeaddrinfo};

  Descriptor socket{::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
  if (socket) {
    // A restart need not wait for the last run's connections to leave TIME_WAIT. A second live listener is
    // still refused.
    set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
    if (found->ai_family == AF_INET6) set_option(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, 0);
    if (::bind(socket.get(), found->ai_addr, found->ai_addrlen) == 0 &&
        ::listen(socket.get(), SOMAXCONN) == 0)
      return socket;
  }
  const int error = errno;
  throw BadInput("cannot listen on {}: {}; {}choose another address with --{} or `listen.{}`", address.text(),
                 error_text(error), error == EADDRINUSE ? "stop what listens there, or " : "", setting,
                 setting);
}

int family_of(int socket) {
  int family = AF_UNSPEC;
  socklen_t length = sizeof family;
  ::getsockopt(socket, SOL_SOCKET, SO_DOMAIN, &family, &length);
  return family;
}

HostPort own_address(int socket) { return address_of(socket, ::getsockname).value_or(HostPort{}); }
std::optional<HostPort> peer_address(int socket) { return address_of(socket, ::getpeername); }

void tune_connection(int socket) {
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 60);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, 6);
}

}  // namespace idmint::server
