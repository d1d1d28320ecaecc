#pragma once

#include <string>

#include "daemon/runtime/driver.hpp"
#include "daemon/server/clients.hpp"
#include "daemon/server/endpoint.hpp"
#include "daemon/server/request_counts.hpp"

namespace idmint::server {

std::string status_json(const core::Report& report, const runtime::Driver& driver,
                        const config::Config& config, const std::vector<Endpoint>& endpoints,
                        const Clients& clients, const RequestCounts& requests);
std::string status_line(const core::Report& report, const Clients& clients);
std::string confirmation_json(const core::Confirmation& done);
std::string nodes_json(const core::NodeList& list);
std::string hosts_json(const core::HostList& list);

}  // namespace idmint::server
