#pragma once

#include <zlib.h>

#include <utility>

#include "daemon/disk/fields.hpp"
#include "daemon/disk/state_format.hpp"

// What the reader and the writer of the state's present format have in common.
namespace idmint::disk {

inline constexpr std::string_view magic = "IDMINTST";
inline constexpr std::size_t checksummed_from = magic.size() + sizeof(std::uint32_t);
inline constexpr std::size_t records_from = checksummed_from + sizeof state_version;

// These numbers are on disk; state_format.hpp has each record's fields. Those never change: a new field gets
// a new tag.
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
  other_keys = 9,
  development = 10,
  serial = 11,
  paused = 12,
  first_optional = 128,
  uuid_generators = 128,
  unscoped_counters = 129,
  absent_generators = 130,
  backfills = 131,
  fleets = 132,
  awaiting_fleet = 133,
  pending_voids = 134,
};

inline std::uint32_t crc(std::string_view bytes, std::uint32_t so_far = 0) {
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

// These are left out while they have their default value. So a reader that knows no pauses, say, refuses a
// state only while it has one.
void for_each_occasional_record(auto& host, auto visit) {
  visit(Tag::development, host.development);
  visit(Tag::paused, host.paused);
  visit(Tag::unscoped_counters, host.unscoped_counters);
  visit(Tag::absent_generators, host.absent_generators);
  visit(Tag::backfills, host.backfills);
  visit(Tag::fleets, host.fleets);
  visit(Tag::awaiting_fleet, host.awaiting_fleet);
  visit(Tag::pending_voids, host.pending_voids);
}

template <typename Value>
bool is_default(const Value& value) {
  return value == Value{};
}

struct Record {
  std::uint8_t tag = Tag::unused;
  std::string_view name;
  std::string_view body;
};

// Throws BadInput if the bytes end too soon.
inline Record next_record(FieldReader& in) {
  const Record record{in.get<std::uint8_t>(), in.take(in.get<std::uint16_t>()),
                      in.take(in.get<std::uint32_t>())};
  FieldReader::expect(in.ok());
  return record;
}

}  // namespace idmint::disk
