#pragma once

#include <string>
#include <string_view>

// Keeps users' text from steering a terminal or forging a line in a log.
namespace idmint {

// The length of the longest start of `text` that is valid UTF-8.
std::size_t valid_utf8_length(std::string_view text);

// Whether `text` is valid UTF-8 without control characters.
bool is_printable(std::string_view text);

// Makes text safe for a log or a terminal: control characters and invalid UTF-8 become \xNN.
std::string printable(std::string_view text);

// The same for text of several lines, whose line feeds are kept.
std::string printable_lines(std::string_view text);

// A user's text as messages show it: printable, in quotes, and cut short when long.
std::string quote(std::string_view text);

}  // namespace idmint
