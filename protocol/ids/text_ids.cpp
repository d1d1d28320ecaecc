#include "protocol/ids/text_ids.hpp"

#include <algorithm>
#include <array>

namespace idmint {
namespace {

constexpr std::string_view upper_digits = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";
constexpr std::string_view lower_digits = "0123456789abcdefghjkmnpqrstvwxyz";
constexpr unsigned bits_per_digit = 5;
constexpr std::uint8_t not_a_digit = 0xFF;

constexpr auto digit_values = [] {
  std::array<std::uint8_t, 256> values{};
  values.fill(not_a_digit);
  const auto set = [&](std::string_view letters, std::size_t value) {
    for (const char letter : letters)
      values.at(static_cast<unsigned char>(letter)) = static_cast<std::uint8_t>(value);
  };
  for (std::size_t value = 0; value < upper_digits.size(); ++value) {
    set(upper_digits.substr(value, 1), value);
    set(lower_digits.substr(value, 1), value);
  }
  set("Oo", 0);
  set("IiLl", 1);
  return values;
}();

// The lowest `Length` digits of `value`. With a fixed length, no digit waits for the one before it.
template <std::size_t Length>
char* put_digits(std::uint64_t value, std::string_view digits, char* out) {
  for (std::size_t at = 0; at < Length; ++at)
    out[at] = digits[(value >> (Length - 1 - at) * bits_per_digit) % 32];
  return out + Length;
}

// Nothing if the text has another length or another letter, or needs more than 128 bits.
std::optional<UuidHalves> decode(std::string_view text, std::size_t length) {
  if (text.size() != length) return std::nullopt;
  UuidHalves value;
  for (const char letter : text) {
    const std::uint8_t digit = digit_values[static_cast<unsigned char>(letter)];
    if (digit == not_a_digit || value.high >> (64 - bits_per_digit) != 0) return std::nullopt;
    value = {value.high << bits_per_digit | value.low >> (64 - bits_per_digit),
             value.low << bits_per_digit | digit};
  }
  return value;
}

}  // namespace

char* write_base32(std::uint64_t number, char* out) {
  return put_digits<base32_text_bytes>(number, upper_digits, out);
}

// The 14th of the 26 digits has bits of both halves.
char* write_ulid(UuidHalves uuid, LetterCase letters, char* out) {
  const std::string_view digits = letters == LetterCase::upper ? upper_digits : lower_digits;
  out = put_digits<13>(uuid.high >> 1U, digits, out);
  out = put_digits<1>(uuid.high << 4U | uuid.low >> 60U, digits, out);
  return put_digits<12>(uuid.low, digits, out);
}

std::string format_base32(std::uint64_t number) {
  std::string text(base32_text_bytes, '\0');
  write_base32(number, text.data());
  return text;
}

std::string format_ulid(const UuidBytes& uuid, LetterCase letters) {
  std::string text(ulid_text_bytes, '\0');
  write_ulid(UuidHalves::of(uuid), letters, text.data());
  return text;
}

std::optional<std::uint64_t> to_base32(std::string_view text) {
  const auto value = decode(text, base32_text_bytes);
  return value && value->high == 0 ? std::optional{value->low} : std::nullopt;
}

std::optional<UuidBytes> to_ulid(std::string_view text) {
  const auto value = decode(text, ulid_text_bytes);
  return value ? std::optional{value->bytes()} : std::nullopt;
}

bool is_typeid_prefix(std::string_view prefix) {
  constexpr std::size_t longest = 63;
  return prefix.size() <= longest && !prefix.starts_with('_') && !prefix.ends_with('_') &&
         std::ranges::all_of(prefix, [](char c) { return (c >= 'a' && c <= 'z') || c == '_'; });
}

std::string typeid_start(std::string_view prefix) {
  return std::string{prefix} + (prefix.empty() ? "" : "_");
}

std::string format_typeid(std::string_view prefix, const UuidBytes& uuid) {
  return typeid_start(prefix) + format_ulid(uuid, LetterCase::lower);
}

std::optional<TypeId> to_typeid(std::string_view text) {
  const std::size_t gap = text.rfind('_');
  const bool has_prefix = gap != std::string_view::npos;
  const std::string_view prefix = has_prefix ? text.substr(0, gap) : "";
  const std::string_view suffix = has_prefix ? text.substr(gap + 1) : text;
  const auto uuid = to_ulid(suffix);
  if (!uuid || gap == 0 || !is_typeid_prefix(prefix) ||
      suffix.find_first_not_of(lower_digits) != std::string_view::npos)
    return std::nullopt;
  return TypeId{std::string{prefix}, *uuid};
}

}  // namespace idmint
