#pragma once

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
// A connection within the limits has a slot. One over the limits has none: it stays open only to be refused
// in its own protocol, or to carry a health check or an admin's requests.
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
  [[nodiscard]] std::size_t max_over_limit() const;  // how many connections may stay open without a slot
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

// One connection's entry in Clients. It counts towards its process from the start, and towards the limits
// once it has a slot. The destructor undoes both.
class ClientEntry {
 public:
  ClientEntry(Clients& clients, const Peer& peer) : clients_(clients), process_(clients.join(peer)) {}
  ClientEntry(ClientEntry&&) = delete;
  ~ClientEntry();

  [[nodiscard]] Clients::Process& process() const { return process_; }
  void count_ids(std::uint64_t count) { clients_.count_ids(process_, count); }

  [[nodiscard]] bool has_slot() const { return has_slot_; }

  // Takes a slot if it has none yet, or says why it can't.
  std::optional<Refusal> take_slot();

 private:
  Clients& clients_;
  Clients::Process& process_;
  bool has_slot_ = false;
};

}  // namespace idmint::server
