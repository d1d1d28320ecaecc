#include "client-lib/cli/input/highest_ids.hpp"

#include <fcntl.h>

#include <cerrno>

#include "client-lib/cli/input/characters.hpp"
#include "client-lib/cli/input/errors.hpp"
#include "client-lib/cli/input/pasted_id.hpp"
#include "client-lib/cli/input/pipe.hpp"
#include "client-lib/cli/input/table_lines.hpp"
#include "client-lib/cli/input/table_reader.hpp"
#include "protocol/base/descriptor.hpp"
#include "protocol/base/text.hpp"
#include "protocol/ids/run.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::cli {
namespace {

// `mysql -B` and PostgreSQL's COPY double each backslash.
std::string without_doubled_backslashes(std::string text) {
  for (std::size_t at = 0; (at = text.find("\\\\", at)) != std::string::npos; ++at) text.erase(at, 1);
  return text;
}

// Nothing unless the line has two cells, of which one is in quotes.
std::optional<HighestId> split_quoted(std::string_view line) {
  if (!line.starts_with('"') && !line.ends_with('"')) return std::nullopt;
  for (const char separator : separators) {
    std::vector<std::string> cells = cells_of(line, separator);
    if (cells.size() == 2) return HighestId{std::move(cells.front()), std::move(cells.back())};
  }
  return std::nullopt;
}

// Without quotes, the ID is what follows the last separator, since many exports leave a key's commas bare.
HighestId split_line(std::string_view line) {
  line = trim(line);
  if (line.starts_with('|')) line = trim(line.substr(1));
  while (!line.empty() && separators.find(line.back()) != std::string_view::npos)
    line = trim(line.substr(0, line.size() - 1));
  if (auto row = split_quoted(line)) return *std::move(row);

  // A tab is never part of a name.
  const std::size_t tab = line.find('\t');
  const std::size_t end = tab != std::string_view::npos ? tab : line.find_last_of(separators);
  if (end == std::string_view::npos) return {std::string{line}, ""};
  const std::string name{trim(line.substr(0, end))};
  const std::string id{trim(line.substr(end + 1))};
  if (end == tab) return {without_doubled_backslashes(name), without_doubled_backslashes(id)};

  const std::size_t earlier = name.find_last_of(line[end] == '|' ? "|" : separators);
  if (earlier != std::string::npos && only_digits(unwrap(std::string_view{name}.substr(earlier + 1)))) {
    throw BadInput(
        "{} has more than two cells, so its ID is unclear; export just the name and the ID, and put quotes "
        "around a cell that has a separator in it",
        quote(line));
  }
  return {name, id};
}

std::optional<std::uint64_t> to_decimal_id(std::string_view text) try {
  // A database prints the NUMERIC 52 as 52.000.
  const bool may_have_decimals = text.substr(leading(text, is_digit)) == ".000";
  if (const auto number = to_grouped_number(text); number && !may_have_decimals) return number;
  const std::optional<PastedId> id = read_any_id(text);
  if (!id || (id->spelling != Spelling::plain && id->spelling != Spelling::floating)) return std::nullopt;
  require_exact(*id, text);
  const auto* number = std::get_if<std::uint64_t>(&id->value);
  return number != nullptr ? std::optional{*number} : std::nullopt;
} catch (const Unrecognised&) {
  return std::nullopt;  // Its message offers forms that no sequence has.
}

std::string read_number(const std::string& text) {
  const auto number = to_decimal_id(unwrap(text));
  if (number && *number <= max_id) return std::to_string(*number);
  throw BadInput("{} is not an ID of a sequence; give a number from 0 to {}, in plain digits", quote(text),
                 max_id);
}

void check_serial(const HighestId& row, const SerialFormat& format) {
  const std::string_view key = split_name(row.name).key;
  const auto reading = format.read(row.id);
  if (reading && (key.empty() || key == reading->key)) return;
  if (const auto count = to_number(row.id); !reading && count && *count <= Serial::max_count) {
    if (*count == 0 || !key.empty() || !format.has_key()) return;
    throw BadInput("each key of {0} counts by itself; give a whole ID, or a line for each {0}:KEY", row.name);
  }
  throw BadInput("{} is not an ID of {}, whose format is {}; give one, or a count in the present period",
                 quote(row.id), quote(row.name), quote(format.text()));
}

class HighestIdReader final : public RowHandler {
 public:
  HighestIdReader(const StoredGenerators& generators, Pipe& pipe) : generators_(generators), pipe_(pipe) {}

  void take(std::uint64_t line, std::span<const std::string_view> cells) override {
    HighestId row = split_line(cells.front());
    try {
      check(row);
    } catch (const BadInput& error) {
      if (!could_be_header(row)) throw BadInput(error.what());
      if (rows.empty() || row.id.empty()) throw Unrecognised(error.what());
      // The results of several queries are often joined, each with a header of its own.
      return pipe_.note(fmt::format("line {}: {} is taken for a header", line, quote(cells.front())));
    }
    rows.push_back(std::move(row));
  }

  void skip(std::uint64_t line, Why why) override {
    if (why == Why::null) fail(line, "it has neither a name nor an ID; check the query");
  }
  void fail(std::uint64_t line, std::string_view message) override { pipe_.fail(line, message); }
  [[nodiscard]] bool splits_lines() const override { return true; }

  std::vector<HighestId> rows;

 private:
  void check(HighestId& row) const {
    if (row.id.empty())
      throw BadInput("{} has no ID; write lines like NAME,ID, with 0 if none was used", quote(row.name));
    require_valid_name(row.name);
    const std::string_view name = split_name(row.name).generator;
    const auto generator = generators_.find(name);
    if (generator == generators_.end()) {
      if (only_digits(name)) throw BadInput("{} stands where a name should; write lines like NAME,ID", name);
      throw BadInput("{} is not a sequence or a serial in this store{}", quote(name),
                     did_you_mean(name, texts_of(generators_, &StoredGenerators::value_type::first)));
    }
    if (is_null(row.id)) row.id = "0";  // the highest ID of an empty table
    if (const auto& format = generator->second) return check_serial(row, *format);
    row.id = read_number(row.id);
  }

  // A database heads a column with its expression, so `SELECT 'users', coalesce(max(id), 0)` has a header
  // that starts with a generator's name, and has a digit.
  [[nodiscard]] bool could_be_header(const HighestId& row) const {
    if (row.id.ends_with(')') && to_lower(row.name + row.id).find("max(") != std::string::npos) return true;
    if (generators_.contains(split_name(row.name).generator)) return false;
    return std::ranges::none_of(row.id, is_digit);
  }

  const StoredGenerators& generators_;
  Pipe& pipe_;
};

}  // namespace

std::vector<HighestId> read_highest_ids(const std::string& path, const StoredGenerators& generators) {
  const Descriptor file{path == "-" ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  if (!file) throw BadInput("cannot open {}: {}; check the path", quote(path), error_text(errno));
  Pipe pipe{file.get()};
  HighestIdReader reader{generators, pipe};
  TableReader table{{}, reader};
  pipe.read_into(table);
  if (pipe.finish() != 0) throw BadInput("nothing was changed; correct those lines, and run this again");
  if (reader.rows.empty())
    throw BadInput("the input has no line like NAME,ID, so nothing was changed; check the query");
  return std::move(reader.rows);
}

}  // namespace idmint::cli
