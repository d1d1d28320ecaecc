#pragma once

#include <string>
#include <vector>

#include "daemon/core/store/jobs.hpp"

// Which hosts have had a node number, and when. No claim is granted on it.
//
// A record has it in `layouts`, the only column with room, after the layouts: one line ":held FROM UNTIL
// HOST" for each, with the times in Unix milliseconds.
namespace idmint::core {

// If an ID has this node number and is dated in [from, until), this host made it.
struct Tenure {
  std::string host;
  UnixMs from;
  UnixMs until;
};

// Oldest first. Tenures don't overlap.
using NodeHistory = std::vector<Tenure>;

inline constexpr std::size_t most_tenures = 16;

[[nodiscard]] NodeHistory history_in(const NodeRecord& record);
[[nodiscard]] std::string layouts_in(const NodeRecord& record);
[[nodiscard]] std::string with_history(std::string layouts, const NodeHistory& history);

// Whether the history reaches back to `time`, and shows no holder then.
[[nodiscard]] bool has_gap_at(const NodeHistory& history, UnixMs time);

// The history once `claim` is in the record. Its host has dated nothing before `first_used` under that claim,
// unless the history says so already.
[[nodiscard]] NodeHistory extended(NodeHistory history, const Tenure& claim, UnixMs first_used);

}  // namespace idmint::core
