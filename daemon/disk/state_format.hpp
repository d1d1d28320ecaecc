#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>

#include "daemon/core/state/snapshot.hpp"
#include "daemon/disk/binding.hpp"

// The bytes of one copy of the state. tests/unit/golden/state-*.hex are annotated examples, which every later
// release must be able to open. The daemon reads versions 1 and 2, and writes 2. It uses no embedded
// database, since one may silently discard the damaged end of its log, which would move a limit back.
//
// Integers are little-endian. The other types are:
//
//   time     an i64 of Unix milliseconds
//   day      an i32 of days since 1970
//   text     a u16 length, and that many bytes
//   list     a u32 count, and that many items
//   X?       a u8 that says whether X is present, and then X either way
//   counts   a u64 for the busiest day, that day, and a u64 for all other days
//
// Version 2 is a header, and then records in any order, to the end of the file:
//
//   header   "IDMINTST" | u32 CRC-32 of all that follows | u32 version
//   record   u8 tag | text name | u32 length | body
//
// The name is empty, unless the table gives one in brackets. core/state/snapshot.hpp says what the fields
// mean.
//
//   tag  body
//   0    [any] unused. A record whose length changed has moved to the end. A start or a reload clears these.
//   1    u64 generation, time watermark, time highest clock reading, u8 has been started, u8 a jump was
//        refused
//   2    time up to which IDs may be unrecorded, u8 restored, text why it is a copy
//   3    list of u64 nodes used, u64? fixed node, time rewound from, list of u64 retired nodes
//   4    the pool: (text store, text table, text address, u64 from, u64 to, text instance, u64 instance ID,
//        i64 claim length in ms, (u64 node, time from, time until)? claim, u64 the claim's instance ID, u64
//        its record ID)?. A claim whose two times are equal has been given up. Unless they are 0, the store
//        has confirmed that the number is free from then.
//   5    the binding: text machine ID, text DMI UUID, and for the folder and each copy: u64 inode, u64 birth
//        time in ns. Empty or 0 is unknown.
//   6    possible duplicates: list of (text cause, time from, time until)
//   7    [a generator] u8 type (0 snowflake, 1 sequence, 2 daily, 5 serial), text layout, time epoch less
//        the UTC offset, u32 tick in ms, i16 UTC offset in minutes, u64 increment, u64 offset, text store,
//        text key_format, u64? floor, time of the loss that the floor covers
//   8    [a counter] day, u64 limit, u8 lost by its store (legacy), counts highest limits, counts floor, day
//        up to which the floor holds
//   9    [a generator] as tag 8, for all its counter keys that have no record: the highest limits of those
//        that were deleted, and the floor for new ones
//   10   u8 made by `idmintd --dev`. Only such a state has it.
//   11   [a serial] text format, list of (text earlier format, u64 its highest number), and three legacy
//        fields: text place, u64 highest value seen, u8 lost. A serial's number is its period's first day
//        times 2^40, plus its count.
//   12   pauses: list of (text generator, or empty for all, time since). Only a state with a pause has it.
//   128  list of text: the UUID generators that were used
//   129  (list of text)?: the local counters that were in use before they needed a scope. A start that finds
//        no such record makes it.
//   130  list of (text generator, u64 its highest ID): those that have left the config, or are refused with
//        `generator_renamed`
//   131  backfills: list of (u64 node, u64 lowest ID, u64 highest ID, u64 rows, u64 their digest)
//   132  fleets: list of (text store, and then its FleetMemory):
//          text place                   the store's address and tables
//          text fleet ID, u64 version, list of (u64 number, text host ID)
//                                       the fleet's record as last seen, with its latest joins
//          text instance, text host ID  who this host is; another instance takes a new ID
//          u64 receipt, u8 witness
//          list of text, u64            its sequences and serials, each with its key_format and format; and
//                                       its receipt when it last dropped or changed one
//          text code, time              the last roll call that it signed, and when that began
//          text cause, u8 needs a roll call, text why it needs an admin, list of text host IDs, text fleet ID
//                                       a loss that it has not signed for, or an empty cause
//   133  list of text: the generators that issue nothing until their fleet's record allows it
//   134  list of (text store, list of text generators, time found): segments that may repeat IDs, which the
//        fleet has yet to be told to drop
//
// Only release 0.1.0 set the legacy fields. A start clears their `lost` flags, and passes the loss on to the
// fleet.
//
// A later release can add a tag without a new version, and never changes a body. The daemon keeps and ignores
// an unknown record whose tag is 128 or higher. If it finds a lower one, or a newer version, it refuses to
// start and overwrites nothing.
//
// Version 1 has these parts, in this order:
//
//   header    "IDMINTST" | u32 CRC-32 of all that follows | u32 version | u64 generation
//   host      time watermark | time highest clock reading | time of --not-before, or 0
//             | list of u64 nodes used
//   rewind    time rewound from, or 0 | list of u64 retired nodes | u64 floor of daily counters
//   claim     u8 present; if so: u64 node | time from | time until | text store | text instance
//   settings  list of: text generator | u8 type | text layout | time epoch less the UTC offset
//             | u32 tick in ms | i16 UTC offset in minutes | u32 increment | u32 offset | text store
//             | u64? floor
//   counters  list of: text name | day | u64 limit | u8 lost by its store | u64 highest limit of any day
namespace idmint::disk {

inline constexpr std::uint32_t state_version = 2;
inline constexpr std::size_t max_state_bytes = 1U << 30U;

struct StateCopy {
  std::uint64_t generation = 0;
  core::Snapshot snapshot;
  Binding binding;  // all unknown until the first start

  // Records of a later release that this one may ignore, by tag and name. They are kept for that release.
  std::map<std::pair<std::uint8_t, std::string>, std::string> unknown;
};

struct Damaged {
  std::string how;

  bool operator==(const Damaged&) const = default;
};

// Valid, but written by a later release.
struct TooNew {
  std::string how;
};

std::string encode_state(const StateCopy& copy);

bool has_right_checksum(std::string_view bytes);

// Reads every format up to state_version.
std::variant<StateCopy, Damaged, TooNew> decode_state(std::string_view bytes);

// Reads what follows the header in format 1, and gives it the present meaning. Throws BadInput.
StateCopy read_format_1(std::string_view body);

}  // namespace idmint::disk
