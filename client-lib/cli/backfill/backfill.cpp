#include "client-lib/cli/backfill/node_check.hpp"
#include "client-lib/cli/backfill/tick_slots.hpp"
#include "client-lib/cli/input/characters.hpp"
#include "client-lib/cli/input/pipe.hpp"
#include "client-lib/cli/input/table_reader.hpp"
#include "client-lib/cli/terminal/output.hpp"
#include "protocol/ids/form.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::cli {
namespace {

std::uint64_t choose_node(const IdFormat& format, const Text& flag) {
  if (format.uuid7) return 0;  // Random bits keep UUIDs apart.
  if (format.layout.max_node() == 0) {
    throw BadInput(
        "the layout {} has no node number, so nothing would keep these IDs apart from others; use a "
        "snowflake "
        "or uuid7 generator",
        format.label);
  }
  if (!flag) throw BadInput("give --node N, with a node number that no host has used or will use");
  return read_flag("--node", *flag,
                   [&](std::string_view text) { return parse_number(text, 0, format.layout.max_node()); });
}

std::uint64_t read_key(std::string_view text) {
  const auto number = to_number(unwrap(text));
  if (!number) throw BadInput("the key {} is not a whole number; check --key-column", quote(text));
  return *number;
}

// The key of all rows, if it is in the generator's name. 0 if there is none, or each row has its own.
std::uint64_t choose_key(const Layout& layout, const Text& generator, const BackfillFlags& flags) {
  const std::string_view key = generator ? split_name(*generator).key : "";
  const Field* field = layout.caller_field();
  if (field == nullptr && (flags.key_column || !key.empty()))
    throw BadInput("the layout has no @field for a key to fill; leave the key out");
  if (field != nullptr && flags.key_column.has_value() == !key.empty()) {
    throw BadInput(
        "the layout's {} needs one value for each row; give either --column and --key-column, or one key for "
        "all "
        "rows, like --generator NAME:21",
        field->name);
  }
  if (key.empty()) return 0;
  return read_flag("--generator", key,
                   [](std::string_view text) { return parse_number(text, 0, UINT64_MAX); });
}

// Prints one line for each row, so that the output can be laid beside the input. It is empty if the row gets
// no ID.
class BackfillCommand final : public RowHandler {
 public:
  BackfillCommand(IdFormat format, std::optional<Zone> zone, std::uint64_t node, std::uint64_t key)
      : format_(std::move(format)),
        times_(std::move(zone)),
        node_(node),
        key_(key),
        slots_(format_.layout.sequence().max()) {}

  int run(std::vector<std::string> columns) {
    TableReader table{std::move(columns), *this};
    pipe_.read_into(table);
    note_count(gaps_, "empty lines among the times, which got no ID");
    note_count(ambiguous_, "times that came twice, as clocks went back, and were taken as the first");
    note_count(moved_, fmt::format("rows whose tick was full, and whose IDs are dated up to {} later",
                                   format_duration(most_moved_ * format_.layout.tick())));
    return pipe_.finish();
  }

 private:
  void take(std::span<const std::string_view> cells) override {
    const Zone::Instants time = times_.read(cells[0]);
    const std::uint64_t key = cells.size() > 1 ? read_key(cells[1]) : key_;
    const Layout& layout = format_.layout;
    const TickSlots::Slot slot = take_slot(time.first);
    append_id(layout.with_caller_value(layout.compose(slot.tick, node_, slot.sequence), key));
    ambiguous_ += time.first != time.last ? 1 : 0;
    gaps_ += std::exchange(blanks_, 0);
    has_ids_ = true;
  }

  void skip(std::uint64_t line, Why why) override {
    if (why == Why::null) fail(line, "this row has no time; export one for it, as with COALESCE");
    if (why == Why::blank && has_ids_) ++blanks_;
    pipe_.output() += '\n';
  }

  void fail(std::uint64_t line, std::string_view message) override { pipe_.fail(line, message); }

  TickSlots::Slot take_slot(UnixMs time) {
    const Layout& layout = format_.layout;
    if (time < layout.epoch()) {
      throw BadInput("{} is before the epoch, {}; export the epoch for such rows, or use an earlier one",
                     format_time(time), format_time(layout.epoch()));
    }
    const UnixMs latest = wall_clock() + future_beyond;
    if (time > latest)
      throw BadInput("{} is in the future; check the row, the zone and this host's clock", format_time(time));

    const Tick wanted = layout.tick_at(time);
    const TickSlots::Slot slot = slots_.take(wanted);
    if (slot.tick >= layout.end_tick()) {
      throw BadInput("the layout ends at {}, with no room for {}; use another layout or a later epoch",
                     format_time(layout.start_of(layout.end_tick())), format_time(time));
    }
    if (layout.start_of(slot.tick) > latest)
      throw BadInput("every tick from {} until now is full; use another node number for the rest",
                     format_time(time));
    moved_ += slot.tick != wanted ? 1 : 0;
    most_moved_ = std::max(most_moved_, slot.tick - wanted);
    return slot;
  }

  void append_id(std::uint64_t value) {
    std::string& out = pipe_.output();
    if (format_.uuid7) {
      out += format_.text_of(complete_uuid(Form::uuid7, value).bytes());
    } else if (format_.spelling != Spelling::plain) {
      out += format_.text_of(value);
    } else {
      const fmt::format_int digits{value};
      out.append(digits.data(), digits.size());
    }
    out += '\n';
  }

  void note_count(std::uint64_t count, std::string_view what) {
    if (count > 0) pipe_.note(fmt::format("{}: {}", what, with_commas(count)));
  }

  IdFormat format_;
  TimeReader times_;
  std::uint64_t node_;
  std::uint64_t key_;
  TickSlots slots_;
  Pipe pipe_;

  bool has_ids_ = false;
  std::uint64_t blanks_ = 0;  // since the last ID; those that end the input are no gap
  std::uint64_t gaps_ = 0;
  std::uint64_t ambiguous_ = 0;
  std::uint64_t moved_ = 0;
  Tick most_moved_ = 0;
};

}  // namespace

int backfill(const Target& target, const FormatFlags& format_flags, const BackfillFlags& flags) {
  std::optional<Zone> zone = choose_zone(format_flags);
  IdFormat format = choose_format(target, format_flags);
  const std::uint64_t node = choose_node(format, flags.node);
  const std::uint64_t key = choose_key(format.layout, format_flags.generator, flags);
  if (!format.uuid7) check_node_is_spare(target, format.layout, node);

  std::vector<std::string> columns;
  for (const Text& column : {flags.column, flags.key_column})
    if (column) columns.push_back(*column);
  return BackfillCommand{std::move(format), std::move(zone), node, key}.run(std::move(columns));
}

}  // namespace idmint::cli
