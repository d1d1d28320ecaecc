#include <algorithm>

#include "config/reader/files.hpp"
#include "daemon/commands/commands.hpp"
#include "daemon/commands/pod_volume.hpp"
#include "daemon/core/config_check/config_warnings.hpp"

namespace idmint::commands {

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
