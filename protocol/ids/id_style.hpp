#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "protocol/ids/form.hpp"

namespace idmint {

inline constexpr std::size_t max_text_bytes = 255;

// The bits that a caller's value puts in a layout's @field, which takes it modulo its size.
constexpr std::uint64_t field_bits(std::uint64_t field_mask, std::uint64_t value) {
  return field_mask == 0 ? 0 : value << std::countr_zero(field_mask) & field_mask;
}

// All that it takes to finish a generator's numbers into IDs, and to write those as text. The daemon tells it
// to clients, so none of them knows a layout, a date or a zone. A serial has a style for each period.
struct IdStyle {
  // The values go on the wire. Release 0.1.0's daemon tells no style, which leaves the text `unknown`.
  enum class Text : std::uint8_t { plain, base32, ulid, type_id, serial, unknown };

  // A serial's count is the low bits of its number.
  static constexpr unsigned serial_count_bits = 40;

  // With the longest key, a text then stays within max_text_bytes.
  static constexpr std::size_t widest_count = 20;
  static constexpr std::size_t most_fixed_bytes = 100;

  // It stands for a serial's key, once at most, in `before` or `after`.
  static constexpr char key_mark = '\1';

  Form form = Form::integer;
  Text text = Text::plain;
  std::uint8_t width = 0;        // A serial's count is padded to it with zeros.
  std::uint64_t field_mask = 0;  // the bits of a layout's @field, which the caller's key fills
  std::string before;            // a TypeID's prefix with its underscore, or the start of a serial
  std::string after;

  bool operator==(const IdStyle&) const = default;

  // Whether a daemon could have told it.
  [[nodiscard]] bool is_valid() const;

  // These write an ID's text with no NUL, and give its end. A number of a UUID's form is completed first, by
  // complete_uuid(). `out` needs room for max_text_bytes, if `key` is part of a valid name.
  char* write(std::uint64_t number, std::string_view key, char* out) const;
  char* write(UuidHalves uuid, char* out) const;

  [[nodiscard]] std::string text_of(std::uint64_t number, std::string_view key) const;
  [[nodiscard]] std::string text_of(const UuidBytes& uuid) const;

  // The opposites, for all but serials. They ignore spaces around the text.
  [[nodiscard]] std::optional<std::uint64_t> read_number(std::string_view written) const;
  [[nodiscard]] std::optional<UuidBytes> read_uuid(std::string_view written) const;
};

}  // namespace idmint
