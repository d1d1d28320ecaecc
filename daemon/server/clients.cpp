#include "daemon/server/clients.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "protocol/base/text.hpp"

namespace idmint::server {
namespace {

// Descriptors that clients can't have: the state's, the stores' and the event loop's.
std::size_t kept_back(const config::Config& config, std::size_t descriptors) {
  return std::min(24 + 8 * config.stores.size(), descriptors / 2);
}

}  // namespace

bool Peer::is_admin() const { return uid == 0 || uid == ::geteuid(); }

std::string Peer::command() const {
  std::string name;
  std::getline(std::ifstream{fmt::format("/proc/{}/comm", pid)}, name);
  return printable(name);
}

std::string Peer::describe() const {
  const std::string name = command();
  return fmt::format("uid {}, pid {}{}{}", uid, pid, name.empty() ? "" : ", ", name);
}

Clients::Clients(const config::Config& config, std::size_t descriptors)
    : limit_(std::min(config.max_connections, descriptors - kept_back(config, descriptors))),
      limit_per_user_(config.max_connections_per_user.value_or(limit_ - limit_ / 4)) {}

std::optional<Refusal> Clients::check_room(Peer peer) const {
  if (connections_ >= limit_) {
    return Refusal{Code::busy,
                   fmt::format("idmintd is at its limit of {} connections; share handles among threads, or "
                               "raise max_connections and the daemon's limit on open files",
                               limit_)};
  }
  const auto user = by_user_.find(peer.uid);
  if (user == by_user_.end() || user->second < limit_per_user_) return std::nullopt;
  return Refusal{Code::busy, fmt::format("uid {} is at its limit of {} connections; share handles among "
                                         "threads, or raise max_connections_per_user",
                                         peer.uid, limit_per_user_)};
}

Clients::Process& Clients::join(Peer peer) {
  ++connections_;
  ++by_user_[peer.uid];
  Process& process = processes_.try_emplace(peer, Process{peer}).first->second;
  ++process.connections;
  return process;
}

void Clients::leave(Peer peer) {
  --connections_;
  if (--by_user_.at(peer.uid) == 0) by_user_.erase(peer.uid);
  if (--processes_.at(peer).connections == 0) processes_.erase(peer);
}

std::vector<Clients::Process> Clients::busiest(std::size_t count) const {
  std::vector<Process> busy;
  for (const auto& [peer, process] : processes_)
    if (process.ids > 0) busy.push_back(process);
  std::ranges::sort(busy, std::greater{}, &Process::ids);
  busy.resize(std::min(busy.size(), count));
  return busy;
}

}  // namespace idmint::server
