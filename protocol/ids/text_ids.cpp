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

UuidHalves halves_of(const UuidBytes& uuid) {
  std::array<std::uint64_t, 2> stored{};
  std::memcpy(stored.data(), uuid.data(), uuid.size());
  return {be64toh(stored[0]), be64toh(stored[1])};
}

std::string encode(UuidHalves value, std::size_t length, std::string_view digits) {
  std::string text(length, '\0');
  for (std::size_t at = length; at-- > 0;) {
    text[at] = digits[value.low % digits.size()];
    value = {value.high >> bits_per_digit, value.low >> bits_per_digit | value.high << (64 - bits_per_digit)};
  }
  return text;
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

std::string format_base32(std::uint64_t number) {
  return encode({0, number}, base32_text_bytes, upper_digits);
}
std::string format_ulid(const UuidBytes& uuid) {
  return encode(halves_of(uuid), ulid_text_bytes, upper_digits);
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

std::string format_typeid(std::string_view prefix, const UuidBytes& uuid) {
  return std::string{prefix} + (prefix.empty() ? "" : "_") +
         encode(halves_of(uuid), ulid_text_bytes, lower_digits);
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
