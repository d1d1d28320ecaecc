#include "client-lib/cli/input/pasted_id.hpp"

#include <charconv>

#include "client-lib/cli/input/characters.hpp"
#include "client-lib/cli/input/errors.hpp"
#include "protocol/ids/text_ids.hpp"

namespace idmint::cli {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr std::uint64_t sign_bit = std::uint64_t{1} << 63U;

// Anything shorter in a URL is a page or a size, and a smaller negative number is no overflow.
constexpr std::size_t shortest_long_id = 13;

constexpr std::size_t shortest_decimal_ulid = 36;

bool only(std::string_view text, std::string_view allowed) {
  return !text.empty() && text.find_first_not_of(allowed) == npos;
}

bool has_exponent(std::string_view text) {
  const std::size_t exponent = text.find_first_of("eE");
  return exponent != npos && only(text.substr(0, exponent), "0123456789.,") &&
         only(text.substr(exponent + 1), "+0123456789") && text.size() - exponent <= 5;
}

std::optional<Id> from_hex(std::string_view digits) {
  if (const auto uuid = to_uuid(digits)) return *uuid;
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number, 16);
  return error == std::errc{} && end == digits.end() ? std::optional<Id>{number} : std::nullopt;
}

std::optional<PastedId> from_decimal(std::string_view text) {
  const auto digits_of = [](std::string_view digits) {
    if (const auto number = to_number(digits)) return number;
    // Fewer than five groups could as well be columns, or an IP address.
    const auto count = static_cast<std::size_t>(std::ranges::count_if(digits, is_digit));
    return count >= shortest_long_id ? to_grouped_number(digits) : std::nullopt;
  };
  // These end a long in Java and C, and a BigInt in JavaScript.
  if (text.ends_with('L') || text.ends_with('l') || text.ends_with('n')) text.remove_suffix(1);
  if (const auto number = digits_of(text)) return PastedId{*number};
  if (text.starts_with('-') && text.size() > shortest_long_id) {
    const auto number = digits_of(text.substr(1));
    if (number && *number > 0 && *number <= sign_bit) return PastedId{0 - *number, Spelling::negative};
  }
  const std::size_t point = text.rfind('.');
  if (point == npos || !only(text.substr(point + 1), "0")) return std::nullopt;
  // "52.000" is fifty-two thousand in much of the world.
  if (point <= 3 && text.size() - point == 4) return std::nullopt;
  const auto number = digits_of(text.substr(0, point));
  return number ? std::optional{PastedId{*number, Spelling::floating}} : std::nullopt;
}

// Many words are valid base 32, as "correlationid" is, but an ID that fits a BIGINT starts with a digit.
std::optional<PastedId> from_base32(std::string_view text) {
  const auto number = !text.empty() && is_digit(text.front()) ? to_base32(text) : std::nullopt;
  return number ? std::optional{PastedId{*number, Spelling::base32}} : std::nullopt;
}

std::optional<PastedId> from_bare_text(std::string_view text, bool expects_base32) {
  if (auto id = expects_base32 ? from_base32(text) : std::nullopt) return id;
  if (const auto uuid = to_uuid(text)) return PastedId{*uuid};
  // A ULID starts with 0 until the year 3084, so 26 other digits are a number that is too long.
  if (text.starts_with('0') || (leading(text, is_digit) > 0 && !only_digits(text)))
    if (const auto uuid = to_ulid(text)) return PastedId{*uuid, Spelling::ulid};
  if (auto id = from_decimal(text)) return id;
  if (auto id = text.starts_with("0x") ? std::nullopt : from_base32(text)) return id;
  for (const std::string_view mark : {"0x", "0X", "\\x", "\\\\x"})
    if (const auto id = text.starts_with(mark) ? from_hex(text.substr(mark.size())) : std::nullopt)
      return PastedId{*id};
  if (const auto id = to_typeid(text)) return PastedId{id->uuid, Spelling::type_id, id->prefix};
  return std::nullopt;
}

// 128 bits as a language prints a number, with no leading zeros. Shorter numbers would be dated before 1972,
// and 26 or 32 digits are base 32 or hex.
std::optional<UuidBytes> from_wide_number(std::string_view text) {
  if (text.starts_with("0x") && text.size() == 2 + 31 && text[2] != '0')
    return to_uuid(fmt::format("0{}", text.substr(2)));
  if (text.size() < shortest_decimal_ulid || !only_digits(text)) return std::nullopt;
  UuidBytes bytes{};
  for (const char digit : text) {
    auto carry = static_cast<unsigned>(digit - '0');
    for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte, carry >>= 8U) {
      carry += *byte * 10U;
      *byte = static_cast<std::uint8_t>(carry);
    }
    if (carry != 0) throw BadInput("{} is wider than 128 bits; check for stray digits", quote(text));
  }
  return bytes;
}

