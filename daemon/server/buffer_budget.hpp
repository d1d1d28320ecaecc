#pragma once

#include <cstddef>
#include <optional>
#include <unordered_map>

#include "daemon/runtime/memory.hpp"
#include "daemon/server/ticket_queue.hpp"

namespace idmint::server {

// Bounds the memory in all connections' buffers, counted as it is allocated and not as it is filled.
//
// What a large request holds while it waits for the engine is `working`. That comes free by itself, so at
// its limit further large requests wait. All else is `stalled`: replies that are not read, and commands that
// are half sent. Only the client can free that, so at its limit a connection is closed.
//
// Requests that wait on a paused generator, or on their user's `max_rate`, can hold their part for seconds.
// So the last quarter of `working` is kept for groups that have no request under way.
class BufferBudget {
 public:
  static constexpr std::size_t allowance = 12U << 10U;  // A connection that holds no more is not counted.
  static constexpr std::size_t large_request = 3U << 10U;
  static constexpr std::size_t unread_each = 1U << 20U;
  static constexpr std::size_t stalled_in_all = 32U << 20U;
  static constexpr std::size_t working_in_all = 32U << 20U;

  static constexpr std::size_t working_shared = working_in_all / 4 * 3;

  // Stands for one user's requests to one generator.
  using Group = std::size_t;

  // One connection's share, in bytes.
  struct Use {
    std::size_t stalled = 0;
    std::size_t working = 0;
    Group group = 0;  // of what is working
  };

  // Replaces `counted` with `now`. A connection that has just read or written is the last to be closed.
  void update(core::Ticket ticket, Use& counted, Use now, bool made_progress) {
    if (now.working > 0) ++working_groups_[now.group];
    if (counted.working > 0 && --working_groups_.at(counted.group) == 0) working_groups_.erase(counted.group);
    if (now.stalled <= allowance) now.stalled = 0;
    if (counted.stalled > 0 && (now.stalled == 0 || made_progress)) stalled_by_age_.leave(ticket);
    if (now.stalled > 0) stalled_by_age_.join(ticket);
    total_.stalled += now.stalled - counted.stalled;
    total_.working += now.working - counted.working;
    counted = now;
  }

  // Whether a client with so many bytes of replies unread may have more requests served. Holding them back
  // well before the limit means that small replies alone never reach it.
  [[nodiscard]] bool may_buffer(std::size_t unread) const {
    return unread < (total_.stalled < stalled_in_all / 2 ? unread_each : 1);
  }

  [[nodiscard]] bool has_room_for_new_group() const {
    return total_.working == 0 || (total_.working < working_in_all && !runtime::memory_is_short());
  }

  [[nodiscard]] bool may_start_large_request(Group group) const {
    return has_room_for_new_group() && (total_.working < working_shared || !working_groups_.contains(group));
  }

  // The connection that has gone longest without reading or writing, if one must be closed.
  [[nodiscard]] std::optional<core::Ticket> next_to_close() const {
    if (stalled_by_age_.empty() || (total_.stalled <= stalled_in_all && !runtime::memory_is_short()))
      return std::nullopt;
    return *stalled_by_age_.begin();
  }

 private:
  Use total_;
  std::unordered_map<Group, std::size_t> working_groups_;  // with the count of each one's requests
  TicketQueue stalled_by_age_;
};

}  // namespace idmint::server
