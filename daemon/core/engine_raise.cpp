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

std::string show(const config::Generator& generator, const std::string& name, std::uint64_t number) {
  const std::string_view key = split_name(name).key;
  return generator.show(number, key.empty() ? "KEY" : key) + (generator.store.empty() ? "" : " on this host");
}

}  // namespace

// Gives the number for the generator's source.
Outcome<std::uint64_t> Engine::begin_raise(const Raise& raise, Waiter& waiter) {
  const config::Generator& config = generators_.at(raise.name).config();
  if (config.traits().unique_by_chance())
    return Refusal{Code::invalid,
                   fmt::format("{} makes UUIDs; only integer generators can be raised", quote(raise.name))};

  // A store keeps a sequence's raise. Any other would be confirmed, and then forgotten at the next start.
  if (state_ == config::State::ephemeral && !development_ && config.traits().has_timestamp()) {
    return Refusal{Code::unsupported,
                   fmt::format("with `state: ephemeral`, this would not outlast the daemon; give {} a "
                               "start_after in the config",
                               quote(config.name))};
  }

  if (!waiter.raise) waiter.raise = std::make_shared<RaiseProgress>();
  return number_to_pass(raise, config);
}

Outcome<Reply> Engine::attempt(const Raise& raise, Waiter& waiter) {
  Outcome<std::uint64_t> above = begin_raise(raise, waiter);
  if (!above) return above.blocked();
  Generator& generator = generators_.at(raise.name);
  const config::Generator& config = generator.config();
  Outcome<std::string> remark = generator.source->raise(raise.name, *above, waiter.raise);
  if (!remark) return remark.blocked();
  std::string message = fmt::format("{} now issues only IDs above {}", quote(raise.name),
                                    show(config, raise.name, waiter.raise->target.value_or(*above)));
  if (!remark->empty()) message += "; " + *remark;
  if (generator.hold) message += "; it is still refused, as " + generator.hold->text();
  if (generator.rests_on_state && !saves_.host().copied.empty())
    message += "; it is still refused until you run `idmint adopt`";
  if (generator.source->floor().is_unknown())
    message += fmt::format("; it is still refused until {} itself is raised", quote(config.name));
  return Confirmation{message};
}

Outcome<Reply> Engine::attempt(const PreviewRaise& preview, Waiter& waiter) {
  const Raise& raise = preview.raise;
  Outcome<std::uint64_t> above = begin_raise(raise, waiter);
  if (!above) return above.blocked();
  Generator& generator = generators_.at(raise.name);
  Outcome<RaisePlan> plan = generator.source->plan_raise(raise.name, *above, waiter.raise);
  if (!plan) return plan.blocked();
  if (waiter.raise->found_loss) plan->warnings.push_back(*waiter.raise->found_loss);
  return Confirmation{
      fmt::format("{} would issue only IDs above {}; {}", quote(raise.name),
                  show(generator.config(), raise.name, waiter.raise->target.value_or(*above)), plan->change),
      std::move(plan->warnings)};
}

}  // namespace idmint::core
