#pragma once

#include <functional>
#include <optional>

#include "config/config.hpp"
#include "daemon/core/base/report.hpp"
#include "daemon/core/state/snapshot.hpp"
#include "daemon/disk/state_directory.hpp"

// What idmintd can be told to do. Each throws, with cause and fix, when it refuses.
namespace idmint::commands {

// Reads the config as the start did, for a reload. It is called on another thread.
using LoadConfig = std::function<config::Config()>;

int run_daemon(const config::Config& config, const LoadConfig& load);
void init_state(const config::Config& config, std::optional<UnixMs> not_before);

// What is risky about the config's files and the state's folder, whatever the state holds.
std::vector<core::Finding> warnings_about_files(const config::Config& config);

// All that is allowed, but risky, in taking up this config with that state.
std::vector<core::Finding> warnings_about(const config::Config& config, const core::Snapshot& state,
                                          UnixMs now);

// The warning for a state that generators depend on, and that Kubernetes will delete with the pod.
std::optional<core::Finding> state_ends_with_pod(const config::Config& config);

// Throws BadInput for such a state if it is new, since it may be replacing the last pod's.
void check_state_outlasts_pod(const config::Config& config, const core::Snapshot& state);

// Throws BadInput if a development daemon would listen where this host's real one does, since a program that
// starts meanwhile would take its IDs for real ones. Call it before anything is bound.
void check_takes_no_real_address(const config::Config& development);

struct CheckOptions {
  bool strict = false;  // Warnings fail too.
  bool online = false;  // The stores are tried too.
};

void check_config(const config::Config& config, CheckOptions options);

// Prints what each store holds for this config, and changes nothing in any. It adds to `warnings`, and gives
// the faults.
std::vector<std::string> check_stores(const config::Config& config, const core::Snapshot& state,
                                      std::vector<core::Finding>& warnings);

// Only says what it would do, unless `confirmed`.
void rewind_state(const config::Config& config, const std::vector<std::string>& drop_floors, bool confirmed);

// How the commands get at the state. Each throws BadInput, with the way to recover, if it is missing or lost,
// or if it is for development and the config is not, or the reverse.
disk::StateDirectory open_directory(const config::Config& config, disk::StateDirectory::Access access,
                                    const disk::MachineId& machine = {});
const core::Snapshot& state_of(const config::Config& config, const disk::StateCopies& copies);

// Leaves a valid state alone.
void create_state(const config::Config& config, const core::Snapshot& state);

// Reads without the lock, so that it works beside a running daemon. Gives nothing if no state was ever made,
// or if it is lost and that is allowed.
std::optional<core::Snapshot> peek_at_state(const config::Config& config, bool allow_lost);

}  // namespace idmint::commands
