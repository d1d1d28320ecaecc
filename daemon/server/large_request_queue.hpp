#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "daemon/server/buffer_budget.hpp"
#include "daemon/server/ticket_queue.hpp"

namespace idmint::server {

// Connections whose large requests wait for a turn. Each group has a queue of its own, and the groups take
// turns, so one whose requests are stuck holds up no other.
class LargeRequestQueue {
 public:
  using Group = BufferBudget::Group;

  // A ticket that is in a queue already keeps its place.
  void join(core::Ticket ticket, Group group) {
    queues_[groups_.try_emplace(ticket, group).first->second].join(ticket);
  }

  void leave(core::Ticket ticket) {
    if (groups_.empty()) return;
    const auto place = groups_.extract(ticket);
    const auto queue = place ? queues_.find(place.mapped()) : queues_.end();
    if (queue == queues_.end()) return;
    queue->second.leave(ticket);
    if (queue->second.empty()) queues_.erase(queue);
  }

  [[nodiscard]] bool has_next(const BufferBudget& budget) const { return next_group(budget).has_value(); }

  // The next connection that the budget has room for.
  std::optional<core::Ticket> pop(const BufferBudget& budget) {
    const std::optional<Group> group = next_group(budget);
    if (!group) return std::nullopt;
    last_served_ = *group;
    const core::Ticket ticket = *queues_.at(*group).begin();
    leave(ticket);
    return ticket;
  }

 private:
  [[nodiscard]] std::optional<Group> next_group(const BufferBudget& budget) const {
    if (queues_.empty() || !budget.has_room_for_new_group()) return std::nullopt;
    auto queue = queues_.upper_bound(last_served_);
    for (std::size_t left = queues_.size(); left > 0; --left, ++queue) {
      if (queue == queues_.end()) queue = queues_.begin();
      if (!queue->second.empty() && budget.may_start_large_request(queue->first)) return queue->first;
    }
    return std::nullopt;
  }

  std::map<Group, TicketQueue> queues_;
  std::unordered_map<core::Ticket, Group> groups_;
  Group last_served_ = 0;
};

}  // namespace idmint::server
