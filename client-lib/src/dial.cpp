#include "client-lib/src/dial.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <cstring>
#include <memory>

#include "protocol/wire/address.hpp"

// glibc's resolver loads shared libraries, and linking it into a static program gives a warning. Weak
// references leave it out of such a program, unless that uses it itself.
#pragma weak getaddrinfo
#pragma weak freeaddrinfo

namespace idmint::client {
namespace {

Descriptor new_socket(int family) {
  Descriptor socket{::socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
  // In a program that closed its standard output, what it prints must not reach the daemon.
  if (socket && socket.get() <= STDERR_FILENO)
    return Descriptor{::fcntl(socket.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1)};
  return socket;
}

std::variant<Descriptor, int> dial_path(std::string_view path) {
  if (path.empty() || path.size() > SocketAddress::max_path_bytes) return malformed_address;
  Descriptor socket = new_socket(AF_UNIX);
  if (!socket || SocketAddress{path}.connect(socket.get()) != 0) return errno;
  return socket;
}

// If nothing listens on a port of this host, the kernel may pick that very port as the source, and the socket
// then connects to itself. We would take our own request, password and all, for the reply.
bool is_connected_to_itself(int socket) {
  sockaddr_storage own{};
  sockaddr_storage peer{};
  socklen_t length = sizeof own;
  return ::getsockname(socket, reinterpret_cast<sockaddr*>(&own), &length) == 0 &&
         ::getpeername(socket, reinterpret_cast<sockaddr*>(&peer), &length) == 0 &&
         std::memcmp(&own, &peer, length) == 0;
}

std::variant<Descriptor, int> dial_one(const void* some_sockaddr, socklen_t size, Deadline deadline,
                                       ShouldStop should_stop) {
  const auto* address = static_cast<const sockaddr*>(some_sockaddr);
  Descriptor socket = new_socket(address->sa_family);
  if (!socket || (::connect(socket.get(), address, size) != 0 && errno != EINPROGRESS)) return errno;
  for (int ready = 0; ready <= 0;) {
    ready = await(socket.get(), POLLOUT, deadline, should_stop);
    if (ready < 0 && errno != EINTR) return errno;
    if (ready <= 0 && until(deadline) == 0ms) return ETIMEDOUT;
  }
  int error = 0;
  socklen_t length = sizeof error;
  ::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &length);
  if (error != 0) return error;
  if (is_connected_to_itself(socket.get())) {
    // An orderly close would keep the port from a starting daemon for a minute.
    const linger reset{.l_onoff = 1, .l_linger = 0};
    ::setsockopt(socket.get(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    return ECONNREFUSED;
  }
  const int on = 1;
  ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  return socket;
}

// The name is looked up each time, since a service that restarts may get another address.
std::variant<Descriptor, int> dial_host(const HostPort& target, Deadline deadline, ShouldStop should_stop) {
  sockaddr_in four{.sin_family = AF_INET, .sin_port = htons(target.port)};
  sockaddr_in6 six{.sin6_family = AF_INET6, .sin6_port = htons(target.port)};
  if (::inet_pton(AF_INET, target.host.c_str(), &four.sin_addr) == 1)
    return dial_one(&four, sizeof four, deadline, should_stop);
  if (::inet_pton(AF_INET6, target.host.c_str(), &six.sin6_addr) == 1)
    return dial_one(&six, sizeof six, deadline, should_stop);
  if (&::getaddrinfo == nullptr) return no_resolver;

  const addrinfo wanted{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (::getaddrinfo(target.host.c_str(), std::to_string(target.port).c_str(), &wanted, &found) != 0)
    return unknown_host;
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner{found, ::freeaddrinfo};

  int error = 0;
  for (const addrinfo* address = found; address != nullptr; address = address->ai_next) {
    // An address that never answers must leave time for the next.
    auto result =
        dial_one(address->ai_addr, address->ai_addrlen,
                 address->ai_next == nullptr ? deadline : deadline - until(deadline) / 2, should_stop);
    if (std::holds_alternative<Descriptor>(result) || std::get<int>(result) == ECANCELED) return result;
    // A refusal says more than that this host lacks IPv6.
    if (error != ECONNREFUSED) error = std::get<int>(result);
  }
  return error;
}

}  // namespace

int await(int socket, short events, Deadline deadline, ShouldStop should_stop) {
  if (should_stop()) {
    errno = ECANCELED;
    return -1;
  }
  // A signal that comes between the question and poll() doesn't end the wait, so the wait is kept short.
  const Millis longest = should_stop.function != nullptr ? 50ms : Millis{1h};
  pollfd waiting{.fd = socket, .events = events};
  return ::poll(&waiting, 1, static_cast<int>(std::min(until(deadline), longest).count()));
}

std::variant<Descriptor, int> dial(std::string_view address, Deadline deadline, ShouldStop should_stop) {
  if (!address.starts_with(tcp_scheme)) return dial_path(address);
  address.remove_prefix(tcp_scheme.size());
  if (address.ends_with('/')) address.remove_suffix(1);
  const std::optional<HostPort> target = HostPort::read(address);
  if (!target || target->port == 0) return malformed_address;
  return dial_host(*target, deadline, should_stop);
}

}  // namespace idmint::client
