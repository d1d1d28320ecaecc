#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/base/text.hpp"

namespace idmint::cli {

// Whoever read our output has had enough, as `head` does. It is no error.
class ReaderGone : public std::exception {};

// Writes all of `text` to standard output, unbuffered. Throws ReaderGone or std::system_error.
void print(std::string_view text);

// A line on standard error.
void complain(std::string_view message);

// The same for a message that may have several lines, as the daemon's refusals to an admin do.
void complain_in_lines(std::string_view message);

// Whether standard output is a terminal that takes escape sequences.
bool on_capable_terminal();

enum class Colour : std::uint8_t { bold = 1, dim = 2, red = 31, green = 32, yellow = 33 };

// Plain unless standard output is a terminal and NO_COLOR is unset.
std::string paint(Colour colour, std::string_view text);

inline std::string with_commas(std::uint64_t number) { return fmt::to_string(fmt::group_digits(number)); }

// Breaks text into lines at spaces. The first line is taken to start at `indent`, and the others do.
std::string wrap(std::string_view text, std::size_t columns, std::size_t indent);

// Columns that line up, under the first row as their heading. Cells are made printable.
using Table = std::vector<std::vector<std::string>>;
std::string format_table(const Table& table);

}  // namespace idmint::cli
