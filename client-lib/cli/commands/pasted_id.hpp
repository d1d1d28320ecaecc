#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>

#include "protocol/ids/uuid.hpp"

namespace idmint::cli {

using Id = std::variant<std::uint64_t, UuidBytes>;

// Reads an ID as people paste it, among quotes, spaces or braces. Nothing for blank text. Throws BadInput.
std::optional<Id> read_pasted_id(std::string_view text);

}  // namespace idmint::cli
