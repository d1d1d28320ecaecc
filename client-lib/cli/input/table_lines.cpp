#include "client-lib/cli/input/table_lines.hpp"

#include "client-lib/cli/input/characters.hpp"
#include "client-lib/cli/input/csv_splitter.hpp"
#include "protocol/base/text.hpp"

namespace idmint::cli {

std::string with_plain_borders(std::string_view line) {
  std::string plain;
  while (!line.empty()) {
    const std::string_view next = line.substr(0, 3);
    const bool is_border = next.size() == 3 && next >= "\u2500" && next <= "\u257F";
    const char border = next == "│" || next == "┃" || next == "║" ? '|' : '-';
    plain += is_border ? border : line.front();
    line.remove_prefix(is_border ? 3 : 1);
  }
  return plain;
}

bool is_rule(std::string_view line) {
  return leading(line,
                 [](char c) { return std::string_view{"-=+|: \t"}.find(c) != std::string_view::npos; }) ==
             line.size() &&
         (line.find("--") != std::string_view::npos || line.find("==") != std::string_view::npos);
}

bool is_footer(std::string_view line) {
  line = trim(line);
  if (line.starts_with("Empty set (")) return true;
  if (line.starts_with("Time: ") && line.find(" ms") != std::string_view::npos)
    return true;  // psql's \timing
  // psql puts its count in brackets, in the user's language.
  const bool in_brackets = line.starts_with('(') && line.ends_with(')');
  if (in_brackets) line = line.substr(1, line.size() - 2);
  const std::size_t digits = leading(line, is_digit);
  const std::string_view words = line.substr(digits);
  if (digits == 0 || digits > 10 || !words.starts_with(' ')) return false;
  if (in_brackets) return std::ranges::none_of(words, is_digit);
  return words == " row" || words == " rows" || words == " rows selected." ||
         words.starts_with(" row in set") || words.starts_with(" rows in set");
}

bool is_null(std::string_view cell) {
  return cell == "NULL" || cell == "null" || cell == "\\N" || cell == "\\\\N" || cell == "<null>";
}

bool could_be_heading(std::string_view text) {
  // A title may hold a date, but no word with as many digits as an ID has.
  constexpr int most_digits = 4;
  int digits = 0;
  for (const char c : text) {
    digits = is_letter_or_digit(c) ? digits + (is_digit(c) ? 1 : 0) : 0;
    if (digits > most_digits) return false;
  }
  return !text.empty() && !is_digit(text.front());
}

std::vector<std::string> cells_of(std::string_view line, char separator) {
  CsvSplitter splitter{separator, true};
  splitter.take(line);
  std::vector<std::string> cells = splitter.cells();
  if (splitter.open_bytes() > 0) cells.emplace_back();
  return cells;
}

char likeliest_separator(std::string_view line) {
  return *std::ranges::max_element(separators, {}, [line](char c) { return cells_of(line, c).size(); });
}

std::size_t count_cells(std::string_view line) { return cells_of(line, likeliest_separator(line)).size(); }

}  // namespace idmint::cli
