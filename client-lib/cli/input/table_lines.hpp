#pragma once

#include <string>
#include <string_view>
#include <vector>

// What single lines of a table look like.
namespace idmint::cli {

// Tried in this order, since a comma is the likeliest to be part of a cell.
inline constexpr std::string_view separators = "\t|;,";

// With the characters of a drawn box replaced by bars and hyphens.
std::string with_plain_borders(std::string_view line);

bool is_rule(std::string_view line);    // +----+
bool is_footer(std::string_view line);  // (2 rows)
bool is_null(std::string_view cell);

// Whether text that is no value could be a title or a header, rather than a value that is damaged.
bool could_be_heading(std::string_view text);

// A cell whose quote the line leaves open is given as empty.
std::vector<std::string> cells_of(std::string_view line, char separator);

// The separator that gives a line the most cells.
char likeliest_separator(std::string_view line);

// With that separator.
std::size_t count_cells(std::string_view line);

}  // namespace idmint::cli
