#include "daemon/server/admin/redaction.hpp"

#include <algorithm>
#include <array>

#include <nlohmann/json.hpp>

#include "daemon/core/nodes/node_history.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::server {
namespace {

constexpr const char* redacted_name = "(hidden)";

// These never name a key, a client or a host. Any other may, so a new one is hidden until it is listed.
constexpr auto findings_without_names = std::to_array<std::string_view>(
    {"clock_jump", "clock_lead", "clock_rollback", "config_changed", "disk_stalled", "generator_removed",
     "host_only", "no_node", "paused", "running_out_of_keys", "scope_needed", "state_copied", "store_down",
     "store_may_lose_data", "store_slow", "too_many_keys"});

void redact_findings(nlohmann::ordered_json& findings) {
  for (auto& finding : findings) {
    finding.erase("incident");
    if (std::ranges::count(findings_without_names, finding.at("code").get<std::string>()) > 0) continue;
    finding["message"] = "the details are hidden, since they may name a counter key, a client or a host";
    finding["cure"] = "run `idmint status` on the daemon's socket, or set `listen.password_file` and log in";
  }
}

}  // namespace

std::string redacted_status(std::string_view json) {
  auto status = nlohmann::ordered_json::parse(json);
  const auto none = nlohmann::ordered_json::array();
  redact_findings(status["problems"]);
  redact_findings(status["warnings"]);
  for (auto& generator : status["generators"]) {
    for (const char* list : {"key_positions", "store_keys"})
      if (generator.contains(list)) generator[list] = none;
  }
  for (auto& store : status["stores"]) {
    // The number of missing hosts stays, for the metrics.
    if (auto& fleet = store["fleet"]; !fleet.is_null())
      for (auto& host : fleet["missing"]) host = redacted_name;
  }
  for (auto& loan : status["loans"]) {
    loan["name"] = std::string{split_name(loan.at("name").get<std::string>()).generator};
    loan["holder"] = redacted_name;
    loan["busiest"] = none;
  }
  status["clients"]["busiest"] = none;
  status["events"] = none;
  status["redacted"] = true;
  return status.dump();
}

core::Reply redacted_reply(core::Reply reply) {
  if (auto* nodes = std::get_if<core::NodeList>(&reply)) {
    for (core::NodeRecord& record : nodes->nodes) {
      record.owner = redacted_name;
      record.layouts = core::layouts_in(record);  // without the earlier holders
    }
  } else if (auto* hosts = std::get_if<core::HostList>(&reply)) {
    for (core::HostList::Host& host : hosts->hosts) host.name = redacted_name;
  }
  return reply;
}

void redact_reason(Refusal& not_ready) {
  if (not_ready.code == Code::invalid) return;
  not_ready.message = not_ready.code == Code::unknown_name
                          ? "unknown generator; `idmint status` lists them all"
                          : "not ready; `idmint status` says why";
}

}  // namespace idmint::server
