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

// Both are in upper case. The first is also how TSID writes a number.
std::string format_base32(std::uint64_t number);
std::string format_ulid(const UuidBytes& uuid);

// These take either case, and O for 0 and I or L for 1, as Crockford does.
std::optional<std::uint64_t> to_base32(std::string_view text);
std::optional<UuidBytes> to_ulid(std::string_view text);

// As in version 0.3 of the TypeID specification, which allows only lower case.
struct TypeId {
  std::string prefix;  // It may be empty.
  UuidBytes uuid{};
};

bool is_typeid_prefix(std::string_view prefix);
std::string format_typeid(std::string_view prefix, const UuidBytes& uuid);
std::optional<TypeId> to_typeid(std::string_view text);

}  // namespace idmint
