#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace idmint {

// Joins strings and integers. No locale takes part, so an ID never gains separators.
template <typename... Parts>
std::string cat(const Parts&... parts) {
  std::string text;
  const auto append = [&text]<typename Part>(const Part& part) {
    if constexpr (std::is_integral_v<Part> && !std::is_same_v<Part, char>) {
      text += std::to_string(part);
    } else {
      text += part;
    }
  };
  (append(parts), ...);
  return text;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::string_view trim(std::string_view text);

// Decimal digits and nothing else, so "010" is ten.
std::optional<std::uint64_t> to_number(std::string_view digits);

// The same, within bounds. Throws BadInput.
std::uint64_t parse_number(std::string_view digits, std::uint64_t min, std::uint64_t max);

// The length of the longest start of `text` that is valid UTF-8.
std::size_t valid_utf8_length(std::string_view text);

// Whether `text` is valid UTF-8 without control characters.
bool is_printable(std::string_view text);

// Makes text safe for a log or a terminal: control characters and invalid UTF-8 become \xNN.
std::string printable(std::string_view text);

// A user's text as messages show it: printable, in quotes, and cut short when long.
std::string quote(std::string_view text);

// Ends a sentence about an unknown word: with `; did you mean "x"?` if a candidate is near it, or a full
// stop.
std::string did_you_mean(std::string_view word, const std::vector<std::string>& candidates);

}  // namespace idmint
