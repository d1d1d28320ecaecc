#include "protocol/base/printable.hpp"

#include <algorithm>
#include <array>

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

}  // namespace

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
  if (std::ranges::all_of(text, [](char byte) { return byte >= ' ' && byte <= '~'; })) return true;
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
      result += {'\\', 'x', hex[byte / 16U], hex[byte % 16U]};
    }
    text.remove_prefix(bytes);
  }
  return result;
}

std::string printable_lines(std::string_view text) {
  std::string lines;
  for (std::size_t end = 0; (end = text.find('\n')) != std::string_view::npos; text.remove_prefix(end + 1))
    lines += printable(text.substr(0, end)) + '\n';
  return lines + printable(text);
}

std::string quote(std::string_view text) {
  constexpr std::size_t longest = 160;
  return '"' + printable(text.substr(0, longest)) + (text.size() > longest ? "...\"" : "\"");
}

}  // namespace idmint
