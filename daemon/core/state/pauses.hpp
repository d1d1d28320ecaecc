#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/core/base/outcome.hpp"
#include "daemon/core/base/report.hpp"
#include "daemon/core/state/snapshot.hpp"

// The generators that an admin has stopped with `idmint pause`. A host's pauses are in its state, and a
// fleet's in its store, so they last through restarts. The pause of a generator that has left the config is
// kept, and applies again if the generator comes back.
namespace idmint::core {

// Requests wait through a pause as they do through a restart, since it may be a short one for a recovery.
// Once it is this old they are refused at once, so that apps fail with the reason and don't pile up threads.
inline constexpr Millis short_pause = 1min;

// The pauses of this host, or of a fleet.
struct PauseList {
  const Pauses& paused;
  bool is_for_fleet = false;

  // Why the generator issues nothing, if it is paused.
  [[nodiscard]] std::optional<Refusal> refusal(const std::string& generator) const;

  // What a request for its IDs waits for, if it is paused and has not been for long.
  [[nodiscard]] std::optional<Wait> wait(const std::string& generator, UnixMs now, BootMs boot) const;

  // The problem in status, if any of these generators is paused.
  [[nodiscard]] std::optional<Finding> finding(const std::vector<std::string>& generators) const;
};

// These change the pauses, and say what they did. An empty name stands for all `generators`.
std::string pause(Pauses& paused, const std::string& name, UnixMs now, bool is_for_fleet = false);
std::string resume(Pauses& paused, const std::string& name, const std::vector<std::string>& generators);

}  // namespace idmint::core
