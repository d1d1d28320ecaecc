#include "daemon/runtime/systemd.hpp"

#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include <algorithm>
#include <cstdlib>

#include "protocol/base/text.hpp"

namespace idmint::runtime {

Descriptor inherited_socket() {
  const int count = sd_listen_fds(1);
  if (count <= 0) return {};
  if (count > 1 || sd_is_socket_unix(SD_LISTEN_FDS_START, SOCK_STREAM, 1, nullptr, 0) <= 0)
    throw BadInput("the socket unit must have exactly one ListenStream=, with a path, and Accept=no");
  return Descriptor{SD_LISTEN_FDS_START};
}

bool logs_to_journal() {
  const char* stream = std::getenv("JOURNAL_STREAM");
  struct stat status{};
  return stream != nullptr && ::fstat(STDERR_FILENO, &status) == 0 &&
         fmt::format("{}:{}", status.st_dev, status.st_ino) == stream;
}

std::optional<Millis> heartbeat_interval() {
  if (std::getenv("NOTIFY_SOCKET") == nullptr) return std::nullopt;
  constexpr Millis longest = 5s;
  std::uint64_t watchdog_us = 0;
  if (sd_watchdog_enabled(0, &watchdog_us) <= 0) return longest;
  return std::clamp(Millis{watchdog_us / 1000 / 3}, Millis{1}, longest);
}

void notify_alive(const std::string& summary) {
  sd_notify(0, fmt::format("READY=1\nWATCHDOG=1\nSTATUS={}", printable(summary)).c_str());
}

void notify_stopping() { sd_notify(0, "STOPPING=1\nSTATUS=stopping"); }

}  // namespace idmint::runtime
