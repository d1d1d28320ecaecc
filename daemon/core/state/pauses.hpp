#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/core/base/outcome.hpp"
#include "daemon/core/base/report.hpp"
#include "daemon/core/state/snapshot.hpp"

// An admin's pauses. They are in the state, so they last through restarts and travel with its copies. The
// pause of a generator that has left the config is kept, and holds again if the generator comes back.
namespace idmint::core {

// Requests wait through a pause as they do through a restart, since it may be a short one for a recovery.
// Once it is this old they are refused at once, so that apps fail with the reason and don't pile up threads.
inline constexpr Millis short_pause = 1min;

// Why the generator issues nothing, if it is paused.
std::optional<Refusal> pause_refusal(const HostRecord& host, const std::string& generator);

// What a request for its IDs waits for, if it is paused and has not been for long.
std::optional<Wait> pause_wait(const HostRecord& host, const std::string& generator, UnixMs now, BootMs boot);

// The problem in status, if any of these generators is paused.
std::optional<Finding> pause_finding(const HostRecord& host, const std::vector<std::string>& generators);

// These change the record, and say what they did. An empty name stands for all `generators`.
std::string pause(HostRecord& host, const std::string& name, UnixMs now);
std::string resume(HostRecord& host, const std::string& name, const std::vector<std::string>& generators);

}  // namespace idmint::core
