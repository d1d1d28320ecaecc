#include "daemon/server/clients.hpp"

#include <algorithm>

#include "daemon/runtime/memory.hpp"
#include "protocol/base/text.hpp"

namespace idmint::server {
namespace {

// Descriptors that clients can't have: the state's, the stores' and the event loop's.
std::size_t kept_back(const config::Config& config, std::size_t descriptors) {
  return std::min(24 + 8 * config.stores.size(), descriptors / 2);
}

}  // namespace

Clients::Clients(const config::Config& config, std::size_t descriptors) : all_descriptors_(descriptors) {
  set_limits(config);
}

void Clients::set_limits(const config::Config& config) {
  descriptors_ = all_descriptors_ - kept_back(config, all_descriptors_);
  limit_ = std::min(config.max_connections, descriptors_);
  limit_per_user_ = config.max_connections_per_user.value_or(limit_ - limit_ / 4);
}

// They use the descriptors that no slot has taken, and a few of those that were kept back.
std::size_t Clients::max_over_limit() const {
  constexpr std::size_t least = 4;
  constexpr std::size_t most = 256;
  return std::min(descriptors_ - std::min(slots_taken_, descriptors_) + least, most);
}

std::size_t Clients::most_of_one_user() const {
  std::size_t most = 0;
  for (const auto& [user, slots] : slots_by_user_) most = std::max(most, slots);
  return most;
}

Clients::Process& Clients::join(const Peer& peer) {
  auto found = processes_.find(peer);
  if (found == processes_.end()) {
    // All that can throw comes before the first change.
    const std::string command = peer.command();
    const auto asker = std::make_shared<const core::Asker>(core::Asker{
        peer.user(),
        peer.process ? fmt::format("pid {}{}{}", peer.process->pid, command.empty() ? "" : ", ", command)
                     : "on the network",
        peer.may_be_anyone()});
    auto rank = Ranking{{0, nullptr}}.extract(0);
    found = processes_.emplace(peer, Process{peer, command, asker}).first;
    rank.mapped() = &found->second;
    found->second.rank = ranking_.insert(std::move(rank));
  }
  ++found->second.connections;
  return found->second;
}

void Clients::leave(Process& process) {
  if (--process.connections > 0) return;
  ranking_.erase(process.rank);
  processes_.erase(Peer{process.peer});
}

std::optional<Refusal> Clients::check_room(const Peer& peer) const {
  if (slots_taken_ >= limit_) {
    return Refusal{Code::busy,
                   fmt::format("idmintd is at its limit of {} connections; share handles among threads, or "
                               "raise max_connections and the daemon's limit on open files",
                               limit_)};
  }
  const auto user = slots_by_user_.find(peer.user());
  if (user != slots_by_user_.end() && user->second >= limit_per_user_) {
    return Refusal{Code::busy, fmt::format("{} is at its limit of {} connections; share handles among "
                                           "threads, or raise max_connections_per_user",
                                           peer.user(), limit_per_user_)};
  }
  if (runtime::memory_is_short()) {
    return Refusal{Code::busy,
                   "idmintd has no memory for another connection; share handles among threads, or raise the "
                   "daemon's limit on memory"};
  }
  return std::nullopt;
}

void Clients::take_slot(const Peer& peer) {
  ++slots_by_user_[peer.user()];
  ++slots_taken_;
}

void Clients::free_slot(const Peer& peer) {
  --slots_taken_;
  if (--slots_by_user_.at(peer.user()) == 0) slots_by_user_.erase(peer.user());
}

void Clients::count_ids(Process& process, std::uint64_t count) {
  auto rank = ranking_.extract(process.rank);
  rank.key() += count;
  process.rank = ranking_.insert(std::move(rank));
}

std::vector<const Clients::Process*> Clients::busiest(std::size_t count) const {
  std::vector<const Process*> busy;
  for (const auto& [ids, process] : ranking_) {
    if (ids == 0 || busy.size() == count) break;
    busy.push_back(process);
  }
  return busy;
}

ClientEntry::~ClientEntry() {
  if (has_slot_) clients_.free_slot(process_.peer);
  clients_.leave(process_);
}

std::optional<Refusal> ClientEntry::take_slot() {
  if (has_slot_) return std::nullopt;
  if (auto refusal = clients_.check_room(process_.peer)) return refusal;
  clients_.take_slot(process_.peer);
  has_slot_ = true;
  return std::nullopt;
}

}  // namespace idmint::server
