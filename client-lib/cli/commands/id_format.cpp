#include "client-lib/cli/commands/ids.hpp"

#include "client-lib/cli/daemon.hpp"
#include "protocol/base/text.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::cli {
namespace {

IdFormat uuid7_format() { return {Layout::uuid7(), "uuid7", true}; }

IdFormat integer_format(const std::string& name, std::optional<UnixMs> epoch, std::optional<Millis> tick,
                        std::chrono::minutes utc_offset) {
  const Layout preset{name};
  const UnixMs stated_epoch = epoch.value_or(preset.epoch());
  IdFormat format{Layout{name, stated_epoch - utc_offset, tick}, preset.name()};
  if (stated_epoch != preset.epoch()) format.label += fmt::format(", epoch {}", format_time(stated_epoch));
  if (format.layout.tick() != preset.tick())
    format.label += fmt::format(", tick {}", format_duration(format.layout.tick()));
  if (utc_offset != 0min) format.label += fmt::format(", offset {}", format_utc_offset(utc_offset));
  return format;
}

IdFormat format_of_generator(const Target& target, std::string_view name) {
  const Json status = ask_daemon(target, Op::status);
  std::vector<std::string> names;
  for (const Json& generator : status.at("generators")) {
    names.push_back(generator.at("name"));
    if (names.back() != name) continue;
    const std::string type = generator.at("type");
    if (type == "uuid7") return uuid7_format();
    if (!generator.contains("layout"))
      throw BadInput("{} is a {} generator, whose IDs hold no time", quote(name), type);

    IdFormat format =
        integer_format(generator.at("layout"), UnixMs{Millis{generator.at("epoch_ms")}},
                       Millis{generator.at("tick_ms")}, parse_utc_offset(generator.value("utc_offset", "Z")));
    format.nodes_in_store = type == "snowflake" && !status.at("node_store").is_null();
    return format;
  }
  throw BadInput("unknown generator {}; the daemon has {}", quote(name), join(names, ", "));
}

}  // namespace

IdFormat choose_format(const Target& target, const FormatFlags& flags) {
  if (flags.generator) return format_of_generator(target, split_name(*flags.generator).generator);
  if (flags.layout == "uuid7") {
    if (flags.epoch || flags.tick || flags.utc_offset)
      throw BadInput("uuid7 has a fixed epoch and tick; leave those out");
    return uuid7_format();
  }
  return integer_format(flags.layout.value_or("twitter"),
                        flags.epoch ? std::optional{parse_time(*flags.epoch)} : std::nullopt,
                        flags.tick ? std::optional{parse_duration(*flags.tick)} : std::nullopt,
                        parse_utc_offset(flags.utc_offset.value_or("Z")));
}

}  // namespace idmint::cli
