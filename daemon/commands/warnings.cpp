#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <fstream>

#include "config/reader/files.hpp"
#include "daemon/commands/commands.hpp"
#include "daemon/core/config_check/config_warnings.hpp"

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
    return config.depends_on_state(generator) && !generator.lacks_scope();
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

std::vector<core::Finding> warnings_about_files(const config::Config& config) {
  std::vector<core::Finding> warnings;
  if (auto warning = state_ends_with_pod(config)) warnings.push_back(*std::move(warning));
  for (const std::string& path : config::misnamed_drop_ins(config)) {
    warnings.push_back({"drop_in_ignored", fmt::format("{} is not read", quote(path)),
                        "end its name in .yaml, or move it out of the folder"});
  }
  return warnings;
}

std::vector<core::Finding> warnings_about(const config::Config& config, const core::Snapshot& state,
                                          UnixMs now) {
  std::vector<core::Finding> warnings = core::config_warnings(config, state, now);
  std::ranges::move(warnings_about_files(config), std::back_inserter(warnings));
  return warnings;
}

}  // namespace idmint::commands
