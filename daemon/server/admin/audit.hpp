#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "daemon/server/clients.hpp"
#include "daemon/server/service.hpp"

namespace idmint::server {

// Lets only an admin make admin requests, and logs each one with who made it and how it ended. There is one
// for each connection, which has one request under way at a time. Other requests pass through unlogged.
class AdminAudit {
 public:
  AdminAudit(Service& service, const Clients::Process& process) : service_(service), process_(process) {}

  // Gives a refusal if the request needs an admin and the peer is none.
  [[nodiscard]] std::optional<Refusal> on_request(const core::Request& request);
  void on_reply(const core::Reply& reply);
  void on_hang_up();

 private:
  void log(core::Severity severity, std::string_view outcome);

  Service& service_;
  const Clients::Process& process_;
  std::string action_;          // the admin request under way, as its command line would read
  bool is_repetitive_ = false;  // It is one of hundreds that make up a command, so its log is rate-limited.
};

}  // namespace idmint::server
