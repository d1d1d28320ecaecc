#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include <fmt/args.h>
#include <fmt/format.h>

#include "protocol/ids/layout.hpp"

// The function that `idmint sql` prints, which makes snowflakes inside a database.
//
// Its only state is a counter that ignores transactions, so that no caller waits for another's commit, and
// that never gives a value twice. A value, or *word*, is a tick above a count. Each ID is made from one word,
// so no ID repeats, whatever the clock does. The clock only says which words to skip: those of past ticks.
// Those whose count doesn't fit in the layout are skipped too.
namespace idmint::cli {

// What goes in the place of each {name} in a script.
class SqlTerms {
 public:
  void add(const char* name, const auto& value) { values_.push_back(fmt::arg(name, value)); }
  [[nodiscard]] std::string fill(std::string_view script) const { return fmt::vformat(script, values_); }

 private:
  fmt::dynamic_format_arg_store<fmt::format_context> values_;
};

struct SqlFunction {
  struct Column {
    std::string table;
    std::string name;
  };

  std::string name;
  Layout layout;
  std::uint64_t node = 0;
  Tick first_tick = 0;
  std::optional<Column> column;      // one that it is to fill
  std::optional<std::uint64_t> key;  // what that column gives for the layout's @field

  // A tick has at least half a million words that no ID can use. See postgres.cpp for why.
  [[nodiscard]] unsigned count_bits() const { return std::max(layout.time().shift, 20U); }
  [[nodiscard]] Tick end_tick() const { return std::min(layout.end_tick(), Tick{1} << (63 - count_bits())); }

  // Functions with equal signatures read words alike, and so can share a counter.
  [[nodiscard]] std::string signature() const;

  // The numbers and expressions that both scripts have, by their names there. None holds a user's text.
  [[nodiscard]] SqlTerms terms() const;

  // What follows the function's name in a call.
  [[nodiscard]] std::string arguments() const;
};

// Its values are stored, so they never change.
std::uint32_t checksum_of(std::string_view text);

std::string postgres_script(const SqlFunction& function);
std::string mysql_script(const SqlFunction& function);

}  // namespace idmint::cli
