#include "protocol/ids/uuid.hpp"

#include <charconv>

namespace idmint {
namespace {

bool follows_hyphen(std::size_t index) { return index == 4 || index == 6 || index == 8 || index == 10; }

}  // namespace

unsigned uuid_version(const UuidBytes& uuid) { return uuid[8] / 64U == 2 ? uuid[6] / 16U : 0; }

UnixMs uuid7_time(const UuidBytes& uuid) {
  std::int64_t unix_ms = 0;
  for (std::size_t i = 0; i < 6; ++i) unix_ms = unix_ms * 256 + uuid[i];
  return UnixMs{Millis{unix_ms}};
}

std::uint32_t uuid7_counter(const UuidBytes& uuid) {
  return (uuid[6] & 0x0FU) << 16U | std::uint32_t{uuid[7]} << 8U | (uuid[8] & 0x3FU) << 2U | uuid[9] / 64U;
}

void write_uuid(const UuidBytes& uuid, char* out) {
  constexpr std::string_view hex = "0123456789abcdef";
  for (std::size_t i = 0; i < uuid.size(); ++i) {
    if (follows_hyphen(i)) *out++ = '-';
    *out++ = hex[uuid[i] / 16U];
    *out++ = hex[uuid[i] % 16U];
  }
}

std::string format_uuid(const UuidBytes& uuid) {
  std::string text(uuid_text_bytes, '\0');
  write_uuid(uuid, text.data());
  return text;
}

std::optional<UuidBytes> to_uuid(std::string_view text) {
  if (text.starts_with('{') && text.ends_with('}')) text = text.substr(1, text.size() - 2);
  if (text.starts_with("urn:uuid:") || text.starts_with("URN:UUID:")) text.remove_prefix(9);
  const bool hyphens = text.size() == uuid_text_bytes;
  if (!hyphens && text.size() != 32) return std::nullopt;

  UuidBytes uuid{};
  const char* next = text.data();
  for (std::size_t i = 0; i < uuid.size(); ++i, next += 2) {
    if (hyphens && follows_hyphen(i) && *next++ != '-') return std::nullopt;
    if (std::from_chars(next, next + 2, uuid[i], 16).ptr != next + 2) return std::nullopt;
  }
  return uuid;
}

}  // namespace idmint
