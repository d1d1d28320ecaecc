#pragma once

#include <optional>
#include <string_view>

#include "protocol/wire/errors.hpp"

namespace idmint {

inline constexpr std::size_t max_name_bytes = 128;

// What a client asks for: "generator" or "generator:key".
struct Name {
  std::string_view generator;
  std::string_view key;
};

inline Name split_name(std::string_view name) {
  const std::size_t colon = name.find(':');
  if (colon == std::string_view::npos) return {name, {}};
  return {name.substr(0, colon), name.substr(colon + 1)};
}

// Refuses a name that is too long, has control characters or has an empty part.
std::optional<Refusal> check_name(std::string_view name);

}  // namespace idmint
