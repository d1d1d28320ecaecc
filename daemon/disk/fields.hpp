#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>

#include "daemon/core/state/snapshot.hpp"
#include "daemon/disk/binding.hpp"
#include "protocol/base/bytes.hpp"

// How the values in the state become bytes. A struct's fields are listed once, for both ways, so what is read
// can't drift from what is written. state_format.hpp describes the result.
namespace idmint::disk {

template <typename Value, typename Struct>
concept Is = std::same_as<std::remove_const_t<Value>, Struct>;

auto fields_of(Is<core::Claim> auto& claim) { return std::tie(claim.node, claim.from, claim.until); }
auto fields_of(Is<core::TimeSpan> auto& span) { return std::tie(span.from, span.until); }
auto fields_of(Is<core::DayCounts> auto& counts) {
  return std::tie(counts.highest, counts.busiest_day, counts.others);
}
auto fields_of(Is<BackfillRun> auto& run) {
  return std::tie(run.node, run.lowest_id, run.highest_id, run.rows, run.digest);
}
auto fields_of(Is<FileId> auto& file) { return std::tie(file.inode, file.born_ns); }

auto fields_of(Is<Binding> auto& place) {
  return std::tie(place.machine.system, place.machine.hardware, place.folder, place.copies[0],
                  place.copies[1]);
}

auto fields_of(Is<core::PoolRecord> auto& pool) {
  return std::tie(pool.store, pool.table, pool.address, pool.from, pool.to, pool.instance, pool.instance_id,
                  pool.window, pool.claim, pool.claim_instance_id, pool.record_id);
}

auto fields_of(Is<core::Loss> auto& loss) {
  return std::tie(loss.cause, loss.needs_call, loss.doubt, loss.hosts, loss.fleet_id);
}

auto fields_of(Is<core::PendingVoid> auto& pending) { return std::tie(pending.generators, pending.found_at); }

auto fields_of(Is<core::FleetMemory> auto& fleet) {
  return std::tie(fleet.place, fleet.fleet_id, fleet.version, fleet.joins, fleet.instance, fleet.host_id,
                  fleet.receipt, fleet.is_witness, fleet.strict_generators, fleet.complete_from,
                  fleet.signed_call, fleet.signed_since, fleet.loss);
}

auto fields_of(Is<core::IdSettings> auto& settings) {
  return std::tie(settings.type, settings.layout, settings.utc_offset, settings.progression.increment,
                  settings.progression.offset, settings.store, settings.key_format, settings.floor,
                  settings.floor_covers);
}

auto fields_of(Is<core::CounterRecord> auto& counter) {
  return std::tie(counter.day, counter.limit, counter.lost, counter.peak, counter.floor, counter.floor_day);
}

auto fields_of(Is<core::SerialRecord> auto& serial) {
  return std::tie(serial.format, serial.earlier_formats, serial.legacy.place, serial.legacy.seen,
                  serial.legacy.lost);
}

class FieldWriter {
 public:
  std::string bytes;

  void write(std::integral auto number) { put<decltype(number)>(bytes, number); }
  void write(config::Type type) { write(static_cast<std::uint8_t>(type)); }
  void write(Millis duration) { put<std::int64_t>(bytes, duration.count()); }
  void write(std::chrono::minutes offset) { write(static_cast<std::int16_t>(offset.count())); }
  void write(UnixMs time) { write(time.time_since_epoch()); }
  void write(core::Day day) { write(static_cast<std::int32_t>(day.time_since_epoch().count())); }
  void write(const Layout& layout) {
    write(std::tuple{layout.spec(), layout.epoch(), static_cast<std::uint32_t>(layout.tick().count())});
  }

  void write(std::string_view text) {
    text = text.substr(0, UINT16_MAX);
    write(static_cast<std::uint16_t>(text.size()));
    bytes += text;
  }

  // An absent value takes as much room as a present one, so that its record can be replaced in place.
  template <typename Value>
  void write(const std::optional<Value>& value) {
    write(std::tuple{value.has_value(), value.value_or(Value{})});
  }

  template <typename Value>
  void write(const std::set<Value>& values) {
    write(static_cast<std::uint32_t>(values.size()));
    for (const Value& value : values) write(value);
  }

  template <typename Key, typename Value>
  void write(const std::map<Key, Value>& values) {
    write(static_cast<std::uint32_t>(values.size()));
    for (const auto& [key, value] : values) write(std::tie(key, value));
  }

  template <typename... Values>
  void write(const std::tuple<Values...>& values) {
    std::apply([this](const auto&... value) { (this->write(value), ...); }, values);
  }

  void write(const auto& record)
    requires requires { fields_of(record); }
  {
    write(fields_of(record));
  }
};

// A checksum shows that the bytes are as written, not that they make sense. So this throws BadInput for a
// value that doesn't.
class FieldReader : public ByteReader {
 public:
  using ByteReader::ByteReader;

  static void expect(bool sensible) {
    if (!sensible) throw BadInput("a value is out of range");
  }

  template <typename Value>
  Value next() {
    Value value{};
    read(value);
    return value;
  }

  template <std::integral Number>
  void read(Number& number) {
    number = get<Number>();
  }
  void read(std::string& text) { text = take(get<std::uint16_t>()); }
  void read(std::chrono::minutes& offset) { offset = std::chrono::minutes{get<std::int16_t>()}; }
  void read(Millis& duration) { duration = next<UnixMs>().time_since_epoch(); }
  void read(core::Day& day) { day = core::Day{std::chrono::days{get<std::int32_t>()}}; }
  void read(Layout& layout) {
    layout = Layout{next<std::string>(), next<UnixMs>(), Millis{get<std::uint32_t>()}};
  }

  void read(config::Type& type) {
    type = static_cast<config::Type>(get<std::uint8_t>());
    expect(type <= config::Type::daily || type == config::Type::serial);
  }

  void read(UnixMs& time) {
    time = UnixMs{Millis{get<std::int64_t>()}};
    expect(time >= UnixMs{-24h} && time <= end_of_time + std::chrono::days{365});
  }

  template <typename Value>
  void read(std::optional<Value>& value) {
    const bool present = get<bool>();
    value = next<Value>();
    if (!present) value.reset();
  }

  template <typename Value>
  void read(std::set<Value>& values) {
    for (auto count = get<std::uint32_t>(); count > 0 && ok(); --count) values.insert(next<Value>());
  }

  template <typename Key, typename Value>
  void read(std::map<Key, Value>& values) {
    for (auto count = get<std::uint32_t>(); count > 0 && ok(); --count) read(values[next<Key>()]);
  }

  template <typename... Values>
  void read(std::tuple<Values&...> values) {
    std::apply([this](auto&... value) { (this->read(value), ...); }, values);
  }

  void read(auto& record)
    requires requires { fields_of(record); }
  {
    read(fields_of(record));
  }
};

}  // namespace idmint::disk
