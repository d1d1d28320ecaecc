#pragma once

#include <algorithm>
#include <array>
#include <string_view>

// Classes of ASCII characters. Unlike those of <cctype>, they are inlined, and take any char.
namespace idmint::cli {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
constexpr bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
constexpr bool is_letter(char c) { return is_lower(c) || is_upper(c); }
constexpr bool is_hex(char c) { return is_digit(c) || (c >= 'a' && c <= 'f') || (c >= 'A' && c <= 'F'); }

// A table, since `decode --find` asks this of every byte, and branches would often be mispredicted.
inline constexpr auto letters_and_digits = [] {
  std::array<bool, 256> table{};
  for (char c = '0'; c <= 'z'; ++c) table.at(static_cast<unsigned char>(c)) = is_letter(c) || is_digit(c);
  return table;
}();
constexpr bool is_letter_or_digit(char c) { return letters_and_digits[static_cast<unsigned char>(c)]; }

// How many characters at the start of `text` are of a class.
constexpr std::size_t leading(std::string_view text, bool (*is_of_class)(char)) {
  std::size_t count = 0;
  while (count < text.size() && is_of_class(text[count])) ++count;
  return count;
}

constexpr bool only_digits(std::string_view text) {
  return !text.empty() && leading(text, is_digit) == text.size();
}

// Takes off what editors, spreadsheets, chat programs and query results put around a value.
constexpr std::string_view unwrap(std::string_view text) {
  for (std::size_t before = 0; before != text.size() && !text.empty();) {
    if (is_letter_or_digit(text.front()) && is_letter_or_digit(text.back())) break;
    before = text.size();
    for (const std::string_view mark :
         {" ",      "\t",     "\r",     "\n",     "\"",     "'",      "`",      ",",      ";",
          "=",      "|",      "{",      "}",      "[",      "]",      "(",      ")",  //
          "\uFEFF", "\u00A0", "\u200B", "\u202F", "\u3000", "\u2018", "\u2019", "\u201C", "\u201D"}) {
      if (text.starts_with(mark)) text.remove_prefix(mark.size());
      if (text.ends_with(mark)) text.remove_suffix(mark.size());
    }
  }
  return text;
}

}  // namespace idmint::cli
