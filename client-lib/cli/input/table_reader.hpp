#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "client-lib/cli/input/csv_splitter.hpp"

namespace idmint::cli {

// Hears of each line of the input exactly once, by `take` or by `skip`. A row of several lines is taken at
// its last one.
class RowHandler {
 public:
  // A cell for each column that was asked for. If it throws BadInput, `skip` is called for the same row.
  virtual void take(std::uint64_t line, std::span<const std::string_view> cells) = 0;

  enum class Why : std::uint8_t {
    not_data,
    heading,  // It is no value, and stands where a title or a header could.
    blank,
    null,
    failed,
  };
  virtual void skip(std::uint64_t line, Why why) = 0;

  // Says what was wrong with a row that is skipped as failed, or that was skipped as a heading and is none.
  virtual void fail(std::uint64_t line, std::string_view message) = 0;

  // Whether it takes whole lines in order to split them itself.
  [[nodiscard]] virtual bool splits_lines() const { return false; }

 protected:
  ~RowHandler() = default;
};

// Reads one value a line, or some columns of a table, as CSV files and databases' clients have them. Its
// memory is bounded, however long the input or its lines. Its functions throw BadTable.
class TableReader {
 public:
  // Each of `columns` is a name in the header, or a number from 1. With none, a whole line is one cell.
  TableReader(std::vector<std::string> columns, RowHandler& handler);

  // Takes the input in pieces that end anywhere.
  void feed(std::string_view piece);
  void finish();

  // During RowHandler::take, all cells of the row. None if no columns were asked for.
  [[nodiscard]] std::span<const std::string> whole_row() const {
    return splitter_ ? splitter_->cells() : std::span<const std::string>{};
  }

 private:
  void take_line(std::string_view line);
  void take_row();
  void take_cells(std::span<const std::string_view> cells);
  [[nodiscard]] bool has_columns_of_header(std::string_view line) const;
  void end_headings();
  void fail(std::string_view message);
  bool find_columns(std::string_view line);
  bool choose_separator(std::string_view line);
  [[noreturn]] void refuse_columns() const;
  [[nodiscard]] bool is_in_quotes() const { return splitter_ && splitter_->open_bytes() > 0; }

  std::vector<std::string> columns_;
  RowHandler& handler_;
  bool has_names_;

  std::string partial_line_;
  std::uint64_t carriage_returns_ = 0;  // since the last other character
  std::uint64_t line_number_ = 0;
  std::uint64_t row_starts_at_ = 0;

  bool drawn_ = false;     // A rule has shown that the table is drawn with borders.
  bool bordered_ = false;  // Each row starts with a bar, which ends no cell.
  char separator_ = ',';
  std::optional<CsvSplitter> splitter_;
  std::vector<std::size_t> places_;
  std::size_t width_ = 0;
  std::vector<std::string_view> picked_;

  bool has_data_ = false;
  std::string header_;       // The first wanted cell of the last line that was taken for a header.
  std::string widest_line_;  // of those that lacked the columns

  struct LineError {
    std::uint64_t line;
    std::string message;
  };
  // A line that was taken for a header is an error after all, if nothing shows that it heads a table.
  std::optional<LineError> error_unless_header_;
  // So is one that was taken for a title, if no header follows it.
  std::vector<LineError> error_unless_title_;
};

}  // namespace idmint::cli
