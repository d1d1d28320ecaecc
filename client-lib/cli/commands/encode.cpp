#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "client-lib/cli/commands/commands.hpp"
#include "client-lib/cli/daemon.hpp"
#include "client-lib/cli/input/errors.hpp"
#include "client-lib/cli/input/pasted_id.hpp"
#include "client-lib/cli/input/pipe.hpp"
#include "client-lib/cli/input/table_reader.hpp"
#include "client-lib/cli/input/time_reader.hpp"
#include "client-lib/cli/terminal/output.hpp"
#include "protocol/ids/layout.hpp"
#include "protocol/ids/text_ids.hpp"

namespace idmint::cli {
namespace {

// Thirteen digits can be a number or base32. They are base32 if that reading is below this: if they start
// with a zero, or are an ID that the layout could have made by now.
std::uint64_t base32_bound(const LayoutReply& reply) {
  constexpr std::uint64_t least_without_a_zero = std::uint64_t{1} << 60U;
  if (reply.fields.empty()) return least_without_a_zero;
  const Layout layout{reply.fields, reply.epoch, reply.tick};
  return std::max(least_without_a_zero, layout.lower_bound(layout.tick_at(wall_clock() + max_clock_skew)));
}

class EncodeCommand final : public RowHandler {
 public:
  EncodeCommand(std::string_view name, const LayoutReply& layout)
      : name_(name), style_(layout.style), base32_bound_(base32_bound(layout)) {
    if (style_.text == IdStyle::Text::serial)
      throw BadInput("{} is a serial, which has only text and no number; store the text itself", quote(name));
  }

  void read_argument(const std::string& text) try { encode(text); } catch (const BadInput& error) {
    const bool is_file = ::access(text.c_str(), F_OK) == 0;
    pipe_.fail(0, is_file
                      ? fmt::format("{} is a file, not an ID; to read it, put < before its name", quote(text))
                      : error.what());
  }

  void read_table(const Text& column) {
    TableReader table{column ? std::vector{*column} : std::vector<std::string>{}, *this};
    pipe_.read_into(table);
  }

  int finish() {
    if (nulls_ > 0) pipe_.note(fmt::format("rows that have no ID, and so no line: {}", with_commas(nulls_)));
    // The text would hide their zeros. One real ID in thousands has those too, so a few are no sign.
    if (10 * rounded_ > encoded_) {
      pipe_.note(fmt::format(
          "numbers that look rounded: {}; if they came through a spreadsheet, export the column as text",
          with_commas(rounded_)));
    }
    return pipe_.finish();
  }

 private:
  void take(std::uint64_t /*line*/, std::span<const std::string_view> cells) override { encode(cells[0]); }
  void skip(std::uint64_t /*line*/, Why why) override { nulls_ += why == Why::null ? 1 : 0; }
  void fail(std::uint64_t line, std::string_view message) override { pipe_.fail(line, message); }

  void encode(std::string_view text) {
    const PastedId id = read(text);
    require_exact(id, text);
    require_own(id, text);
    ++encoded_;
    rounded_ += looks_rounded(id) ? 1 : 0;
    const auto* number = std::get_if<std::uint64_t>(&id.value);
    char* end = number != nullptr ? style_.write(*number, {}, line_.data())
                                  : style_.write(UuidHalves::of(std::get<UuidBytes>(id.value)), line_.data());
    pipe_.output().append(line_.data(), end) += '\n';
  }

  [[nodiscard]] PastedId read(std::string_view text) const {
    std::optional<PastedId> id = read_any_id(text, style_.text == IdStyle::Text::base32);
    if (id && id->spelling == Spelling::base32 && std::get<std::uint64_t>(id->value) >= base32_bound_)
      id = read_any_id(text);
    if (!id) throw BadInput("an argument is empty; give an ID");
    return *std::move(id);
  }

  // Refuses what can't be one of the generator's IDs.
  void require_own(const PastedId& id, std::string_view text) const {
    const auto* number = std::get_if<std::uint64_t>(&id.value);
    if (is_in_another_text_form(id)) {
      throw BadInput(
          "{} is in another text form than that of {}; check --generator, or give the number or "
          "UUID that `idmint decode` shows",
          quote(text), quote(name_));
    }
    if ((number != nullptr) != (style_.form == Form::integer)) {
      throw BadInput("{} is {}, and {} makes {}; check --generator", quote(text),
                     number != nullptr ? "a number" : "a UUID", quote(name_),
                     number != nullptr ? "UUIDs" : "integers");
    }
    if (number != nullptr && *number > max_id)
      throw BadInput("{} is wider than 63 bits, and no ID is; check for stray digits", quote(text));
  }

  [[nodiscard]] bool is_in_another_text_form(const PastedId& id) const {
    // A TypeID with no prefix is read as a ULID.
    const bool is_own_type_id =
        style_.text == IdStyle::Text::type_id && typeid_start(id.prefix) == style_.before;
    switch (id.spelling) {
      case Spelling::base32: return style_.text != IdStyle::Text::base32;
      case Spelling::ulid: return style_.text != IdStyle::Text::ulid && !is_own_type_id;
      case Spelling::type_id: return !is_own_type_id;
      default: return false;
    }
  }

  std::string_view name_;
  IdStyle style_;
  std::uint64_t base32_bound_;
  Pipe pipe_;
  std::array<char, max_text_bytes> line_{};
  std::uint64_t nulls_ = 0;
  std::uint64_t encoded_ = 0;
  std::uint64_t rounded_ = 0;
};

}  // namespace

int encode(const Target& target, const EncodeFlags& flags) {
  const std::string& name = flags.generator.value();
  read_flag("--generator", name, require_valid_name);
  const std::vector<std::string> ids = flags.ids.empty() ? std::vector<std::string>{"-"} : flags.ids;
  if (flags.column && std::ranges::count(ids, "-") == 0)
    throw BadInput("--column is for a table on standard input; leave out the IDs, and add < FILE");

  EncodeCommand command{name, ask_for_layout(target, name)};
  for (const std::string& id : ids) id == "-" ? command.read_table(flags.column) : command.read_argument(id);
  return command.finish();
}

}  // namespace idmint::cli
