#include "client-lib/cli/commands/ids.hpp"

#include <array>

#include "protocol/base/text.hpp"

namespace idmint::cli {
namespace {

// What editors, spreadsheets, chat programs and query results put around a value.
constexpr auto wrapping = std::to_array<std::string_view>(
    {" ",      "\t",     "\r",     "\n",     "\"",     "'",      "`",      ",",      ";",
     "=",      "|",      "{",      "}",      "[",      "]",      "(",      ")",  //
     "\uFEFF", "\u00A0", "\u200B", "\u202F", "\u3000", "\u2018", "\u2019", "\u201C", "\u201D"});

std::string_view unwrap(std::string_view text) {
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view mark : wrapping) {
      if (text.starts_with(mark)) text.remove_prefix(mark.size());
      if (text.ends_with(mark)) text.remove_suffix(mark.size());
    }
  }
  return text;
}

bool only(std::string_view text, std::string_view allowed) {
  return !text.empty() && text.find_first_not_of(allowed) == std::string_view::npos;
}

bool is_floating_point(std::string_view text) {
  const std::size_t exponent = text.find_first_of("eE");
  if (exponent == std::string_view::npos) return text.ends_with(".0") && only(text, "0123456789.");
  return only(text.substr(0, exponent), "0123456789.,") && only(text.substr(exponent + 1), "+0123456789") &&
         text.size() - exponent <= 5;
}

}  // namespace

std::optional<Id> read_pasted_id(std::string_view text) {
  if (const auto number = to_number(text); number && text.size() != 32) return *number;
  text = unwrap(text);
  if (text.empty()) return std::nullopt;
  if (const auto uuid = to_uuid(text)) return *uuid;
  if (const auto number = to_number(text)) return *number;

  if (is_floating_point(text)) {
    throw BadInput(
        "{} was rounded, as by a spreadsheet, and its last digits were lost; export the column as text",
        quote(text));
  }
  if (only(text, "0123456789"))
    throw BadInput("{} is wider than 64 bits; check for stray digits", quote(text));
  if (text.starts_with('-') && to_number(text.substr(1)))
    throw BadInput("{} is negative, and no ID is", quote(text));
  throw BadInput("{} is not an ID; give one integer or UUID, without separators between its digits",
                 quote(text));
}

}  // namespace idmint::cli
