#pragma once

#include <string>
#include <vector>

#include "config/config.hpp"

namespace idmint::server {

// How the config's files differ from what runs. Each line is like "clock.max_lead: 250ms -> 1s".
struct ConfigChanges {
  config::Config next;  // the files' settings, but with the running value of each that needs a restart
  std::vector<std::string> on_reload;
  std::vector<std::string> on_restart;
};

// Throws BadInput if the settings that a reload would take don't go with those that it must keep.
ConfigChanges compare_configs(const config::Config& running, const config::Config& files);

}  // namespace idmint::server
