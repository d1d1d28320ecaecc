#include "client-lib/cli/input/csv_splitter.hpp"

#include <new>

namespace idmint::cli {

CsvSplitter::CsvSplitter(char separator, bool has_quoting) {
  ::csv_init(&parser_, CSV_REPALL_NL);
  ::csv_set_delim(&parser_, static_cast<unsigned char>(separator));
  ::csv_set_blk_size(&parser_, 4096);
  // No line holds a carriage return, so as the quote it never comes up.
  if (!has_quoting) ::csv_set_quote(&parser_, CSV_CR);
}

bool CsvSplitter::take(std::string_view line) {
  const auto on_cell = [](void* text, std::size_t size, void* self) {
    auto& cell = static_cast<CsvSplitter*>(self)->cells_.emplace_back();
    if (size > 0) cell.assign(static_cast<const char*>(text), size);
  };
  const auto on_row = [](int, void* self) { static_cast<CsvSplitter*>(self)->open_bytes_ = 0; };

  if (open_bytes_ == 0) cells_.clear();
  open_bytes_ += line.size() + 1;
  for (const std::string_view text : {line, std::string_view{"\n"}})
    if (::csv_parse(&parser_, text.data(), text.size(), on_cell, on_row, this) != text.size())
      throw std::bad_alloc{};  // Outside its strict mode, the library fails for no other reason.
  return open_bytes_ == 0;
}

}  // namespace idmint::cli
