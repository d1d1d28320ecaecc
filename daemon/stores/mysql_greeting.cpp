#include "daemon/stores/mysql_greeting.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <string_view>

namespace idmint::stores {
namespace {

// The callback takes no argument of ours, but it runs on the thread that connects.
thread_local GreetingCheck* current_greeting_check = nullptr;

// Gives the events that came, or 0 with errno set.
int poll_socket(int socket, short events, int timeout_ms) {
  pollfd waiting{.fd = socket, .events = events};
  int ready = 0;
  do {
    ready = poll(&waiting, 1, timeout_ms);
  } while (ready < 0 && errno == EINTR);
  if (ready == 0) errno = ETIMEDOUT;
  return ready > 0 ? waiting.revents : 0;
}

// A packet has a header of four bytes, the first three of which are its length. A greeting then has the
// server's version, which ends in a zero, 13 bytes of no interest here, and the flags of its capabilities.
bool may_lead_to_plain_login(std::string_view packet) {
  const auto two_bytes_at = [&](std::size_t at) {
    return at + 2 > packet.size()
               ? 0U
               : static_cast<unsigned char>(packet[at]) + 256U * static_cast<unsigned char>(packet[at + 1]);
  };
  constexpr std::size_t header = 4;
  packet = packet.substr(0, header + two_bytes_at(0));
  if (packet.size() < header + 4) return true;
  // An error ends the login, unless it has the code of a report of progress.
  if (packet[header] == '\xFF') return two_bytes_at(header + 1) == 0xFFFF;
  const std::size_t version_end = packet.find('\0', header + 1);
  return version_end == std::string_view::npos || (two_bytes_at(version_end + 14) & CLIENT_SSL) == 0;
}

}  // namespace

GreetingCheck::GreetingCheck(MYSQL& mysql, bool requires_tls) : requires_tls_(requires_tls) {
  current_greeting_check = this;
  mysql_optionsv(&mysql, MARIADB_OPT_IO_WAIT, &wait);
}

GreetingCheck::~GreetingCheck() { current_greeting_check = nullptr; }

// Until the greeting, libmariadb waits to write only for a connect() to end. It gives 1 if the socket is
// ready.
int GreetingCheck::wait(my_socket socket, my_bool is_read, int timeout_ms) {
  GreetingCheck* check = current_greeting_check;
  if (check != nullptr && !check->was_greeted_ && is_read == 0)
    return check->await_greeting(socket, timeout_ms);
  return poll_socket(socket, is_read != 0 ? POLLIN : POLLOUT, timeout_ms) != 0 ? 1 : 0;
}

int GreetingCheck::await_greeting(int socket, int timeout_ms) {
  const int events = poll_socket(socket, POLLIN, timeout_ms);
  if (events == 0) return 0;
  if ((events & (POLLERR | POLLHUP)) != 0)
    return 1;  // A read would take the error that libmariadb looks for.

  std::array<char, 512> bytes{};
  const ssize_t count = recv(socket, bytes.data(), bytes.size(), MSG_PEEK | MSG_DONTWAIT);
  if (count <= 0) {
    errno = ECONNRESET;
    return 0;
  }
  found_no_tls_ = requires_tls_ && may_lead_to_plain_login({bytes.data(), static_cast<std::size_t>(count)});
  was_greeted_ = !found_no_tls_;
  return was_greeted_ ? 1 : 0;
}

}  // namespace idmint::stores
