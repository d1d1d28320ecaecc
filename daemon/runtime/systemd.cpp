#include "daemon/runtime/systemd.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#ifdef IDMINT_WITH_SYSTEMD
#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-daemon.h>
#include <systemd/sd-journal.h>
#endif

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "protocol/base/text.hpp"

namespace idmint::runtime {

bool logs_to_journal() {
  const char* stream = std::getenv("JOURNAL_STREAM");
  struct stat status{};
  return stream != nullptr && ::fstat(STDERR_FILENO, &status) == 0 &&
         fmt::format("{}:{}", status.st_dev, status.st_ino) == stream;
}

#ifdef IDMINT_WITH_SYSTEMD

namespace {

bool& ready() {
  static bool announced = false;
  return announced;
}

}  // namespace

bool send_to_journal(int priority, std::string_view message, std::string_view code) {
  // Without the socket, libsystemd drops the entry and reports success.
  if (::access("/run/systemd/journal/socket", W_OK) != 0) return false;
  std::vector<std::string> fields{fmt::format("MESSAGE={}", message), fmt::format("PRIORITY={}", priority),
                                  "SYSLOG_IDENTIFIER=idmintd", "SYSLOG_FACILITY=3"};  // 3 is for daemons
  if (!code.empty()) fields.push_back(fmt::format("IDMINT_CODE={}", code));
  std::vector<iovec> parts;
  parts.reserve(fields.size());
  for (std::string& field : fields) parts.push_back({field.data(), field.size()});
  return sd_journal_sendv(parts.data(), static_cast<int>(parts.size())) >= 0;
}

bool is_socket_activated() { return sd_listen_fds(0) > 0; }

std::vector<InheritedSocket> inherited_sockets() {
  const char* all_names = std::getenv("LISTEN_FDNAMES");
  std::istringstream names{all_names != nullptr ? all_names : ""};
  std::vector<InheritedSocket> sockets(static_cast<std::size_t>(std::max(sd_listen_fds(0), 0)));
  int number = SD_LISTEN_FDS_START;
  for (auto& [name, socket] : sockets) {
    if (sd_is_socket_unix(number, SOCK_STREAM, 1, nullptr, 0) <= 0 &&
        sd_is_socket_inet(number, AF_UNSPEC, SOCK_STREAM, 1, 0) <= 0)
      throw BadInput("a socket unit must have only ListenStream=, with a path or an address, and Accept=no");
    std::getline(names, name, ':');
    socket = Descriptor{::fcntl(number++, F_DUPFD_CLOEXEC, 0)};
  }
  return sockets;
}

std::optional<Millis> heartbeat_interval() {
  if (std::getenv("NOTIFY_SOCKET") == nullptr) return std::nullopt;
  constexpr Millis longest = 5s;
  std::uint64_t watchdog_us = 0;
  if (sd_watchdog_enabled(0, &watchdog_us) <= 0) return longest;
  return std::clamp(Millis{watchdog_us / 1000 / 3}, Millis{1}, longest);
}

void notify_alive(const std::string& summary) {
  ready() = true;
  sd_notify(0, fmt::format("READY=1\nWATCHDOG=1\nSTATUS={}", printable(summary)).c_str());
}

void notify_stopping() { sd_notify(0, "STOPPING=1\nSTATUS=stopping"); }

bool has_been_ready() { return ready(); }

void notify_status(const std::string& summary) { sd_notify(0, ("STATUS=" + printable(summary)).c_str()); }

#else

bool send_to_journal(int /*priority*/, std::string_view /*message*/, std::string_view /*code*/) {
  return false;
}

bool is_socket_activated() { return false; }

// Clients would otherwise wait on a socket that nobody serves.
std::vector<InheritedSocket> inherited_sockets() {
  const char* meant_for = std::getenv("LISTEN_PID");
  if (meant_for != nullptr && meant_for == std::to_string(::getpid()))
    throw BadInput("this idmintd can't use a socket unit; build it with -DIDMINT_WITH_SYSTEMD=ON");
  return {};
}

std::optional<Millis> heartbeat_interval() { return std::nullopt; }
void notify_alive(const std::string& /*summary*/) {}
void notify_stopping() {}
bool has_been_ready() { return false; }
void notify_status(const std::string& /*summary*/) {}

#endif

}  // namespace idmint::runtime
