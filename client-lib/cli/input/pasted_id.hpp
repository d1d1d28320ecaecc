#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "protocol/ids/uuid.hpp"

namespace idmint::cli {

using Id = std::variant<std::uint64_t, UuidBytes>;

enum class Spelling : std::uint8_t {
  plain,     // a number or a UUID
  negative,  // a signed 64-bit number, whose bits are the value
  floating,  // a number that ended in ".0"
  base32,
  ulid,
  type_id,
};

struct PastedId {
  Id value;
  Spelling spelling = Spelling::plain;
  std::string prefix;  // a TypeID's

  [[nodiscard]] std::string text() const;  // in its usual form
  bool operator==(const PastedId&) const = default;
};

// Reads an ID as people paste it: among quotes, as a literal of some language, or in a URL. Thirteen digits
// are a decimal number unless `expects_base32`. Nothing for blank text. Throws BadInput.
std::optional<PastedId> read_any_id(std::string_view text, bool expects_base32 = false);

// The same, but 128 bits are a ULID, also in hex, in decimal or in a UUID's form.
std::optional<PastedId> read_as_ulid(std::string_view text);

// Throws BadInput for an ID that is negative or may have been rounded. `text` is what it was read from.
void require_exact(const PastedId& id, std::string_view text);

// Whether a spreadsheet or a floating-point number seems to have changed its last digits.
bool looks_rounded(const PastedId& id);

// Digits in threes, such as 5,120 or 5 120.
std::optional<std::uint64_t> to_grouped_number(std::string_view text);

}  // namespace idmint::cli
