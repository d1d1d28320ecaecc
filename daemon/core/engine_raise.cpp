// How the engine raises a generator, and says beforehand what that would do.
#include "daemon/core/engine.hpp"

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

std::string show_id(const config::Generator& generator, const std::string& name, std::uint64_t number) {
  const std::string_view key = split_name(name).key;
  return generator.show(number, key.empty() ? "KEY" : key) +
         (!generator.store.empty() && !is_strict(generator.type) ? " on this host" : "");
}

}  // namespace

Outcome<Reply> Engine::attempt(const Raise& raise, Waiter& waiter) {
  return raise_generator(raise, false, waiter);
}

Outcome<Reply> Engine::attempt(const PreviewRaise& preview, Waiter& waiter) {
  return raise_generator(preview.raise, true, waiter);
}

Outcome<Reply> Engine::raise_generator(const Raise& raise, bool is_dry_run, Waiter& waiter) {
  Generator& generator = generators_.at(raise.name);
  const config::Generator& config = generator.config();
  if (config.traits().unique_by_chance()) {
    return Blocked{Refusal{Code::invalid, fmt::format("{} makes UUIDs; only integer generators can be raised",
                                                      quote(raise.name))}};
  }
  // A store keeps a sequence's raise. Any other would be confirmed, and then forgotten at the next start.
  if (state_ == config::State::ephemeral && !development_ && config.traits().has_timestamp()) {
    return Blocked{
        Refusal{Code::unsupported,
                fmt::format("with `state: ephemeral`, this would not outlast the daemon; give {} a "
                            "start_after in the config",
                            quote(config.name))}};
  }
  if (generator.fleet_check && generator.fleet_check->refusal() && is_strict(config.type))
    return Blocked{generator.fleet_check->refusal()->as_refusal(Code::unavailable)};
  Outcome<std::uint64_t> above = number_to_pass(raise, config);
  if (!above) return above.blocked();

  waiter.raise.is_dry_run = is_dry_run;
  Outcome<Raised> raised = generator.source->raise(raise.name, *above, waiter.raise);
  if (!raised) return raised.blocked();
  std::string message =
      fmt::format("{} {} only IDs above {}; {}", quote(raise.name), is_dry_run ? "would issue" : "now issues",
                  show_id(config, raise.name, waiter.raise.target.value_or(*above)), raised->change);
  if (const auto call = generator.fleet_check ? generator.fleet_check->fleet().finding() : std::nullopt;
      call && !call->incident.empty() && is_strict(config.type))
    message += "; a raise does not end the wait for `idmint store recover`";
  if (is_dry_run) return Confirmation{message, std::move(raised->warnings)};
  if (generator.unsafe) message += "; it is still refused, as " + generator.unsafe->text();
  if (generator.depends_on_state && !saves_.host().copied.empty())
    message += "; it is still refused until you run `idmint adopt`";
  if (generator.source->floor().is_unknown())
    message += fmt::format("; it is still refused until {} itself is raised", quote(config.name));
  return Confirmation{message};
}

}  // namespace idmint::core
