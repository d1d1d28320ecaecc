#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "protocol/ids/form.hpp"
#include "protocol/ids/serial_format.hpp"

namespace idmint {

// How a generator's IDs are written, if not as plain numbers or UUIDs. Only the daemon writes these.
struct TextForm {
  enum class Kind : std::uint8_t { base32, ulid, type_id, serial };
  static constexpr std::array<std::string_view, 4> names{"base32", "ulid", "typeid", "serial"};

  Kind kind = Kind::base32;
  std::string prefix;                  // of a TypeID
  std::optional<SerialFormat> format;  // of a serial

  [[nodiscard]] std::string_view name() const { return names.at(static_cast<std::size_t>(kind)); }

  // `key` is the one that the number was asked for with.
  [[nodiscard]] std::string write(std::uint64_t number, std::string_view key) const;
};

// The ID for one number of a run, as people and Redis clients see it. `text` may be null.
std::string format_id(Form form, const TextForm* text, std::uint64_t number, std::string_view key);

}  // namespace idmint
