#include "client-lib/cli/decode/decoder.hpp"

#include <array>

#include "protocol/base/text.hpp"

namespace idmint::cli {
namespace {

constexpr std::array<std::string_view, 16> uuid_labels{
    "uuid",  "uuid1", "uuid2",  "uuid3",  "uuid4",  "uuid5",  "uuid6",  "uuid7",
    "uuid8", "uuid9", "uuid10", "uuid11", "uuid12", "uuid13", "uuid14", "uuid15"};

std::uint64_t bytes_of(const UuidBytes& uuid, std::size_t from, std::size_t count) {
  std::uint64_t number = 0;
  for (std::size_t i = from; i < from + count; ++i) number = number << 8U | uuid.at(i);
  return number;
}

// Versions 1 and 6 count tenths of a microsecond from the first day of the Gregorian calendar.
UnixMs from_gregorian(std::uint64_t count) {
  return std::chrono::sys_days{1582y / 10 / 15} + Millis{count / 10'000};
}

void add_uuid(const UuidBytes& uuid, Spelling spelling, Decoded& decoded) {
  const unsigned version = uuid_version(uuid);
  decoded.is_uuid = true;
  decoded.label = uuid_labels.at(version);
  decoded.time = time_in(uuid);
  if (spelling == Spelling::ulid) {
    // Its time stands where a UUIDv7's does, and the rest is random, even if it looks like a version.
    decoded.label = "ulid";
    decoded.time = uuid7_time(uuid);
  } else if (version == 7) {
    decoded.fields.emplace_back("counter", uuid7_counter(uuid));
  } else if (decoded.time) {
    decoded.fields.emplace_back("clock_sequence", bytes_of(uuid, 8, 2) & 0x3FFFU);
  }
  if (spelling == Spelling::type_id) decoded.label = "typeid";
  if (decoded.time <= end_of_time) return;
  if (spelling == Spelling::plain) throw BadInput("{} is dated past the year 9999; check it", decoded.id);
  decoded.time.reset();
  decoded.notes.emplace_back("its time would be past the year 9999");
}

// Where a UUID has its version, a ULID has random bits. ULIDs were invented in 2016.
bool may_be_ulid(const PastedId& id) {
  const auto* uuid = std::get_if<UuidBytes>(&id.value);
  if (uuid == nullptr || id.spelling != Spelling::plain || uuid_version(*uuid) == 4 ||
      uuid_version(*uuid) == 7)
    return false;
  return uuid7_time(*uuid) >= std::chrono::sys_days{2016y / 1 / 1} && uuid7_time(*uuid) <= wall_clock();
}

// In a 63-bit layout the sign is the time's, so a clock that was before the epoch makes a negative ID.
UnixMs time_of_negative(const Layout& layout, std::uint64_t number) {
  const UnixMs time = layout.epoch() - (layout.time_of(~number) - layout.epoch()) - layout.tick();
  if (time < std::chrono::sys_days{1y / 1 / 1})
    throw BadInput("{} is before the year 1 in this layout; check it", static_cast<std::int64_t>(number));
  return time;
}

}  // namespace

std::optional<UnixMs> time_in(const UuidBytes& uuid) {
  const std::uint64_t beside_version = bytes_of(uuid, 6, 2) & 0x0FFFU;
  switch (uuid_version(uuid)) {
    case 1: return from_gregorian(beside_version << 48U | bytes_of(uuid, 4, 2) << 32U | bytes_of(uuid, 0, 4));
    case 6: return from_gregorian(bytes_of(uuid, 0, 6) << 12U | beside_version);
    case 7: return uuid7_time(uuid);
    default: return std::nullopt;
  }
}

Decoded Decoder::decode(const PastedId& id) const {
  Decoded decoded{id.text()};
  if (id.spelling != Spelling::plain && id.spelling != Spelling::floating)
    decoded.plain_id = PastedId{id.value}.text();
  if (const auto* uuid = std::get_if<UuidBytes>(&id.value))
    add_uuid(*uuid, id.spelling, decoded);
  else
    add_number(std::get<std::uint64_t>(id.value), id.spelling, decoded);
  if (is_default_ && may_be_ulid(id)) decoded.notes.emplace_back("it may be a ULID: try --layout ulid");
  decoded.in_future = decoded.time > wall_clock() + max_clock_skew;
  if (looks_rounded(id))
    decoded.notes.emplace_back("it looks rounded, as by a spreadsheet: its low fields may be lost");
  return decoded;
}

void Decoder::add_number(std::uint64_t number, Spelling spelling, Decoded& decoded) const {
  if (format_.uuid7)
    throw BadInput("{} is not a {}; name its layout instead", decoded.id, format_.ulid ? "ULID" : "UUID");
  const Layout& layout = format_.layout;
  decoded.label = format_.label;
  if (spelling == Spelling::negative && layout.bits() == 63 && layout.sorts_by_time()) {
    decoded.time = time_of_negative(layout, number);
    decoded.notes.emplace_back(
        "it is negative: its maker's clock was before the epoch, or the layout has 64 bits");
  } else {
    decoded.time = layout.time_of(number);
  }

  decoded.fields.reserve(layout.fields().size());
  for (const Field& field : layout.fields())
    if (&field != &layout.time()) decoded.fields.emplace_back(field.name, field.of(number));
  if (layout.max_node() > 0) decoded.node = layout.node_of(number);
  if (const auto node = hosts_.find(decoded.node.value_or(0)); node != hosts_.end()) {
    for (const Tenure& tenure : node->second)
      if (tenure.from <= decoded.time && decoded.time < tenure.until) decoded.host = tenure.host;
  }
  if (is_default_) add_layout_hint(number, spelling, decoded);
}

void Decoder::add_layout_hint(std::uint64_t number, Spelling spelling, Decoded& decoded) const {
  // A day's count is seldom above four million, while a snowflake has its time in the bits above that.
  const std::uint64_t count = daily_.sequence().of(number);
  const auto tick = static_cast<Tick>(number >> daily_.time().shift);
  if (spelling == Spelling::base32)
    decoded.notes.emplace_back("for a TSID, add --layout tsid");
  else if (tick == 0)
    decoded.notes.emplace_back("it may be a sequence's, which holds no time");
  else if (count > 0 && count >> 22U == 0 && daily_.start_of(tick) < wall_clock() + 24h)
    decoded.notes.emplace_back("it may be a daily ID: try --layout daily");
}

}  // namespace idmint::cli
