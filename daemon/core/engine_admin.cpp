// What the engine does for an admin.
#include "daemon/core/engine.hpp"
#include "daemon/core/state/possible_duplicates.hpp"

namespace idmint::core {
namespace {

// The number that an admin means. For a serial, that is one of its texts or else a count.
Outcome<std::uint64_t> number_to_pass(const Raise& raise, const config::Generator& generator) {
  if (!generator.traits().is_serial()) {
    if (raise.above) return *raise.above;
    return Refusal{Code::invalid, fmt::format("{} is not an integer ID", quote(raise.text))};
  }
  const std::string_view key = split_name(raise.name).key;
  const auto reading = generator.serial().read(raise.text);
  if (reading && (key.empty() || key == reading->key)) return reading->serial.number();
  const auto count = raise.text.empty() ? raise.above : to_number(raise.text);
  if (!reading && count && *count <= Serial::max_count) return *count;
  return Refusal{
      Code::invalid,
      fmt::format("{} is not an ID of {}, whose format is {}; give one, or a count in the present period",
                  quote(raise.text), quote(raise.name), quote(generator.serial().text()))};
}

}  // namespace

// Makes a change at the request's first attempt, and confirms it with the change's own words once it is
// durable.
Outcome<Reply> Engine::change_once(Waiter& waiter, const std::function<std::string()>& change) {
  if (!waiter.change) {
    Confirmation confirmation{change()};
    waiter.change = {saves_.save_by(clock_.boot()), std::move(confirmation)};
  }
  const auto& [save, confirmation] = *waiter.change;
  if (!saves_.is_durable(save)) return saves_.wait_for(save, clock_.boot());
  return confirmation;
}

Outcome<Reply> Engine::attempt(const Raise& raise, Waiter& waiter) {
  Generator& generator = generators_.at(raise.name);
  const config::Generator& config = generator.config();
  if (config.traits().unique_by_chance())
    return Blocked{Refusal{Code::invalid, fmt::format("{} makes UUIDs; only integer generators can be raised",
                                                      quote(raise.name))}};

  // A store keeps a sequence's raise. Any other would be confirmed, and then forgotten at the next start.
  if (state_ == config::State::ephemeral && !development_ && config.traits().has_timestamp()) {
    return Blocked{
        Refusal{Code::unsupported,
                fmt::format("with `state: ephemeral`, this would not outlast the daemon; give {} a "
                            "start_after in the config",
                            quote(config.name))}};
  }

  if (!waiter.raise) waiter.raise = std::make_shared<RaiseProgress>();
  Outcome<std::uint64_t> above = number_to_pass(raise, config);
  if (!above) return above.blocked();
  Outcome<std::string> remark = generator.source->raise(raise.name, *above, waiter.raise);
  if (!remark) return remark.blocked();
  const std::string_view key = split_name(raise.name).key;
  std::string message =
      fmt::format("{} now issues only IDs above {}{}", quote(raise.name),
                  config.show(waiter.raise->target.value_or(*above), key.empty() ? "KEY" : key),
                  config.store.empty() ? "" : " on this host");
  if (!remark->empty()) message += "; " + *remark;
  if (generator.rests_on_state && !saves_.host().copied.empty())
    message += "; it is still refused until you run `idmint adopt`";
  if (generator.source->floor().is_unknown())
    message += fmt::format("; it is still refused until {} itself is raised", quote(config.name));
  return Confirmation{message};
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
