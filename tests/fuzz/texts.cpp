// Times, durations, names, pasted IDs, text forms, tables and logs. The first byte chooses among them.
#include "client-lib/cli/decode/id_finder.hpp"
#include "client-lib/cli/input/table_reader.hpp"
#include "protocol/base/text.hpp"
#include "protocol/base/time.hpp"
#include "protocol/wire/names.hpp"
#include "tests/fuzz/styles.hpp"
#include "tests/fuzz/target.hpp"

namespace idmint {
namespace {

constexpr UnixMs now{1'796'083'200'000ms};

// Everything that a reader makes of a text, as one string.
struct Transcript final : cli::RowHandler {
  std::string text;

  void take(std::uint64_t /*line*/, std::span<const std::string_view> cells) override {
    text += cli::read_any_id(cells[0])->text() + '\n';
  }
  void skip(std::uint64_t line, Why why) override {
    text += fmt::format("{}: {}\n", line, static_cast<int>(why));
  }
  void fail(std::uint64_t /*line*/, std::string_view message) override { text += message; }
};

void feed(auto& reader, std::string_view text, std::size_t piece_bytes) {
  for (std::size_t at = 0; at < text.size(); at += piece_bytes) reader.feed(text.substr(at, piece_bytes));
  reader.finish();
}

std::string table_in(std::string_view text, std::vector<std::string> columns, std::size_t piece_bytes) {
  Transcript rows;
  cli::TableReader reader{std::move(columns), rows};
  feed(reader, text, piece_bytes);
  return rows.text;
}

cli::Decoded decode(const cli::PastedId& id) {
  static const cli::Decoder decoder{{}, true, {}};
  return decoder.decode(id);
}

// Whatever is found must decode.
std::string ids_in(std::string_view text, std::size_t piece_bytes) try {
  std::string ids;
  cli::IdFinder finder{{}, false, now, [&](const cli::PastedId& id) { ids += decode(id).id + '\n'; }};
  feed(finder, text, piece_bytes);
  return ids;
} catch (const BadInput&) {
  std::abort();
}

// Where the reads of the input end must change nothing.
void check_table(std::string_view text, const std::vector<std::string>& columns) {
  require(table_in(text, columns, 1) == table_in(text, columns, text.size()));
}

void check_typed_time(std::string_view text, std::optional<cli::DateOrder> order) {
  cli::TimeReader times{Zone{"Europe/Berlin"}, order};
  const UnixMs time = times.read_one(text, now);
  if (time >= UnixMs{} && time <= end_of_time) require(times.read_one(format_time(time), now) == time);
}

// A line is a time or else is skipped, and no message has a control character.
void check_times(std::string_view text) {
  struct Times final : cli::RowHandler {
    cli::TimeReader times{Zone{"Europe/Berlin"}};
    std::uint64_t last_taken = 0;

    void take(std::uint64_t line, std::span<const std::string_view> cells) override {
      const Zone::Instants instants = times.read(cells[0]);
      require(instants.first <= instants.last);
      last_taken = line;
    }
    void skip(std::uint64_t line, Why /*why*/) override { require(line != last_taken); }
    void fail(std::uint64_t line, std::string_view message) override {
      require(line != last_taken && is_printable(message));
    }
  } rows;
  cli::TableReader reader{{}, rows};
  feed(reader, text, text.size());
}

void check_ulid(std::string_view text) {
  const auto id = cli::read_as_ulid(text);
  if (id) require(cli::read_any_id(id->text(), id->spelling == cli::Spelling::base32)->value == id->value);
}

void check_pasted_id(std::string_view text) {
  const auto id = cli::read_any_id(text);
  if (!id) return;
  require(cli::read_any_id(id->text(), id->spelling == cli::Spelling::base32)->value == id->value);
  require(is_printable(decode(*id).id));
}

// Whatever a style reads, it writes in a way that it reads as the same ID.
void check_text_forms(std::string_view text) {
  using Text = IdStyle::Text;
  for (const IdStyle& style : {IdStyle{}, IdStyle{Form::integer, Text::base32}})
    if (const auto number = style.read_number(text)) check_writing(style, *number);
  for (const IdStyle& style :
       {IdStyle{Form::uuid7}, IdStyle{Form::uuid7, Text::ulid}, IdStyle{Form::uuid7, Text::type_id},
        IdStyle{.form = Form::uuid7, .text = Text::type_id, .before = "a_"}})
    if (const auto uuid = style.read_uuid(text)) require(style.read_uuid(style.text_of(*uuid)) == uuid);
}

// The first byte is a serial's width, and the first | stands for its count.
void check_serial(std::string_view text) {
  const std::size_t count_at = text.find('|', 1);
  if (count_at == std::string_view::npos) return;
  const IdStyle style{.text = IdStyle::Text::serial,
                      .width = static_cast<std::uint8_t>(text.front()),
                      .before = std::string{text.substr(1, count_at - 1)},
                      .after = std::string{text.substr(count_at + 1)}};
  if (style.is_valid()) check_writing(style, max_id);
}

}  // namespace

void fuzz(std::string_view input) {
  if (input.empty()) return;
  const std::string_view text = input.substr(1);
  switch (input.front()) {
    case 't': return require(parse_time(format_time(parse_time(text))) == parse_time(text));
    case 'd':
      require(!format_roughly(parse_duration(text)).empty());
      return require(parse_duration(format_duration(parse_duration(text))) == parse_duration(text));
    case 'o':
      return require(parse_utc_offset(format_utc_offset(parse_utc_offset(text))) == parse_utc_offset(text));
    case 'n': return require(check_name(text) || printable(text) == text);
    case 'T': return check_typed_time(text, {});
    case 'M': return check_typed_time(text, cli::DateOrder::month_first);
    case 'L': return check_times(text);
    case 'u': return check_ulid(text);
    case 'l': return check_table(text, {});
    case 'c': return check_table(text, {"id"});
    case '2': return check_table(text, {"2", "1"});
    case 'f': return require(ids_in(text, 1) == ids_in(text, text.size()));
    case 'r': return check_text_forms(text);
    case 's': return check_serial(text);
    default: return check_pasted_id(text);
  }
}

}  // namespace idmint
