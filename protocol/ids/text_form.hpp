#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "protocol/ids/id_style.hpp"
#include "protocol/ids/serial_format.hpp"

namespace idmint {

// How a generator's IDs are written, if not as plain numbers or UUIDs.
struct TextForm {
  enum class Kind : std::uint8_t { base32, ulid, type_id, serial };
  static constexpr std::array<std::string_view, 4> names{"base32", "ulid", "typeid", "serial"};

  Kind kind = Kind::base32;
  std::string prefix;                  // of a TypeID
  std::optional<SerialFormat> format;  // of a serial

  [[nodiscard]] std::string_view name() const { return names.at(static_cast<std::size_t>(kind)); }
};

// The style of the run that has `number`, but for its `field_mask`. `text` may be null.
IdStyle style_of(Form form, const TextForm* text, std::uint64_t number);

}  // namespace idmint
