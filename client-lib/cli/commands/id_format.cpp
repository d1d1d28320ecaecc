#include "client-lib/cli/commands/id_format.hpp"

#include "client-lib/cli/daemon.hpp"
#include "client-lib/cli/terminal/output.hpp"
#include "protocol/ids/presets.hpp"
#include "protocol/ids/text_ids.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::cli {
namespace {

IdFormat uuid7_format() { return {Layout::uuid7(), "uuid7", true}; }

IdFormat ulid_format(bool raw) {
  return {.layout = Layout::uuid7(),
          .label = "ulid",
          .uuid7 = true,
          .ulid = true,
          .spelling = raw ? Spelling::plain : Spelling::ulid};
}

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

void add_text_form(const Json& generator, IdFormat& format) {
  const Json& text = generator.at("text");
  if (text == "base32") format.spelling = Spelling::base32;
  if (text == "ulid") format.spelling = Spelling::ulid;
  if (text == "typeid") format.spelling = Spelling::type_id;
  if (const Json& prefix = generator.at("prefix"); prefix.is_string()) format.prefix = prefix;
  if (!is_typeid_prefix(format.prefix))  // It goes into SQL.
    throw BadInput("the daemon gave the malformed prefix {}; check --socket", quote(format.prefix));
}

IdFormat format_of(const Json& generator) {
  const std::string name = generator.at("name");
  const std::string type = generator.at("type");
  if (type == "uuid7") return uuid7_format();
  if (type == "serial") {
    throw BadInput(
        "{} is a serial, whose text hides nothing: it has the format {}, where {{n}} is a count and any date "
        "is the one in {}. To select a period's rows, match the start of the text with LIKE",
        quote(name), quote(generator.at("format").get<std::string>()),
        generator.at("zone").get<std::string>());
  }
  if (!generator.contains("layout"))
    throw BadInput("{} is a {} generator, whose IDs hold no time", quote(name), type);
  return integer_format(generator.at("layout"), UnixMs{Millis{generator.at("epoch_ms")}},
                        Millis{generator.at("tick_ms")},
                        parse_utc_offset(generator.value("utc_offset", "Z")));
}

IdFormat ask_for_format(const Target& target, std::string_view name, bool raw) {
  const Json status = ask_daemon(target, Op::status);
  std::vector<std::string> names;
  for (const Json& generator : status.at("generators")) {
    names.push_back(generator.at("name"));
    if (names.back() != name) continue;
    IdFormat format = format_of(generator);
    format.nodes_in_store = generator.at("type") == "snowflake" && !status.at("node_store").is_null();
    if (!raw) add_text_form(generator, format);
    return format;
  }
  throw BadInput("unknown generator {}; the daemon has {}", quote(name), join(names, ", "));
}

// As `idmint next` does, it prefers the generator called snowflake. It gives nothing if the daemon has none
// of that type.
std::optional<IdFormat> format_of_snowflakes(const Json& status) {
  std::vector<Json> snowflakes;
  for (const Json& generator : status.at("generators")) {
    if (generator.at("type") != "snowflake") continue;
    snowflakes.insert(generator.at("name") == "snowflake" ? snowflakes.begin() : snowflakes.end(), generator);
  }
  if (snowflakes.empty()) return std::nullopt;
  IdFormat format = format_of(snowflakes.front());
  const auto differs = [&](const Json& other) { return format_of(other).label != format.label; };
  if (std::ranges::any_of(snowflakes, differs)) {
    format.assumption = fmt::format(
        "assuming the layout of {} ({}), though the daemon has others; give --generator to choose",
        quote(snowflakes.front().at("name").get<std::string>()), format.label);
  }
  return format;
}

// Only a daily ID holds local time. The offset would move any other ID's time the wrong way.
std::chrono::minutes read_utc_offset(const std::string& layout, const Text& flag) {
  const std::chrono::minutes offset = parse_utc_offset(flag.value_or("Z"));
  // A list of fields that has no node number may be a daily ID of other widths.
  const bool is_daily = find_preset(layout) != nullptr ? layout == "daily" : Layout{layout}.max_node() == 0;
  if (offset == 0min || is_daily) return offset;
  throw BadInput("--utc-offset is only for --layout daily; for local times, give --zone {}", *flag);
}

IdFormat format_in_flags(const Target& target, const FormatFlags& flags) {
  if (flags.generator) return ask_for_format(target, split_name(*flags.generator).generator, flags.raw);
  if (flags.layout == "uuid7" || flags.layout == "ulid") {
    if (flags.epoch || flags.tick || flags.utc_offset) {
      throw BadInput("{} has a fixed epoch and tick; leave those out, and for local times give --zone",
                     *flags.layout);
    }
    return flags.layout == "ulid" ? ulid_format(flags.raw) : uuid7_format();
  }

  const std::string layout = flags.layout.value_or("twitter");
  std::optional<UnixMs> epoch;
  if (flags.epoch) {
    epoch = read_flag("--epoch", *flags.epoch, [&](std::string_view text) {
      return time_reader_for(flags).read_one(text, wall_clock());
    });
  } else if (const Preset* preset = find_preset(layout); preset != nullptr && preset->epoch_is_local) {
    complain(fmt::format(
        "{0} counts from midnight in its JVM's zone, which is taken to be UTC; if it was China's, say, add "
        "--epoch {1}T00:00:00+08:00",
        layout, format_date(UnixMs{preset->epoch})));
  }
  return integer_format(layout, epoch, flags.tick ? std::optional{parse_duration(*flags.tick)} : std::nullopt,
                        read_utc_offset(layout, flags.utc_offset));
}

}  // namespace

IdFormat choose_format(const Target& target, const FormatFlags& flags) {
  IdFormat format = format_in_flags(target, flags);
  if (flags.names_a_layout()) return format;
  try {
    if (auto own = format_of_snowflakes(ask_daemon(target, Op::status))) return *std::move(own);
    format.assumption = "the daemon has no snowflake generator; give --generator or --layout";
  } catch (const Error& failure) {
    format.assumption =
        failure.code() == IDMINT_ERR_NO_DAEMON ? "no daemon answers" : "the daemon can't be asked";
    format.assumption += "; give --layout, or --generator with a daemon";
  }
  format.assumption = fmt::format("assuming the layout {}, since {}", format.label, format.assumption);
  return format;
}

std::optional<Zone> choose_zone(const FormatFlags& flags) {
  if (!flags.zone) return std::nullopt;
  return read_flag("--zone", *flags.zone, [](std::string_view name) { return Zone{name}; });
}

TimeReader time_reader_for(const FormatFlags& flags) {
  if (!flags.date_order) return TimeReader{choose_zone(flags)};
  const std::string order = to_lower(*flags.date_order);
  if (order != "dmy" && order != "mdy") {
    throw BadInput("--date-order: {} is not an order; give dmy if the day is first, or mdy if the month is",
                   quote(*flags.date_order));
  }
  return TimeReader{choose_zone(flags), order == "dmy" ? DateOrder::day_first : DateOrder::month_first};
}

}  // namespace idmint::cli
