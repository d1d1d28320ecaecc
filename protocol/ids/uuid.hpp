#pragma once

#include <endian.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "protocol/base/time.hpp"

// UUIDs as RFC 9562 lays them out.
namespace idmint {

using UuidBytes = std::array<std::uint8_t, 16>;

inline constexpr std::size_t uuid_text_bytes = 36;
inline constexpr unsigned uuid7_counter_bits = 20;

// A UUID as two numbers, in which its fields can be set without touching single bytes.
struct UuidHalves {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  static UuidHalves of(const UuidBytes& uuid) {
    std::array<std::uint64_t, 2> stored{};
    std::memcpy(stored.data(), uuid.data(), uuid.size());
    return {be64toh(stored[0]), be64toh(stored[1])};
  }

  void write_bytes(std::uint8_t* out) const {
    const std::array<std::uint64_t, 2> stored{htobe64(high), htobe64(low)};
    std::memcpy(out, stored.data(), 8);
    std::memcpy(out + 8, &stored[1], 8);
  }

  [[nodiscard]] UuidBytes bytes() const {
    UuidBytes uuid{};
    write_bytes(uuid.data());
    return uuid;
  }
};

inline constexpr std::uint64_t uuid_variant = std::uint64_t{1} << 63U;

inline UuidHalves make_uuid4(UuidHalves random) {
  return {(random.high & ~std::uint64_t{0xF000}) | 0x4000U, uuid_variant | random.low >> 2U};
}

// `value` is unix_ms << 20 | counter. The top 54 bits of `random` fill the rest.
inline UuidHalves make_uuid7(std::uint64_t value, std::uint64_t random) {
  return {(value >> uuid7_counter_bits) << 16U | 0x7000U | (value >> 8U & 0xFFFU),
          uuid_variant | (value & 0xFFU) << 54U | random >> 10U};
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
