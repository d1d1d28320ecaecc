#include "client-lib/cli/input/table_reader.hpp"

#include <utility>

#include "client-lib/cli/input/characters.hpp"
#include "client-lib/cli/input/errors.hpp"
#include "client-lib/cli/input/table_lines.hpp"
#include "protocol/base/text.hpp"

namespace idmint::cli {
namespace {

using Why = RowHandler::Why;

constexpr std::size_t max_row_bytes = 1U << 20U;
constexpr std::size_t max_cell_bytes = 1024;

// Titles and a header stand within this many lines of the top.
constexpr std::uint64_t lines_for_headings = 30;

constexpr std::string_view pick_a_column = "pick one with --column NAME or --column NUMBER";

std::string as_written(std::string_view name) { return std::string{unwrap(name)}; }

// "Created At" and "createdAt" are created_at too.
std::string normalized(std::string_view name) {
  std::string letters = to_lower(unwrap(name));
  std::erase_if(letters, [](char c) { return c == ' ' || c == '_' || c == '-'; });
  return letters;
}

// The header's size if it has no such column.
std::size_t place_of(std::string_view name, const std::vector<std::string>& header) {
  for (const auto form : {as_written, normalized}) {
    const auto count = std::ranges::count(header, form(name), form);
    if (count > 1) throw BadTable("several columns are called {}; give the number of one", quote(name));
    if (count == 1)
      return static_cast<std::size_t>(std::ranges::find(header, form(name), form) - header.begin());
  }
  return header.size();
}

}  // namespace

TableReader::TableReader(std::vector<std::string> columns, RowHandler& handler)
    : columns_(std::move(columns)),
      handler_(handler),
      has_names_(!std::ranges::all_of(columns_, only_digits)) {
  for (const std::string& column : columns_) {
    if (normalized(column).empty() || (only_digits(column) && to_number(column).value_or(0) == 0))
      throw BadTable("{} is not a column; give its name, or its number from 1", quote(column));
  }
}

void TableReader::feed(std::string_view piece) {
  while (!piece.empty()) {
    const std::size_t end = leading(piece, [](char c) { return c != '\n' && c != '\r'; });
    // Carriage returns before a line feed are part of it, however many. Without one, each ends a line.
    if (end > 0)
      for (std::uint64_t count = std::exchange(carriage_returns_, 0); count > 1; --count) take_line("");
    // One byte past the limit is kept, to show that it was passed.
    partial_line_ += piece.substr(0, std::min(end, max_row_bytes + 1 - partial_line_.size()));
    if (end == piece.size()) return;

    if (carriage_returns_ == 0) take_line(partial_line_);
    partial_line_.clear();
    carriage_returns_ = piece[end] == '\r' ? carriage_returns_ + 1 : 0;
    if (piece[end] == '\n' && is_in_quotes()) handler_.skip(line_number_, Why::not_data);
    piece.remove_prefix(end + 1);
  }
}

void TableReader::finish() {
  if (!partial_line_.empty()) take_line(partial_line_);
  if (is_in_quotes())
    throw BadTable("line {}: a quote is never closed; check that the file is whole", row_starts_at_);
  // Where columns have numbers, there need be no header, so no line at all is a table with no rows.
  if (!splitter_ && (has_names_ || !widest_line_.empty())) refuse_columns();
  if (error_unless_header_ && error_unless_title_.empty()) {
    const auto& [line, message] = *error_unless_header_;
    const bool has_stop = message.ends_with('.') || message.ends_with('?');
    handler_.fail(line, message + (has_stop ? "" : ".") + " If that is a header, no rows follow it");
  }
  end_headings();
}

void TableReader::take_line(std::string_view line) {
  ++line_number_;
  if (is_in_quotes()) {
    if (splitter_->open_bytes() + line.size() > max_row_bytes)
      throw BadTable("line {}: a quote is not closed within 1 MiB; check the file's quoting", row_starts_at_);
    if (splitter_->take(line)) take_row();
    return;
  }
  row_starts_at_ = line_number_;
  if (line.size() > max_row_bytes) {
    const char* message = "this is too long, at over 1 MiB; export only the columns that are needed";
    // The part that was dropped may open a quote, and then later lines would be taken for rows.
    if (!columns_.empty()) throw BadTable("line {}: {}", line_number_, message);
    return fail(message);
  }

  std::string plain;
  if (line.starts_with("\uFEFF")) line.remove_prefix(3);
  if ((drawn_ || !has_data_) && line.find('\xE2') != std::string_view::npos) {
    plain = with_plain_borders(line);
    line = plain;
  }
  if (unwrap(line).empty()) return handler_.skip(row_starts_at_, Why::blank);
  if (is_footer(line) || is_rule(line)) {
    if (!has_data_ && is_rule(line)) drawn_ = true;
    error_unless_header_.reset();
    return handler_.skip(row_starts_at_, Why::not_data);
  }

  if (columns_.empty()) return take_cells({&line, 1});
  // Until a row has held data, each line may be a title, whose separators say nothing about the table's.
  if (!has_data_ && !find_columns(line)) return handler_.skip(row_starts_at_, Why::not_data);
  if (splitter_->take(line.substr(bordered_ && line.starts_with('|') ? 1 : 0))) take_row();
}

// Gives whether the line is a row to be read.
bool TableReader::find_columns(std::string_view line) {
  const bool is_below_header = has_names_ && splitter_;
  if (is_below_header || choose_separator(line) || splitter_) {
    splitter_.emplace(separator_, !drawn_);  // A rule may have come since the last one was made.
    return is_below_header || !has_names_;
  }

  if (count_cells(line) > count_cells(widest_line_)) widest_line_ = line;
  if (line_number_ >= lines_for_headings || (!has_names_ && !could_be_heading(unwrap(line))))
    refuse_columns();
  return false;
}

// Gives false, and changes nothing, if no separator gives the line all the columns.
bool TableReader::choose_separator(std::string_view line) {
  for (const char separator : likeliest_separator(line) + std::string{separators}) {
    const bool bordered = separator == '|' && line.starts_with('|') && trim(line).ends_with('|');
    const std::vector<std::string> cells = cells_of(line.substr(bordered ? 1 : 0), separator);
    std::vector<std::size_t> places;
    places.reserve(columns_.size());
    for (const std::string& column : columns_)
      places.push_back(only_digits(column) ? *to_number(column) - 1 : place_of(column, cells));
    if (std::ranges::max(places) >= cells.size()) continue;

    separator_ = separator;
    bordered_ = bordered;
    places_ = std::move(places);
    width_ = has_names_ ? cells.size() : 0;
    if (has_names_) header_ = unwrap(cells[places_.front()]);
    return true;
  }
  return false;
}

void TableReader::refuse_columns() const {
  if (widest_line_.empty()) {
    throw BadTable(
        "found no column {}, since the input is empty; check the file, and export it with its header",
        join(texts_of(columns_, quote), " beside "));
  }
  throw BadTable("found no column {} in lines like {}; give a name from the header, or a number from 1",
                 join(texts_of(columns_, quote), " beside "), quote(trim(widest_line_)));
}

void TableReader::take_row() {
  const std::vector<std::string>& cells = splitter_->cells();
  if (std::ranges::max(places_) >= cells.size())
    return fail(fmt::format("it has only {} of the table's columns; check the file", cells.size()));
  // A separator inside a cell moves the cells after it, and so may put another value in the wanted place.
  const auto beyond = std::span{cells}.subspan(width_ == 0 ? cells.size() : std::min(width_, cells.size()));
  const bool has_extra = drawn_ ? !beyond.empty() : !std::ranges::all_of(beyond, &std::string::empty);
  if (has_extra && std::ranges::max(places_) > 0)
    return fail("it has more columns than the header; export the table as CSV, with quotes");

  picked_.clear();
  for (const std::size_t place : places_) picked_.emplace_back(cells[place]);
  take_cells(picked_);
  if (has_data_ && width_ == 0) width_ = cells.size();
}

void TableReader::take_cells(std::span<const std::string_view> cells) {
  const std::string_view first = unwrap(cells.front());
  if (first.empty() || is_null(first)) return handler_.skip(row_starts_at_, Why::null);
  // The header comes again where files were joined, or pages printed.
  if (first == header_) return handler_.skip(row_starts_at_, has_names_ ? Why::not_data : Why::heading);
  if (first.size() > max_cell_bytes) return fail("this is too long for one value; give one a line");
  const bool takes_whole_lines = columns_.empty() && !handler_.splits_lines();
  try {
    handler_.take(row_starts_at_, cells);
    // Only its header shows that "2020-01-01 10:00:00,7" has a second column, rather than a fraction.
    if (!has_data_ && takes_whole_lines && has_columns_of_header(first))
      handler_.fail(row_starts_at_,
                    fmt::format("it has several columns, as its header does; {}", pick_a_column));
    has_data_ = true;
    end_headings();
  } catch (const Unrecognised& error) {
    std::string message = error.what();
    if (takes_whole_lines && count_cells(first) > 1)
      message += fmt::format(". If it has several columns, {}", pick_a_column);
    // Columns that have names are read only below their header.
    const bool is_past_headings = has_data_ || has_names_ || line_number_ > lines_for_headings;
    if (is_past_headings || !could_be_heading(first)) return fail(message);
    if (dynamic_cast<const TitleOrBadValue*>(&error) != nullptr) {
      error_unless_title_.push_back({row_starts_at_, message});
    } else {
      error_unless_title_.clear();
      header_ = first;
      if (!error_unless_header_) error_unless_header_ = LineError{row_starts_at_, message};
    }
    handler_.skip(row_starts_at_, Why::heading);
  } catch (const BadTable& error) {
    throw BadTable("line {}: {}", row_starts_at_, error.what());
  } catch (const BadInput& error) {
    has_data_ = true;
    fail(error.what());
  }
}

bool TableReader::has_columns_of_header(std::string_view line) const {
  const bool is_expression = header_.find('(') != std::string::npos;
  return !is_expression && count_cells(header_) > 1 && count_cells(header_) == count_cells(line);
}

void TableReader::end_headings() {
  error_unless_header_.reset();
  for (const auto& [line, message] : error_unless_title_) handler_.fail(line, message);
  error_unless_title_.clear();
}

void TableReader::fail(std::string_view message) {
  end_headings();
  handler_.fail(row_starts_at_, message);
  handler_.skip(row_starts_at_, Why::failed);
}

}  // namespace idmint::cli
