#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "protocol/ids/uuid.hpp"

// Numbers and UUIDs in Crockford's base 32. Each text has a fixed length, so it sorts as its value does.
namespace idmint {

inline constexpr std::size_t base32_text_bytes = 13;
inline constexpr std::size_t ulid_text_bytes = 26;

enum class LetterCase : std::uint8_t { upper, lower };

// Base 32 is in upper case, which is also how TSID writes a number. A TypeID ends in a ULID in lower case.
// The first two give the end of what they wrote.
char* write_base32(std::uint64_t number, char* out);
char* write_ulid(UuidHalves uuid, LetterCase letters, char* out);
std::string format_base32(std::uint64_t number);
std::string format_ulid(const UuidBytes& uuid, LetterCase letters = LetterCase::upper);

// These take either case, and O for 0 and I or L for 1, as Crockford does.
std::optional<std::uint64_t> to_base32(std::string_view text);
std::optional<UuidBytes> to_ulid(std::string_view text);

// As in version 0.3 of the TypeID specification, which allows only lower case.
struct TypeId {
  std::string prefix;  // It may be empty.
  UuidBytes uuid{};
};

bool is_typeid_prefix(std::string_view prefix);
std::string typeid_start(std::string_view prefix);  // the prefix with its underscore, unless it is empty
std::string format_typeid(std::string_view prefix, const UuidBytes& uuid);
std::optional<TypeId> to_typeid(std::string_view text);

}  // namespace idmint
