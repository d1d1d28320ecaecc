#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/config.hpp"

namespace idmint::server {

// Who is at the other end of a connection, according to the kernel.
struct Peer {
  pid_t pid = 0;
  uid_t uid = 0;

  [[nodiscard]] bool is_admin() const;
  [[nodiscard]] std::string command() const;  // empty if it can't be seen
  [[nodiscard]] std::string describe() const;

  auto operator<=>(const Peer&) const = default;
};

// Counts connections and buffered replies against their limits, and what each process has taken.
class Clients {
 public:
  static constexpr std::size_t unread_bytes_each = 1U << 20U;
  static constexpr std::size_t unread_bytes_in_all = 32U << 20U;

  struct Process {
    Peer peer;
    std::size_t connections = 0;
    std::uint64_t requests = 0;
    std::uint64_t ids = 0;
  };

  // `descriptors` is how many the process may have open.
  Clients(const config::Config& config, std::size_t descriptors);

  [[nodiscard]] std::optional<Refusal> check_room(Peer peer) const;

  // The reference holds until the process's last connection has left.
  Process& join(Peer peer);
  void leave(Peer peer);

  void note_unread(std::size_t before, std::size_t after) { unread_bytes_ += after - before; }

  // Whether a client with so many bytes of replies unread may have more requests served.
  [[nodiscard]] bool may_buffer(std::size_t unread) const {
    return unread < (unread_bytes_ < unread_bytes_in_all ? unread_bytes_each : 1);
  }

  [[nodiscard]] std::size_t connections() const { return connections_; }
  [[nodiscard]] std::size_t limit() const { return limit_; }
  [[nodiscard]] std::vector<Process> busiest(std::size_t count) const;

 private:
  std::size_t limit_;
  std::size_t limit_per_user_;
  std::size_t connections_ = 0;
  std::size_t unread_bytes_ = 0;
  std::map<uid_t, std::size_t> by_user_;
  std::map<Peer, Process> processes_;
};

}  // namespace idmint::server
