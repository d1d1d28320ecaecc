#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include "protocol/base/parse.hpp"
#include "protocol/base/printable.hpp"

// What the daemon and the CLI need to read people's text and to write messages, fmt included. libidmint uses
// none of it.
namespace idmint {

inline constexpr std::string_view decimal_digits = "0123456789";

// Text or a file that a person has to correct. The message gives the cause and the fix.
struct BadInput : std::runtime_error {
  using std::runtime_error::runtime_error;

  template <typename First, typename... Rest>
  BadInput(fmt::format_string<const First&, const Rest&...> message, const First& first, const Rest&... rest)
      : std::runtime_error(fmt::format(message, first, rest...)) {}
};

// The text of each item, such as its name.
std::vector<std::string> texts_of(const auto& items, auto text_of) {
  std::vector<std::string> texts;
  texts.reserve(items.size());
  for (const auto& item : items) texts.emplace_back(std::invoke(text_of, item));
  return texts;
}

std::string join(const auto& parts, std::string_view separator) {
  return fmt::to_string(fmt::join(parts, separator));
}
std::string on_one_line(std::string_view text);  // and printable
std::string to_lower(std::string_view text);     // only its ASCII letters

// As to_number(), within bounds. Throws BadInput.
std::uint64_t parse_number(std::string_view digits, std::uint64_t min, std::uint64_t max);

// Ends a sentence about an unknown word: with `; did you mean "x"?` if a candidate is near it, or a full
// stop.
std::string did_you_mean(std::string_view word, const std::vector<std::string>& candidates);

}  // namespace idmint
