#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

// The part of reading people's text that libidmint needs too. text.hpp has the rest.
namespace idmint {

inline std::string_view trim(std::string_view text) {
  constexpr std::string_view spaces = " \t\r\n";
  const std::size_t first = text.find_first_not_of(spaces);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(spaces) - first + 1);
}

// Decimal digits and nothing else, so "010" is ten.
inline std::optional<std::uint64_t> to_number(std::string_view digits) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (error != std::errc{} || end != digits.end()) return std::nullopt;
  return number;
}

}  // namespace idmint
