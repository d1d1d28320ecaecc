// What a host tells its clients and admins about a fleet.
#include "daemon/core/state/pauses.hpp"
#include "daemon/core/store/fleet.hpp"

namespace idmint::core {

Blocked Fleet::wait_until_open() const {
  Blocked blocked = store_.wait_for_job(now(), Awaits::fleet);
  if (auto* wait = std::get_if<Wait>(&blocked); wait != nullptr && kept_.record && kept_.record->call.is_on)
    wait->reason = "the end of a roll call of the store's hosts; see `idmint status`";
  return blocked;
}

std::optional<Blocked> Fleet::obstacle(const config::Generator& generator) const {
  if (!is_open() || rules_for(generator.name) == nullptr) return wait_until_open();
  if (!is_strict(generator.type)) return std::nullopt;
  if (kept_.record->call.stops(generator.name)) {
    // Any client may get this, so it names no hosts.
    return Refusal{
        Code::unavailable,
        fmt::format("the store {} may have lost data, so {} takes no more IDs from it; run `idmint "
                    "store recover {}`, which says what to do",
                    quote(name()), quote(generator.name), name())};
  }
  return wait_after_join();
}

std::optional<Wait> Fleet::wait_after_join() const {
  if (now() >= kept_.strict_from) return std::nullopt;
  return Wait{kept_.strict_from, "other hosts to see that this one has joined; try again", Code::unavailable,
              Awaits::fleet};
}

void Fleet::log_call(const RollCall& before) {
  const RollCall& call = kept_.record->call;
  if (const auto news = finding()) {
    if (!call.is_on || before.number != call.number || before.code != call.code)
      deps_.notices.push_back(news->as_notice(news->incident.empty() ? Severity::warning : Severity::error));
  } else if (call.number > 1 && !call.is_on && (before.is_on || !before.is_settled())) {
    deps_.notices.push_back(
        {Severity::info, fmt::format("the roll call of the store {} is over", quote(name()))});
  }
}

std::optional<Finding> Fleet::finding() const {
  if (!kept_.record) return std::nullopt;
  const RollCall& call = kept_.record->call;
  const std::string changed =
      fmt::format("the store {} has changed, as {}", quote(name()), printable(call.cause));
  if (call.is_on && call.number > 1) {
    return Finding{"store_changed", changed + ", so its hosts are in a roll call",
                   "it ends by itself if all are running; meanwhile they issue the IDs that they hold"};
  }
  const bool waits = std::ranges::any_of(
      settings_, [&](const auto& entry) { return is_strict(entry.second.type) && call.stops(entry.first); });
  if (call.is_on || !waits) return std::nullopt;
  return Finding{
      "store_changed",
      fmt::format("{}; sequences and serials take no more IDs from it, since {}", changed, why_waiting(call)),
      fmt::format("run `idmint store recover {}`, which says what to do", name()), call.code};
}

void Fleet::describe(Report& report) const {
  store_.describe(now(), report);
  if (!kept_.record) return;
  const RollCall& call = kept_.record->call;
  const auto names = texts_of(settings_, [](const auto& entry) { return entry.first; });
  if (auto paused = names.empty() ? std::nullopt : PauseList{kept_.rules.paused, true}.finding(names))
    report.problems.push_back(*std::move(paused));
  const std::optional<Finding> news = finding();
  const bool needs_admin = news && !news->incident.empty();
  if (news) (needs_admin ? report.problems : report.warnings).push_back(*news);
  report.stores.back().fleet = {
      kept_.rules.is_set_up,
      news.has_value(),
      needs_admin,
      kept_.roster.hosts().size() + (kept_.roster.hosts().contains(host_id()) ? 0 : 1),
      call.is_on || call.is_settled() ? std::vector<std::string>{} : texts_of(call.missing, name_of_host),
      kept_.roll_calls};
}

}  // namespace idmint::core
