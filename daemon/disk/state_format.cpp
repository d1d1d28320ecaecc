#include "daemon/disk/state_format.hpp"

#include <zlib.h>

#include <utility>

#include "daemon/disk/fields.hpp"

namespace idmint::disk {
namespace {

constexpr std::string_view magic = "IDMINTST";
constexpr std::size_t checksummed_from = magic.size() + sizeof(std::uint32_t);
constexpr std::size_t records_from = checksummed_from + sizeof state_version;

// These numbers are on disk, and a record's fields never change: a new field gets a new tag. From
// `first_optional` on, a reader that doesn't know a tag keeps its records and goes on. Below it, the reader
// must refuse the state.
enum Tag : std::uint8_t {
  unused = 0,
  times = 1,
  recovery = 2,
  nodes = 3,
  pool = 4,
  binding = 5,
  possible_duplicates = 6,
  settings = 7,
  counter = 8,
  first_optional = 128,
  uuid_generators = 128,
};

std::uint32_t crc(std::string_view bytes, std::uint32_t so_far = 0) {
  return static_cast<std::uint32_t>(
      crc32_z(so_far, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

std::string encoded(const auto& value) {
  FieldWriter out;
  out.write(value);
  return std::move(out.bytes);
}

void for_each_host_record(auto& generation, auto& host, auto visit) {
  visit(Tag::times, std::tie(generation, host.watermark, host.clock, host.started, host.jump_refused));
  visit(Tag::recovery, std::tie(host.lost_until, host.restored, host.copied));
  visit(Tag::nodes, std::tie(host.nodes_used, host.fixed_node, host.rewind.from, host.rewind.retired_nodes));
  visit(Tag::pool, std::tie(host.pool));
  visit(Tag::possible_duplicates, std::tie(host.possible_duplicates));
  visit(Tag::uuid_generators, std::tie(host.uuid_generators));
}

// Gives false for a tag that it doesn't know.
bool read_record(std::uint8_t tag, const std::string& name, std::string_view body, StateCopy& copy) {
  bool known = tag == Tag::unused;
  const auto read_if = [&](Tag wanted, auto fields) {
    if (tag != wanted) return;
    FieldReader in{body};
    in.read(fields);
    FieldReader::expect(in.ok() && in.at_end());
    known = true;
  };
  for_each_host_record(copy.generation, copy.snapshot.host, read_if);
  read_if(Tag::binding, fields_of(copy.binding));
  if (tag == Tag::settings) read_if(Tag::settings, fields_of(copy.snapshot.settings[name]));
  if (tag == Tag::counter) read_if(Tag::counter, fields_of(copy.snapshot.counters[name]));
  return known;
}

std::variant<StateCopy, Damaged, TooNew> read_format_2(std::string_view records) {
  StateCopy copy;
  for (FieldReader in{records}; !in.at_end();) {
    const auto tag = in.get<std::uint8_t>();
    const auto name = in.next<std::string>();
    const std::string_view body = in.take(in.get<std::uint32_t>());
    FieldReader::expect(in.ok());
    if (read_record(tag, name, body, copy)) continue;
    if (tag < Tag::first_optional)
      return TooNew{fmt::format("has a record of kind {}, which this idmintd doesn't know", tag)};
    copy.unknown[{tag, name}] = body;
  }
  FieldReader::expect(copy.generation > 0);
  return copy;
}

void check_ranges(const core::Snapshot& state) {
  for (const auto& [name, saved] : state.settings) {
    const config::Progression& progression = saved.progression;
    FieldReader::expect(progression.increment > 0 &&
                        std::max(progression.increment, progression.offset) <= UINT32_MAX &&
                        saved.floor <= max_id);
  }
  for (const auto& [name, saved] : state.counters)
    FieldReader::expect(std::max({saved.limit, saved.floor.highest, saved.floor.others}) <= max_id + 1);
}

}  // namespace

StateImage::StateImage(const StateCopy& copy)
    : bytes_(std::string{magic} + encoded(std::tuple{std::uint32_t{0}, state_version})) {
  set_checksum(crc(encoded(state_version)));
  update(copy.binding);
  update(copy.generation, copy.snapshot);
  for (const auto& [key, body] : copy.unknown) put_record(key.first, key.second, body);
}

void StateImage::update(std::uint64_t generation, const core::Snapshot& changes) {
  for_each_host_record(generation, changes.host,
                       [this](Tag tag, auto fields) { put_record(tag, "", encoded(fields)); });
  for (const auto& [name, changed] : changes.settings) put_record(Tag::settings, name, encoded(changed));
  for (const auto& [name, changed] : changes.counters) put_record(Tag::counter, name, encoded(changed));
}

void StateImage::update(const Binding& place) { put_record(Tag::binding, "", encoded(place)); }

// A record whose length changes moves to the end, and leaves an unused one behind until the next start. That
// is rare: a counter's never does.
void StateImage::put_record(std::uint8_t tag, std::string_view name, std::string_view body) {
  const std::string record =
      encoded(std::tuple{tag, name, static_cast<std::uint32_t>(body.size())}).append(body);
  Place& place = records_[std::string(1, static_cast<char>(tag)).append(name)];
  if (place.length == record.size()) return replace(place.offset, record);
  if (place.length > 0) replace(place.offset, encoded(std::uint8_t{Tag::unused}));

  place = {bytes_.size(), record.size()};
  bytes_ += record;
  note_change(place.offset, place.length);
  set_checksum(crc(record, checksum_));
}

// A CRC is linear. So the whole's changes by the difference between the old and the new part's, moved past
// the bytes that follow.
void StateImage::replace(std::size_t offset, std::string_view bytes) {
  const std::string_view old = std::string_view{bytes_}.substr(offset, bytes.size());
  if (old == bytes) return;
  const auto following = static_cast<z_off_t>(bytes_.size() - offset - bytes.size());
  set_checksum(checksum_ ^ static_cast<std::uint32_t>(crc32_combine(crc(old) ^ crc(bytes), 0, following)));
  bytes_.replace(offset, bytes.size(), bytes);
  note_change(offset, bytes.size());
}

void StateImage::set_checksum(std::uint32_t checksum) {
  checksum_ = checksum;
  bytes_.replace(magic.size(), sizeof checksum, encoded(checksum));
  note_change(magic.size(), sizeof checksum);
}

void StateImage::note_change(std::size_t offset, std::size_t length) {
  for (std::size_t block = offset / block_bytes; block * block_bytes < offset + length; ++block)
    changed_blocks_.insert(block);
}

std::set<std::size_t> StateImage::take_changed_blocks() { return std::exchange(changed_blocks_, {}); }

std::variant<StateCopy, Damaged, TooNew> decode_state(std::string_view bytes) try {
  if (bytes.empty()) return Damaged{"empty"};
  ByteReader in{bytes};
  if (in.take(magic.size()) != magic) return Damaged{"not a state file"};
  const auto sum = in.get<std::uint32_t>();
  const auto version = in.get<std::uint32_t>();
  if (!in.ok() || sum != crc(bytes.substr(checksummed_from)))
    return Damaged{"damaged: its checksum is wrong"};
  if (version > state_version)
    return TooNew{
        fmt::format("has format version {}, and this idmintd reads up to {}", version, state_version)};

  FieldReader::expect(version > 0);
  const std::string_view records = bytes.substr(records_from);
  auto decoded = version == 1 ? read_format_1(records) : read_format_2(records);
  if (const auto* copy = std::get_if<StateCopy>(&decoded)) check_ranges(copy->snapshot);
  return decoded;
} catch (const BadInput&) {
  return Damaged{"damaged: its records are malformed"};
}

}  // namespace idmint::disk
