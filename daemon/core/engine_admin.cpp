// What the engine does for an admin.
#include "daemon/core/engine.hpp"
#include "daemon/core/state/pauses.hpp"
#include "daemon/core/state/possible_duplicates.hpp"

namespace idmint::core {

// Makes a change at the request's first attempt, and confirms it with the change's own words once it is
// durable.
Outcome<Reply> Engine::change_once(Waiter& waiter, const std::function<std::string()>& change) {
  if (!waiter.change) {
    Confirmation confirmation{change()};
    waiter.change = {saves_.save_by(clock_.boot()), std::move(confirmation)};
  }
  const auto& [save, confirmation] = *waiter.change;
  if (saves_.is_durable(save)) return confirmation;
  Blocked blocked = saves_.wait_for(save, clock_.boot());
  if (auto* refusal = std::get_if<Refusal>(&blocked))
    refusal->message += ". The change is in force, but a restart undoes it until the disk has answered";
  else
    std::get<Wait>(blocked).reason =
        "the change to be saved, though it is in force already; check the state's disk";
  return blocked;
}

// Refuses a name that is neither empty nor a generator's own.
std::optional<Refusal> Engine::check_generator_name(const std::string& name) const {
  if (name.empty()) return std::nullopt;
  if (auto refusal = generators_.check(name)) return refusal;
  if (split_name(name).key.empty()) return std::nullopt;
  return Refusal{Code::invalid, "only a whole generator can be paused; leave out the colon and the key"};
}

// The pause applies from the first attempt, and so before it is confirmed.
Outcome<Reply> Engine::attempt(const Pause& pause, Waiter& waiter) {
  if (auto refusal = check_generator_name(pause.name)) return Blocked{*std::move(refusal)};
  if (pause.is_for_fleet) return change_fleet_pause(pause.name, true, waiter);
  return change_once(waiter, [&] {
    std::string message = core::pause(saves_.edit_host().paused, pause.name, clock_.now());
    if (!pause.name.empty() && generators_.at(pause.name).config().traits().form == Form::uuid4)
      message += "; clients that make these UUIDs themselves go on";
    if (state_ == config::State::ephemeral)
      message += "; the state is in memory, so a restart ends the pause, unless it is given with --fleet";
    return message;
  });
}

Outcome<Reply> Engine::attempt(const Resume& resume, Waiter& waiter) {
  if (resume.is_for_fleet) return change_fleet_pause(resume.name, false, waiter);
  // A generator that has left the config may still have a pause.
  if (!waiter.change && !saves_.host().paused.contains(resume.name)) {
    if (auto refusal = check_generator_name(resume.name)) return Blocked{*std::move(refusal)};
  }
  return change_once(waiter, [&] {
    waiting_.wake_all(Awaits::resume);
    std::string message = core::resume(saves_.edit_host().paused, resume.name, generator_names());
    if (std::ranges::any_of(fleets_, [](const Fleet& fleet) { return !fleet.rules().paused.empty(); }))
      message += "; a pause of the fleet ends only with --fleet";
    return message;
  });
}

Outcome<Reply> Engine::attempt(const AcceptClock& /*accept*/, Waiter& waiter) {
  return change_once(waiter, [this]() -> std::string {
    if (clock_.jump() == 0ms) return "the clock has not jumped ahead, so there is nothing to accept";
    clock_.accept();
    return fmt::format("the clock is accepted, and IDs go on from {}", format_time(clock_.now()));
  });
}

// The reply names all that was cleared, since more may have come after the admin last looked.
Outcome<Reply> Engine::attempt(const Acknowledge& /*acknowledge*/, Waiter& waiter) {
  return change_once(waiter, [this]() -> std::string {
    const auto cleared =
        texts_of(std::exchange(saves_.edit_host().possible_duplicates, {}),
                 [](const auto& entry) { return duplicates_finding(entry.first, entry.second).message; });
    return cleared.empty() ? "there is nothing to acknowledge" : "acknowledged: " + join(cleared, "; ");
  });
}

Outcome<Reply> Engine::attempt(const Adopt& adopt, Waiter& waiter) {
  // Only the clock can say how far the IDs that the copy has no record of may reach.
  if (adopt.restored && !waiter.change && clock_.rollback() > 1min) {
    return Blocked{Refusal{Code::clock_rollback,
                           fmt::format("the clock reads {}, which is before this state was saved, so it "
                                       "can't show which times are unused; correct it or {}, and try again",
                                       format_time(clock_.wall()), TrustedClock::start_ntp)}};
  }
  if (adopt.restored && !waiter.change && clock_.jump() > 0ms)
    return Blocked{Refusal{
        Code::unavailable,
        fmt::format("timestamps must go on from now, but {}; then try again", clock_.jump_finding().text())}};
  return change_once(waiter, [&]() -> std::string {
    const bool was_copied = !std::exchange(saves_.edit_host().copied, {}).empty();
    if (adopt.restored) return adopt_restored();
    return was_copied ? "the state is adopted as moved, and IDs go on from where it left off"
                      : "the state is not a copy, so there is nothing to adopt";
  });
}

// This also serves for a restore that the daemon could not see, such as a disk that was rolled back.
std::string Engine::adopt_restored() {
  clock_.confirm();
  HostRecord& host = saves_.edit_host();
  host.restored = true;
  // It always moves, so that floors which were raised after an earlier loss are unknown again.
  host.lost_until = std::max(gate_.past_earlier_daemons(), host.lost_until + 1s);

  std::vector<std::string> waiting;
  for (const Generator& generator : generators_.all()) {
    generator.source->skip_until(host.lost_until);
    if (generator.source->floor().is_unknown()) waiting.push_back(quote(generator.config().name));
  }
  std::string message = fmt::format("the state is adopted as restored, and no ID will be dated before {}",
                                    format_time(host.lost_until));
  if (host.fixed_node)
    message += fmt::format("; this host has node {}, which no other may still be using", *host.fixed_node);
  if (!waiting.empty())
    message += fmt::format(
        "; these wait for `idmint raise NAME --above N`, where N is the highest ID under any key: {}",
        join(waiting, ", "));
  return message;
}

Outcome<Reply> Engine::attempt(const ListNodeHolders& /*list*/, Waiter& waiter) {
  if (!pool_) {
    return Blocked{Refusal{Code::unsupported,
                           "this host's node number does not come from a store; to share a pool of "
                           "numbers, set `node: {store: NAME}` in the config"}};
  }
  Outcome<Nodes> nodes = pool_->lister.list(waiter.asked_at, clock_.boot());
  if (!nodes) return nodes.blocked();
  return NodeList{std::move(*nodes), clock_.now(), pool_->claims.layouts()};
}

}  // namespace idmint::core
