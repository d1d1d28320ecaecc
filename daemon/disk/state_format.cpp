#include "daemon/disk/state_format.hpp"

#include <boost/crc.hpp>

#include "protocol/base/bytes.hpp"

namespace idmint::disk {
namespace {

using std::int64_t, std::uint16_t, std::uint32_t, std::uint64_t, std::uint8_t;

constexpr std::string_view magic = "IDMINTST";
constexpr std::size_t checksummed_from = magic.size() + sizeof(uint32_t);

uint32_t checksum(std::string_view bytes) {
  boost::crc_32_type crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return static_cast<uint32_t>(crc.checksum());
}

void put_text(std::string& out, std::string_view text) {
  put<uint16_t>(out, static_cast<uint16_t>(text.size()));
  out += text;
}

void put_time(std::string& out, UnixMs time) { put<int64_t>(out, time.time_since_epoch().count()); }

void put_nodes(std::string& out, const std::set<uint64_t>& nodes) {
  put<uint32_t>(out, static_cast<uint32_t>(nodes.size()));
  for (const uint64_t node : nodes) put<uint64_t>(out, node);
}

void put_host(std::string& out, const core::HostRecord& host) {
  put_time(out, host.watermark);
  put_time(out, host.clock);
  put_time(out, host.lost_until);
  put_nodes(out, host.nodes_used);
  put_time(out, host.rewind.from);
  put_nodes(out, host.rewind.retired_nodes);
  put<uint64_t>(out, host.rewind.daily_floor);
  put<bool>(out, host.claim.has_value());
  if (!host.claim) return;
  put<uint64_t>(out, host.claim->claim.node);
  put_time(out, host.claim->claim.from);
  put_time(out, host.claim->claim.until);
  put_text(out, host.claim->store);
  put_text(out, host.claim->instance);
}

void put_settings(std::string& out, const core::IdSettings& settings) {
  put<uint8_t>(out, static_cast<uint8_t>(settings.type));
  put_text(out, settings.layout.spec());
  put_time(out, settings.layout.epoch());
  put<uint32_t>(out, static_cast<uint32_t>(settings.layout.tick().count()));
  put<std::int16_t>(out, static_cast<std::int16_t>(settings.utc_offset.count()));
  put<uint32_t>(out, static_cast<uint32_t>(settings.progression.increment));
  put<uint32_t>(out, static_cast<uint32_t>(settings.progression.offset));
  put_text(out, settings.store);
  put<bool>(out, settings.floor.has_value());
  put<uint64_t>(out, settings.floor.value_or(0));
}

void put_counter(std::string& out, const core::CounterRecord& counter) {
  put<std::int32_t>(out, static_cast<std::int32_t>(counter.day.time_since_epoch().count()));
  put<uint64_t>(out, counter.limit);
  put<bool>(out, counter.lost);
  put<uint64_t>(out, counter.peak);
}

template <typename Records, typename Put>
void put_records(std::string& out, const Records& records, Put put_record) {
  put<uint32_t>(out, static_cast<uint32_t>(records.size()));
  for (const auto& [name, record] : records) {
    put_text(out, name);
    put_record(out, record);
  }
}

// A checksum shows that the bytes are as written, not that they make sense.
void expect(bool sensible) {
  if (!sensible) throw BadInput("a value is out of range");
}

std::string get_text(ByteReader& in) { return std::string{in.take(in.get<uint16_t>())}; }

UnixMs get_time(ByteReader& in) {
  const UnixMs time{Millis{in.get<int64_t>()}};
  expect(time >= UnixMs{-24h} && time <= end_of_time + std::chrono::days{365});
  return time;
}

std::set<uint64_t> get_nodes(ByteReader& in) {
  std::set<uint64_t> nodes;
  for (auto count = in.get<uint32_t>(); count > 0 && in.ok(); --count) nodes.insert(in.get<uint64_t>());
  return nodes;
}

core::HostRecord get_host(ByteReader& in) {
  core::HostRecord host{get_time(in), get_time(in), get_time(in), get_nodes(in)};
  host.rewind = {get_time(in), get_nodes(in), in.get<uint64_t>()};
  if (in.get<bool>())
    host.claim = {{in.get<uint64_t>(), get_time(in), get_time(in)}, get_text(in), get_text(in)};
  return host;
}

core::IdSettings get_settings(ByteReader& in) {
  core::IdSettings settings{static_cast<config::Type>(in.get<uint8_t>()),
                            Layout{get_text(in), get_time(in), Millis{in.get<uint32_t>()}},
                            std::chrono::minutes{in.get<std::int16_t>()},
                            {in.get<uint32_t>(), in.get<uint32_t>()},
                            get_text(in)};
  const bool has_floor = in.get<bool>();
  const auto floor = in.get<uint64_t>();
  if (has_floor) settings.floor = floor;
  expect(settings.type <= config::Type::daily && settings.progression.increment > 0 && floor <= max_id);
  return settings;
}

core::CounterRecord get_counter(ByteReader& in) {
  const core::CounterRecord counter{core::Day{std::chrono::days{in.get<std::int32_t>()}}, in.get<uint64_t>(),
                                    in.get<bool>(), in.get<uint64_t>()};
  expect(counter.limit <= max_id + 1);
  return counter;
}

template <typename Records, typename Get>
void get_records(ByteReader& in, Records& records, Get get_record) {
  for (auto count = in.get<uint32_t>(); count > 0 && in.ok(); --count) {
    std::string name = get_text(in);
    records.emplace_hint(records.end(), std::move(name), get_record(in));
  }
}

}  // namespace

std::string encode_state(const StateCopy& copy) {
  std::string bytes{magic};
  put<uint32_t>(bytes, 0);
  put<uint32_t>(bytes, state_version);
  put<uint64_t>(bytes, copy.generation);
  put_host(bytes, copy.snapshot.host);
  put_records(bytes, copy.snapshot.settings, put_settings);
  put_records(bytes, copy.snapshot.counters, put_counter);

  std::string sum;
  put<uint32_t>(sum, checksum(std::string_view{bytes}.substr(checksummed_from)));
  bytes.replace(magic.size(), sum.size(), sum);
  return bytes;
}

std::variant<StateCopy, Damaged, TooNew> decode_state(std::string_view bytes) {
  if (bytes.empty()) return Damaged{"empty"};
  ByteReader in{bytes};
  if (in.take(magic.size()) != magic) return Damaged{"not a state file"};
  const auto sum = in.get<uint32_t>();
  const auto version = in.get<uint32_t>();
  if (!in.ok() || sum != checksum(bytes.substr(checksummed_from)))
    return Damaged{"damaged: its checksum is wrong"};
  if (version > state_version) return TooNew{version};

  try {
    StateCopy copy{in.get<uint64_t>(), {get_host(in)}};
    get_records(in, copy.snapshot.settings, get_settings);
    get_records(in, copy.snapshot.counters, get_counter);
    expect(version > 0 && in.ok() && in.at_end());
    return copy;
  } catch (const BadInput&) {
    return Damaged{"damaged: its records are malformed"};
  }
}

}  // namespace idmint::disk
