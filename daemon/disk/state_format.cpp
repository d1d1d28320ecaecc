#include "daemon/disk/state_format.hpp"

#include "daemon/disk/records.hpp"
#include "daemon/disk/state_image.hpp"

namespace idmint::disk {
namespace {

// Gives false for a tag that it doesn't know.
bool read_record(const Record& record, StateCopy& copy) {
  bool known = record.tag == Tag::unused;
  const auto read_if = [&](Tag wanted, auto fields) {
    if (record.tag != wanted) return;
    FieldReader in{record.body};
    in.read(fields);
    FieldReader::expect(in.ok() && in.at_end());
    known = true;
  };
  for_each_host_record(copy.generation, copy.snapshot.host, read_if);
  read_if(Tag::binding, fields_of(copy.binding));
  core::Snapshot& state = copy.snapshot;
  for_each_occasional_record(state.host, [&](Tag tag, auto& value) { read_if(tag, std::tie(value)); });
  if (record.tag == Tag::counter) read_if(Tag::counter, fields_of(state.counter(record.name)));
  if (record.tag == Tag::settings)
    read_if(Tag::settings, fields_of(state.settings[std::string{record.name}]));
  if (record.tag == Tag::other_keys)
    read_if(Tag::other_keys, fields_of(state.other_keys[std::string{record.name}]));
  if (record.tag == Tag::serial) read_if(Tag::serial, fields_of(state.serials[std::string{record.name}]));
  return known;
}

std::variant<StateCopy, Damaged, TooNew> read_format_2(std::string_view records) {
  StateCopy copy;
  for (FieldReader in{records}; !in.at_end();) {
    const Record record = next_record(in);
    if (read_record(record, copy)) continue;
    if (record.tag < Tag::first_optional)
      return TooNew{fmt::format("has a record of kind {}, which this idmintd doesn't know", record.tag)};
    copy.unknown[{record.tag, std::string{record.name}}] = record.body;
  }
  return copy;
}

void check_ranges(const StateCopy& copy) {
  FieldReader::expect(copy.generation > 0);
  const core::Snapshot& state = copy.snapshot;
  for (const auto& [name, saved] : state.settings) {
    const config::Progression& progression = saved.progression;
    FieldReader::expect(
        progression.increment > 0 && std::max(progression.increment, progression.offset) <= UINT32_MAX &&
        saved.floor <= max_id && (!saved.traits().is_serial() || state.serials.contains(name)));
  }
  for (const auto& [name, saved] : state.serials) {
    FieldReader::expect(state.settings.contains(name) && saved.legacy.seen <= max_id);
    for (const auto& [format, highest] : saved.earlier_formats) FieldReader::expect(highest <= max_id);
  }
  for (const auto& [name, highest] : state.host.absent_generators)
    FieldReader::expect(state.settings.contains(name) && highest <= max_id);
  const auto check = [](std::string_view /*key*/, const core::CounterRecord& saved) {
    FieldReader::expect(std::max({saved.limit, saved.floor.highest, saved.floor.others}) <= max_id + 1);
  };
  for (const auto& [name, counters] : state.counters) counters.for_each(check);
  for (const auto& [name, saved] : state.other_keys) check(name, saved);
}

}  // namespace

std::string encode_state(const StateCopy& copy) { return StateImage{copy}.bytes(); }

bool has_right_checksum(std::string_view bytes) {
  return bytes.size() >= records_from && bytes.starts_with(magic) &&
         ByteReader{bytes.substr(magic.size())}.get<std::uint32_t>() == crc(bytes.substr(checksummed_from));
}

std::variant<StateCopy, Damaged, TooNew> decode_state(std::string_view bytes) try {
  if (bytes.empty()) return Damaged{"empty"};
  if (!bytes.starts_with(magic)) return Damaged{"not a state file"};
  if (!has_right_checksum(bytes)) return Damaged{"damaged: its checksum is wrong"};
  const auto version = ByteReader{bytes.substr(checksummed_from)}.get<std::uint32_t>();
  if (version > state_version)
    return TooNew{
        fmt::format("has format version {}, and this idmintd reads up to {}", version, state_version)};

  FieldReader::expect(version > 0);
  const std::string_view records = bytes.substr(records_from);
  auto decoded = version == 1 ? read_format_1(records) : read_format_2(records);
  if (const auto* copy = std::get_if<StateCopy>(&decoded)) check_ranges(*copy);
  return decoded;
} catch (const BadInput&) {
  return Damaged{"damaged: its records are malformed"};
}

}  // namespace idmint::disk
