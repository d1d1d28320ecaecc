#include "daemon/core/store/fleet_records.hpp"

#include <nlohmann/json.hpp>

template <>
struct nlohmann::adl_serializer<idmint::Millis> {
  static void to_json(json& out, idmint::Millis value) { out = value.count(); }
  static void from_json(const json& in, idmint::Millis& value) {
    const idmint::Millis most = idmint::end_of_time.time_since_epoch();
    value = std::clamp(idmint::Millis{in.get<std::int64_t>()}, -most, most);
  }
};

template <>
struct nlohmann::adl_serializer<idmint::UnixMs> {
  static void to_json(json& out, idmint::UnixMs value) { out = value.time_since_epoch(); }
  static void from_json(const json& in, idmint::UnixMs& value) {
    value = idmint::UnixMs{in.get<idmint::Millis>()};
  }
};

template <>
struct nlohmann::adl_serializer<std::optional<std::uint64_t>> {
  static void to_json(json& out, std::optional<std::uint64_t> value) { out = value ? json(*value) : json(); }
  static void from_json(const json& in, std::optional<std::uint64_t>& value) {
    value = in.is_null() ? std::nullopt : std::optional{in.get<std::uint64_t>()};
  }
};

namespace idmint::core {

// A host that wrote a record of a later format would drop what it doesn't know.
constexpr int known_format = 1;

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Server, identity, start, position, tables)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FleetIdSettings, type, layout, epoch, tick, utc_offset, key_format, format)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GeneratorRules, editions, floor, has_other_writers, raises, last_raised,
                                   last_above)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FleetRules, revision, is_set_up, is_sole_writer, paused, generators)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RollCall, number, is_on, is_fork, cause, code, since, joins_before,
                                   missing, lacks_witness, doubt, is_recovered, shared_counters, nodes_held,
                                   nodes_unsure_until)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FleetRecord, id, former_ids, version, server, period, joins, call, rules)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(HostEntry, receipt, heard, name, version, node, window, has_strict,
                                   answering, signed_call, is_witness, revision, editions)

namespace {

// It is ASCII, so that no server's character set can change it.
std::string as_record(nlohmann::json value) {
  value["format"] = known_format;
  return value.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

// A record has only whole numbers, and the cast of a huge float to one is undefined.
nlohmann::json parse_record(const std::string& text) {
  return nlohmann::json::parse(text, [](int /*depth*/, auto /*event*/, nlohmann::json& value) {
    if (value.is_number_float()) value = "not a whole number";
    return true;
  });
}

// Those who use the record can then read its layouts and formats without a fault.
bool is_sensible(const FleetRecord& record) try {
  for (const auto& [name, rules] : record.rules.generators) {
    if (rules.editions.empty() || std::max(rules.floor, rules.last_above) > max_id) return false;
    for (const FleetIdSettings& settings : rules.editions) {
      if (settings.type > config::Type::serial) return false;
      if (!is_strict(settings.type)) std::ignore = settings.read_layout();
      if (settings.type == config::Type::serial) std::ignore = SerialFormat::from_spec(settings.format);
    }
  }
  return record.period > 0ms && record.period <= 1h;
} catch (const BadInput&) {
  return false;
}

}  // namespace

FleetIdSettings FleetIdSettings::of(const config::Generator& generator) {
  const std::string key_format = generator.store.empty() ? "" : generator.key_format.text;
  if (generator.traits().has_timestamp()) {
    const Layout& own = generator.layout;
    return {generator.type, own.spec(), own.epoch(), own.tick(), generator.utc_offset, key_format};
  }
  return {.type = generator.type,
          .key_format = key_format,
          .format = generator.traits().is_serial() ? generator.serial().spec() : ""};
}

bool FleetIdSettings::same_ids_as(const FleetIdSettings& other) const {
  if (*this == other) return true;
  if (type != other.type || utc_offset != other.utc_offset || key_format != other.key_format) return false;
  if (type == config::Type::serial)
    return SerialFormat::from_spec(format).reads_like(SerialFormat::from_spec(other.format));
  return is_strict(type) || read_layout().same_ids_as(other.read_layout());
}

void FleetRecord::add_join(const std::string& host_id) {
  joins.emplace(last_join() + 1, host_id);
  if (joins.size() > most_joins_kept) joins.erase(joins.begin());
}

std::string encode(const FleetRecord& record) { return as_record(record); }
std::string encode(const HostEntry& host) { return as_record(host); }

FleetRecord decode_fleet(const std::string& text) {
  const std::string damaged = "its record `fleet` is damaged; delete that, and see `idmint status`";
  try {
    const auto value = parse_record(text);
    if (value.at("format") > known_format)
      throw BadInput("its record of the fleet is of a later release; upgrade this host");
    auto record = value.get<FleetRecord>();
    if (!is_sensible(record)) throw BadInput(damaged);
    return record;
  } catch (const nlohmann::json::exception&) {
    throw BadInput(damaged);
  }
}

HostEntry decode_host(const std::string& text) try {
  return parse_record(text).get<HostEntry>();
} catch (const nlohmann::json::exception&) {
  return {.name = "(damaged)"};
}

}  // namespace idmint::core
