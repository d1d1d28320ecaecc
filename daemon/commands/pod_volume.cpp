#include "daemon/commands/pod_volume.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <fstream>

namespace idmint::commands {
namespace {

// The kubelet mounts an emptyDir from a folder of this name, which the mount's line shows.
bool is_on_empty_dir(const std::string& path) {
  struct statx status{};
  if (::statx(AT_FDCWD, path.c_str(), 0, STATX_MNT_ID, &status) != 0 || (status.stx_mask & STATX_MNT_ID) == 0)
    return false;
  std::ifstream mounts{"/proc/self/mountinfo"};
  for (std::string line; std::getline(mounts, line);) {
    if (line.starts_with(fmt::format("{} ", status.stx_mnt_id)))
      return line.find("/kubernetes.io~empty-dir/") != std::string::npos;
  }
  return false;
}

}  // namespace

std::optional<core::Finding> state_ends_with_pod(const config::Config& config) {
  const bool needs_state = std::ranges::any_of(config.generators, [&](const config::Generator& generator) {
    return config.rests_on_state(generator) && !generator.lacks_scope();
  });
  if (!needs_state || config.development || !is_on_empty_dir(config.state_dir)) return std::nullopt;
  return core::Finding{
      "state_ends_with_pod",
      fmt::format("{} is on an emptyDir, so the next pod will start without this state, and repeat IDs",
                  config.state_dir),
      "use `state: ephemeral` with a store, or a volume that lasts; or --dev, if the IDs are only for a "
      "test"};
}

void check_state_outlasts_pod(const config::Config& config, const core::Snapshot& state) {
  if (const auto fault = state_ends_with_pod(config); fault && !state.host.started)
    throw BadInput(fault->text());
}

}  // namespace idmint::commands
