#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "daemon/core/events.hpp"
#include "daemon/server/peer.hpp"

namespace idmint::server {

// The connected processes and addresses, what each has taken, and the limits on their connections.
//
// A connection within the limits has a slot. One past them is spare: it stays only to be told so in its own
// protocol, or to carry an admin's requests.
class Clients {
 public:
  struct Process;
  using Ranking = std::multimap<std::uint64_t, const Process*, std::greater<>>;

  // All connections from one network address count as one process.
  struct Process {
    Peer peer;
    std::string command;
    std::shared_ptr<const core::Asker> asker;
    Ranking::iterator rank;  // Its key is the number of IDs taken.
    std::size_t connections = 0;
    std::uint64_t requests = 0;
    bool speaks_binary = false;  // on any of its connections

    [[nodiscard]] std::uint64_t ids() const { return rank->first; }
    [[nodiscard]] std::string describe() const { return asker->user + ", " + asker->process; }
  };

  // `descriptors` is how many the process may have open.
  Clients(const config::Config& config, std::size_t descriptors);

  // Connections that are past a lowered limit stay.
  void set_limits(const config::Config& config);

  // The reference holds until the process's last connection has left.
  Process& join(const Peer& peer);
  void leave(Process& process);

  [[nodiscard]] std::optional<Refusal> check_room(const Peer& peer) const;
  void take_slot(const Peer& peer);
  void free_slot(const Peer& peer);

  void count_ids(Process& process, std::uint64_t count);

  [[nodiscard]] std::size_t connections() const { return slots_taken_; }
  [[nodiscard]] std::size_t descriptors() const { return descriptors_; }
  [[nodiscard]] std::size_t limit() const { return limit_; }
  [[nodiscard]] std::size_t most_of_one_user() const;
  [[nodiscard]] std::size_t limit_per_user() const { return limit_per_user_; }
  [[nodiscard]] std::size_t spare_limit() const;
  // For connections that have yet to log in. They must never crowd out the others.
  [[nodiscard]] std::size_t stranger_limit() const { return std::clamp<std::size_t>(limit_ / 4, 1, 1024); }
  [[nodiscard]] std::vector<const Process*> busiest(std::size_t count) const;

 private:
  std::size_t all_descriptors_;
  std::size_t descriptors_ = 0;  // for clients
  std::size_t limit_ = 0;
  std::size_t limit_per_user_ = 0;
  std::size_t slots_taken_ = 0;
  std::map<std::string, std::size_t> slots_by_user_;
  std::map<Peer, Process> processes_;
  Ranking ranking_;
};

}  // namespace idmint::server
