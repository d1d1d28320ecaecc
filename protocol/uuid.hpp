#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "protocol/time.hpp"

// UUIDs as RFC 9562 lays them out.
namespace idmint {

using UuidBytes = std::array<std::uint8_t, 16>;

inline constexpr std::size_t uuid_text_bytes = 36;
inline constexpr unsigned uuid7_counter_bits = 20;

// Turns 16 random bytes into a version 4 UUID.
inline void stamp_uuid4(UuidBytes& uuid) {
  uuid[6] = static_cast<std::uint8_t>((uuid[6] & 0x0FU) | 0x40U);
  uuid[8] = static_cast<std::uint8_t>((uuid[8] & 0x3FU) | 0x80U);
}

// Turns bytes whose last 54 bits are random into a version 7 UUID. `value` is unix_ms << 20 | counter.
inline void stamp_uuid7(UuidBytes& uuid, std::uint64_t value) {
  const std::uint64_t high = (value >> uuid7_counter_bits) << 16U | 0x7000U | (value >> 8U & 0xFFFU);
  for (std::size_t i = 0; i < 8; ++i) uuid[i] = static_cast<std::uint8_t>(high >> (56 - 8 * i));
  uuid[8] = static_cast<std::uint8_t>(0x80U | (value >> 2U & 0x3FU));
  uuid[9] = static_cast<std::uint8_t>(value << 6U | (uuid[9] & 0x3FU));
}

// 0 unless the variant is RFC 9562's.
unsigned uuid_version(const UuidBytes& uuid);
UnixMs uuid7_time(const UuidBytes& uuid);
std::uint32_t uuid7_counter(const UuidBytes& uuid);

// Writes uuid_text_bytes characters: lower case, with hyphens.
void write_uuid(const UuidBytes& uuid, char* out);
std::string format_uuid(const UuidBytes& uuid);

// Takes either case, with or without hyphens, braces or "urn:uuid:".
std::optional<UuidBytes> to_uuid(std::string_view text);

}  // namespace idmint
