#include "protocol/ids/id_style.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "protocol/base/parse.hpp"
#include "protocol/base/printable.hpp"
#include "protocol/ids/run.hpp"
#include "protocol/ids/text_ids.hpp"

namespace idmint {
namespace {

// These texts are a few bytes long, so a loop is faster than calls of memchr and memcpy.
char* put_with_key(std::string_view fixed, std::string_view key, char* out) {
  for (const char letter : fixed) {
    if (letter == IdStyle::key_mark) {
      out = std::ranges::copy(key, out).out;
    } else {
      *out++ = letter;
    }
  }
  return out;
}

char* put_count(std::uint64_t count, std::size_t width, char* out) {
  std::size_t length = 1;
  for (std::uint64_t power = 10; power <= count; power *= 10) ++length;
  char* const end = out + std::max(length, width);
  for (char* digit = end; digit != out; count /= 10) *--digit = static_cast<char>('0' + count % 10);
  return end;
}

}  // namespace

bool IdStyle::is_valid() const {
  std::string fixed = before + after;
  const bool is_of_integers = text == Text::base32 || text == Text::serial;
  const bool fits_form =
      text == Text::plain ? form <= Form::uuid4 : form == (is_of_integers ? Form::integer : Form::uuid7);
  return text < Text::unknown && fits_form && width <= widest_count && field_mask <= max_id &&
         std::erase(fixed, key_mark) <= 1 && fixed.size() <= most_fixed_bytes && is_printable(fixed);
}

// As hot functions, these two and complete_uuid() lie side by side, so a slow caller touches fewer pages.
[[gnu::hot]] char* IdStyle::write(std::uint64_t number, std::string_view key, char* out) const {
  if (form != Form::integer) return write(complete_uuid(form, number), out);
  if (text == Text::base32) return write_base32(number, out);
  if (text != Text::serial) return std::to_chars(out, out + widest_count, number).ptr;
  const std::uint64_t count = number % (std::uint64_t{1} << serial_count_bits);
  return put_with_key(after, key, put_count(count, width, put_with_key(before, key, out)));
}

[[gnu::hot]] char* IdStyle::write(UuidHalves uuid, char* out) const {
  if (text == Text::type_id) return write_ulid(uuid, LetterCase::lower, put_with_key(before, {}, out));
  if (text == Text::ulid) return write_ulid(uuid, LetterCase::upper, out);
  write_uuid(uuid.bytes(), out);
  return out + uuid_text_bytes;
}

std::string IdStyle::text_of(std::uint64_t number, std::string_view key) const {
  std::string written(before.size() + after.size() + key.size() + uuid_text_bytes, '\0');
  written.resize(static_cast<std::size_t>(write(number, key, written.data()) - written.data()));
  return written;
}

std::string IdStyle::text_of(const UuidBytes& uuid) const {
  std::array<char, max_text_bytes> written{};
  return {written.data(), write(UuidHalves::of(uuid), written.data())};
}

std::optional<std::uint64_t> IdStyle::read_number(std::string_view written) const {
  const auto number = text == Text::base32 ? to_base32(trim(written)) : to_number(trim(written));
  return number && *number <= max_id ? number : std::nullopt;
}

std::optional<UuidBytes> IdStyle::read_uuid(std::string_view written) const {
  if (text != Text::type_id) return text == Text::ulid ? to_ulid(trim(written)) : to_uuid(trim(written));
  const std::optional<TypeId> id = to_typeid(trim(written));
  return id && typeid_start(id->prefix) == before ? std::optional{id->uuid} : std::nullopt;
}

}  // namespace idmint
