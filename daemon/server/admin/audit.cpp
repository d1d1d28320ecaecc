#include "daemon/server/admin/audit.hpp"

#include <utility>

#include "protocol/base/overloaded.hpp"
#include "protocol/base/text.hpp"

namespace idmint::server {
namespace {

std::string describe(const core::Raise& raise) {
  return fmt::format("raise {} above {}", quote(raise.name),
                     raise.above ? std::to_string(*raise.above) : quote(raise.text));
}

std::string with_name(const std::string& action, const std::string& name) {
  return name.empty() ? action : action + ' ' + quote(name);
}

std::string describe(const core::Recover& recover) {
  using How = core::Recover::How;
  const std::string command = with_name("store recover", recover.store);
  if (recover.how == How::explain) return "a dry run of " + command;
  const std::string answer = recover.how == How::no_loss ? "--no-loss"
                             : recover.how == How::skip  ? fmt::format("--skip {}", recover.skip)
                                                         : "--highest";
  return fmt::format("{} --incident {} {}", command, quote(recover.incident), answer);
}

bool is_part_of_list(const core::Request& request) {
  const auto* recover = std::get_if<core::Recover>(&request);
  return recover != nullptr && recover->how == core::Recover::How::highest_part;
}

// Empty for a request that anyone may make. Every kind is named, so that a new one can't be left open to all
// by default.
std::string admin_action(const core::Request& request) {
  return std::visit(
      Overloaded{
          [](const core::Next&) -> std::string { return ""; },
          [](const core::Ready&) -> std::string { return ""; },
          [](const core::ListNodeHolders&) -> std::string { return ""; },
          [](const core::StoreHosts&) -> std::string { return ""; },
          [](const core::SetAside&) -> std::string { return ""; },
          [](const core::Raise& raise) { return describe(raise); },
          [](const core::PreviewRaise& preview) { return "a dry run of " + describe(preview.raise); },
          [](const core::Pause& pause) {
            return with_name(pause.is_for_fleet ? "pause --fleet" : "pause", pause.name);
          },
          [](const core::Resume& resume) {
            return with_name(resume.is_for_fleet ? "resume --fleet" : "resume", resume.name);
          },
          [](const core::StoreInit& init) {
            return with_name(init.is_sole_writer ? "store init --sole-writer" : "store init", init.store);
          },
          [](const core::Recover& recover) { return describe(recover); },
          [](const core::AcceptClock&) -> std::string { return "accept-clock"; },
          [](const core::Reload&) -> std::string { return "reload"; },
          [](const core::Acknowledge&) -> std::string { return "acknowledge"; },
          [](const core::Adopt& adopt) -> std::string {
            return adopt.restored ? "adopt --restored" : "adopt --moved";
          },
      },
      request);
}

}  // namespace

std::optional<Refusal> AdminAudit::on_request(const core::Request& request) {
  std::string action = admin_action(request);
  if (action.empty()) return std::nullopt;
  if (!process_.peer.is_admin()) {
    Refusal refusal{Code::not_admin, how_to_be_admin(process_.peer)};
    service_.record_repeated(
        "not an admin", {core::Severity::warning,
                         fmt::format("{} by {}: refused: {}", action, process_.describe(), refusal.message)});
    return refusal;
  }
  action_ = std::move(action);
  is_repetitive_ = is_part_of_list(request);
  // A reload logs its own outcome, as it must after a signal.
  if (std::holds_alternative<core::Reload>(request)) log(core::Severity::info, "begun");
  return std::nullopt;
}

void AdminAudit::on_reply(const core::Reply& reply) {
  if (action_.empty()) return;
  const auto* refusal = std::get_if<Refusal>(&reply);
  refusal != nullptr ? log(core::Severity::warning, "refused: " + refusal->message)
                     : log(core::Severity::info, std::get<core::Confirmation>(reply).message);
}

void AdminAudit::on_hang_up() {
  if (!action_.empty())
    log(core::Severity::warning, "its client left before the answer; it may still take effect");
}

void AdminAudit::log(core::Severity severity, std::string_view outcome) {
  outcome = outcome.substr(0, outcome.find("\n\n"));  // Further paragraphs hold advice or SQL.
  core::Notice notice{severity, fmt::format("{} by {}: {}", std::exchange(action_, {}), process_.describe(),
                                            on_one_line(outcome))};
  is_repetitive_ ? service_.record_repeated("part of a list", std::move(notice))
                 : service_.record(std::move(notice));
}

}  // namespace idmint::server
