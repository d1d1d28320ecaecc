#pragma once

#include <optional>
#include <string_view>

#include "protocol/base/printable.hpp"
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
inline std::optional<Refusal> check_name(std::string_view name) {
  const auto invalid = [](std::string message) { return Refusal{Code::invalid, std::move(message)}; };
  if (name.size() > max_name_bytes) {
    return invalid("a name is at most " + std::to_string(max_name_bytes) +
                   " bytes with its key, and this one has " + std::to_string(name.size()) + "; shorten it");
  }
  if (!is_printable(name))
    return invalid("the name " + quote(name) + " must be UTF-8 without control characters");
  const auto [generator, key] = split_name(name);
  if (generator.empty() || (key.empty() && generator != name))
    return invalid("the name " + quote(name) + " has an empty part; write GENERATOR or GENERATOR:KEY");
  return std::nullopt;
}

}  // namespace idmint
