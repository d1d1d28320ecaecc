#include "protocol/base/text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <numeric>

#include "protocol/base/bad_input.hpp"

namespace idmint {
namespace {

struct Character {
  char32_t value = 0;
  std::size_t bytes = 0;  // 0 when the text is not UTF-8
};

Character first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return {lead, 1};
  if (lead < 0xC0 || lead >= 0xF8) return {};
  const std::size_t bytes = 2U + (lead >= 0xE0 ? 1U : 0U) + (lead >= 0xF0 ? 1U : 0U);
  if (text.size() < bytes) return {};

  char32_t value = lead & (0x7FU >> bytes);
  for (const char next : text.substr(1, bytes - 1)) {
    const auto byte = static_cast<unsigned char>(next);
    if ((byte & 0xC0U) != 0x80) return {};
    value = value << 6U | (byte & 0x3FU);
  }
  constexpr std::array<char32_t, 5> smallest{0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = value >= 0xD800 && value <= 0xDFFF;
  if (value < smallest.at(bytes) || value > 0x10FFFF || surrogate) return {};
  return {value, bytes};
}

bool is_plain(Character character) {
  return character.bytes > 0 && character.value >= 0x20 && (character.value < 0x7F || character.value > 0x9F);
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), std::size_t{0});
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    if (&part != &parts.front()) text += separator;
    text += part;
  }
  return text;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view spaces = " \t\r\n";
  const std::size_t first = text.find_first_not_of(spaces);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(spaces) - first + 1);
}

std::optional<std::uint64_t> to_number(std::string_view digits) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (error != std::errc{} || end != digits.end()) return std::nullopt;
  return number;
}

std::uint64_t parse_number(std::string_view digits, std::uint64_t min, std::uint64_t max) {
  const auto number = to_number(digits);
  if (!number || *number < min || *number > max) {
    throw BadInput(cat(quote(digits), " is not a whole number from ", min, " to ", max));
  }
  return *number;
}

std::size_t valid_utf8_length(std::string_view text) {
  std::size_t length = 0;
  while (length < text.size()) {
    const std::size_t bytes = first_character(text.substr(length)).bytes;
    if (bytes == 0) break;
    length += bytes;
  }
  return length;
}

bool is_printable(std::string_view text) {
  while (!text.empty()) {
    const Character character = first_character(text);
    if (!is_plain(character)) return false;
    text.remove_prefix(character.bytes);
  }
  return true;
}

std::string printable(std::string_view text) {
  constexpr std::string_view hex = "0123456789abcdef";
  std::string result;
  while (!text.empty()) {
    const Character character = first_character(text);
    const std::size_t bytes = is_plain(character) ? character.bytes : 1;
    if (is_plain(character)) {
      result += text.substr(0, bytes);
    } else {
      const auto byte = static_cast<unsigned char>(text.front());
      result += cat("\\x", hex[byte / 16U], hex[byte % 16U]);
    }
    text.remove_prefix(bytes);
  }
  return result;
}

std::string quote(std::string_view text) {
  constexpr std::size_t longest = 160;
  return cat('"', printable(text.substr(0, longest)), text.size() > longest ? "...\"" : "\"");
}

std::string did_you_mean(std::string_view word, const std::vector<std::string>& candidates) {
  word = word.substr(0, 128);
  const auto distance = [word](const std::string& known) { return edit_distance(word, known); };
  const auto nearest = std::ranges::min_element(candidates, {}, distance);
  const bool near =
      nearest != candidates.end() && distance(*nearest) <= std::max(word.size(), nearest->size()) / 2;
  return near ? cat("; did you mean ", quote(*nearest), '?') : ".";
}

}  // namespace idmint
