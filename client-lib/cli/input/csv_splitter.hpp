#pragma once

#include <csv.h>

#include <string>
#include <string_view>
#include <vector>

namespace idmint::cli {

// Splits lines into cells, with libcsv. A quoted cell may go on over several lines.
class CsvSplitter {
 public:
  // Tables that are drawn with borders, as by psql or mysql, have no quoting, so a quote there is only text.
  CsvSplitter(char separator, bool has_quoting);
  CsvSplitter(CsvSplitter&&) = delete;
  ~CsvSplitter() { ::csv_free(&parser_); }

  // Takes a line without its end. Gives whether that completes a row.
  bool take(std::string_view line);

  [[nodiscard]] const std::vector<std::string>& cells() const { return cells_; }

  // The size of the row that is not complete yet, or 0 if there is none.
  [[nodiscard]] std::size_t open_bytes() const { return open_bytes_; }

 private:
  csv_parser parser_{};
  std::vector<std::string> cells_;
  std::size_t open_bytes_ = 0;
};

}  // namespace idmint::cli