// The last ID in the path, or else the last in what follows the path.
std::optional<PastedId> from_url(std::string_view url, bool expects_base32) {
  if (url.find("://") == npos || url.find_first_of(" \t,;|") < url.find("://")) return std::nullopt;
  for (std::string_view rest : {url.substr(0, url.find_first_of("?#")), url}) {
    for (std::size_t mark = 0; (mark = rest.find_last_of("/?#&=")) != npos; rest = rest.substr(0, mark)) {
      const std::string_view part = rest.substr(mark + 1);
      if (part.size() < shortest_long_id) continue;
      if (auto id = from_bare_text(part, expects_base32)) return id;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::uint64_t> to_grouped_number(std::string_view text) {
  const std::size_t first = leading(text, is_digit);
  if (first == 0 || first > 3) return std::nullopt;
  for (const std::string_view mark : {",", "_", ".", " ", "'", "\u00A0", "\u202F", "\u2019"}) {
    std::string digits{text.substr(0, first)};
    std::string_view rest = text.substr(first);
    for (; rest.starts_with(mark) && rest.size() >= mark.size() + 3; rest.remove_prefix(mark.size() + 3))
      digits += rest.substr(mark.size(), 3);
    if (rest.empty()) return to_number(digits);
  }
  return std::nullopt;
}

std::string PastedId::text() const {
  if (const auto* number = std::get_if<std::uint64_t>(&value)) {
    if (spelling == Spelling::base32) return format_base32(*number);
    if (spelling == Spelling::negative) return fmt::format_int{static_cast<std::int64_t>(*number)}.str();
    return fmt::format_int{*number}.str();
  }
  const auto& uuid = std::get<UuidBytes>(value);
  if (spelling == Spelling::type_id) return format_typeid(prefix, uuid);
  return spelling == Spelling::ulid ? format_ulid(uuid) : format_uuid(uuid);
}

std::optional<PastedId> read_any_id(std::string_view text, bool expects_base32) {
  text = unwrap(text);
  if (text.empty()) return std::nullopt;
  if (auto id = from_bare_text(text, expects_base32)) return id;
  if (auto id = from_url(text, expects_base32)) return id;

  if (has_exponent(text)) {
    throw BadInput(
        "{} was rounded, as by a spreadsheet, and its last digits were lost; export the column as text",
        quote(text));
  }
  if (only_digits(text)) {
    throw BadInput("{} is wider than 64 bits; check for stray digits{}", quote(text),
                   text.size() >= shortest_decimal_ulid ? ", or decode it with --layout ulid" : "");
  }
  if (text.starts_with('-') && only_digits(text.substr(1)))
    throw BadInput("{} is negative, and no ID is", quote(text));
  throw Unrecognised("{} is not an ID; give one integer, UUID, ULID, TypeID or base32 text", quote(text));
}

std::optional<PastedId> read_as_ulid(std::string_view text) {
  if (const auto bytes = from_wide_number(unwrap(text))) return PastedId{*bytes, Spelling::ulid};
  std::optional<PastedId> id = read_any_id(text);
  if (id && id->spelling == Spelling::plain && std::holds_alternative<UuidBytes>(id->value))
    id->spelling = Spelling::ulid;
  return id;
}

void require_exact(const PastedId& id, std::string_view text) {
  if (id.spelling == Spelling::negative) throw BadInput("{} is negative, and no ID is", quote(text));
  if (id.spelling == Spelling::floating && looks_rounded(id)) {
    throw BadInput("{} was a floating-point number, so its last digits were lost; export the column as text",
                   quote(text));
  }
}

bool looks_rounded(const PastedId& id) {
  const auto* number = std::get_if<std::uint64_t>(&id.value);
  if (number == nullptr || id.spelling == Spelling::base32) return false;
  if (id.spelling == Spelling::floating) return *number >> 53U != 0;
  // A spreadsheet keeps 15 digits. Fewer than three zeros after those are too often chance.
  constexpr std::uint64_t least_of_18_digits = 100'000'000'000'000'000;
  return *number >= least_of_18_digits && *number % (*number / 10 < least_of_18_digits ? 1000 : 10'000) == 0;
}

}  // namespace idmint::cli
