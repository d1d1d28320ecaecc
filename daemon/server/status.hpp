#pragma once

#include <chrono>
#include <deque>
#include <string>

#include "daemon/core/events.hpp"
#include "daemon/server/clients.hpp"

namespace idmint::server {

struct PastNotice {
  UnixMs time;
  core::Notice notice;
};

// What `status` shows beside the engine's report.
struct Surroundings {
  const config::Config& config;
  const Clients& clients;
  const std::deque<PastNotice>& events;
  std::chrono::microseconds last_save_took;
};

std::string status_json(const core::Report& report, const Surroundings& surroundings);
std::string status_line(const core::Report& report, const Clients& clients);
std::string nodes_json(const core::NodeList& list);

}  // namespace idmint::server
