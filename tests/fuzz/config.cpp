// A config that is accepted must also start an engine that can answer.
#include "config/reader/reader.hpp"
#include "daemon/core/config_check/config_check.hpp"
#include "daemon/core/engine.hpp"
#include "tests/fuzz/target.hpp"

namespace idmint {
namespace {

// A text names its date, and keeps it under any format that takes the same texts over.
void check_formats(const SerialFormat& format, const SerialFormat& other) try {
  require(SerialFormat::from_spec(format.spec()).reads_like(format));
  for (core::Day day = std::chrono::year{2027} / 1 / 1; day < std::chrono::year{2029} / 1 / 1;
       day += std::chrono::days{61}) {
    const Serial serial{format.date_of(day), 7};
    require(serial.date <= day && format.period_of(serial.date) == format.period_of(day));
    const std::string text = format.write(serial, "k");
    require(format.read(text).value().serial.number() == serial.number());
    if (const auto number = other.translate(format, serial.number()))
      require(format.translate(other, *number) == serial.number());
  }
} catch (const BadInput&) {
  require(false);
}

}  // namespace
}  // namespace idmint

void idmint::fuzz(std::string_view input) {
  const config::Config config = config::parse_config(input, "fuzz.yaml");
  const SerialFormat* previous = nullptr;
  for (const config::Generator& generator : config.generators) {
    if (!generator.traits().is_serial()) continue;
    check_formats(generator.serial(), previous != nullptr ? *previous : generator.serial());
    previous = &generator.serial();
  }
  const core::Now now{UnixMs{1'772'366'400s}, core::BootMs{1h}};
  core::Engine engine{
      config, core::apply_config(config, core::fresh_state(now.wall, std::nullopt), now.wall), now, {}};
  core::Effects effects;
  const auto step = [&](auto event) {
    engine.step(now, std::move(event), effects);
    while (std::exchange(effects.save, std::nullopt)) engine.step(now, core::Saved{}, effects);
  };
  step(core::Wake{});
  core::Ticket ticket = 0;
  for (const config::Generator& generator : config.generators)
    step(core::Asked{++ticket, core::Next{generator.name, 1000}});
  for (const core::Answer& answer : effects.answers) {
    const auto* grant = std::get_if<Grant>(&answer.reply);
    require(grant == nullptr || (grant->run.count > 0 && grant->run.at(grant->run.count - 1) <= max_id));
  }
  require(engine.report().generators.size() == config.generators.size());
}
