#include <unistd.h>

#include "client-lib/cli/commands/id_format.hpp"
#include "client-lib/cli/daemon.hpp"
#include "client-lib/cli/input/characters.hpp"
#include "client-lib/cli/terminal/output.hpp"

namespace idmint::cli {
namespace {

TimeReader::Span read_span(const RangeFlags& flags, TimeReader times) {
  const UnixMs now = wall_clock();
  if (flags.day)
    return read_flag("--day", *flags.day, [&](std::string_view text) { return times.read_day(text, now); });
  if (!flags.from) throw BadInput("give --from TIME or --day DATE; see `idmint range --help`");

  const auto read_time = [&](std::string_view text) { return times.read_one(text, now); };
  const UnixMs from = read_flag("--from", *flags.from, read_time);
  const UnixMs to = flags.to ? read_flag("--to", *flags.to, read_time) : now;
  if (from > to && !flags.to) throw BadInput("--from is in the future; give --to as well");
  if (from > to) throw BadInput("--from is later than --to; swap them");
  return {from, to};
}

// Databases quote names in different ways, so none is quoted here, and only what is a name in all is taken.
void check_column(std::string_view column) {
  const auto is_plain = [](char c) { return is_letter_or_digit(c) || c == '_' || (c & 0x80) != 0; };
  for (std::size_t from = 0; from <= column.size();) {
    std::string_view name = column.substr(from, column.find('.', from) - from);
    from += name.size() + 1;
    const bool quoted = name.size() > 2 && name.front() == name.back() && (name[0] == '"' || name[0] == '`');
    if (quoted) name = name.substr(1, name.size() - 2);
    const auto is_allowed = [&](char c) { return is_plain(c) || (quoted && (c == ' ' || c == '-')); };
    if (name.empty() || (!quoted && is_digit(name[0])) || !std::ranges::all_of(name, is_allowed) ||
        !is_printable(name)) {
      throw BadInput("--sql: {} is not a column's name; write it like id, orders.id or '\"Order Id\"'",
                     quote(column));
    }
  }
}

std::string bound_text(const IdFormat& format, std::uint64_t bound) {
  if (!format.uuid7) return format.text_of(bound);
  // A ULID has no version, so those of a millisecond start at zero.
  const UuidHalves least_ulid{bound >> uuid7_counter_bits << 16U, 0};
  return format.text_of((format.ulid ? least_ulid : make_uuid7(bound, 0)).bytes());
}

std::string condition(const IdFormat& format, std::string_view column, std::uint64_t low,
                      std::uint64_t high) {
  if (format.uuid7 || format.spelling != Spelling::plain) {
    return fmt::format("{0} >= '{1}' AND {0} < '{2}'", column, bound_text(format, low),
                       bound_text(format, high));
  }
  // The bound at the end of a layout is one more than a BIGINT holds.
  if (low > max_id) return fmt::format("{} > {}", column, max_id);
  if (high > max_id) return fmt::format("{0} >= {1} AND {0} <= {2}", column, low, max_id);
  return fmt::format("{0} >= {1} AND {0} < {2}", column, low, high);
}

}  // namespace

int range(const Target& target, const FormatFlags& format_flags, const RangeFlags& flags, bool json) {
  if (flags.sql) check_column(*flags.sql);
  const auto [from, to] = read_span(flags, time_reader_for(format_flags));
  const IdFormat format = choose_format(target, format_flags);
  if (!format.assumption.empty()) complain(format.assumption);
  const Layout& layout = format.layout;
  if (!layout.sorts_by_time()) {
    throw BadInput(
        "IDs of this layout don't sort by time, as its time field is not the first; select by a column of "
        "times");
  }

  // A tick that the span only touches is taken whole, so that no ID of the span is missed.
  const std::uint64_t low = layout.lower_bound(layout.tick_at(from));
  const std::uint64_t high = from == to ? low : layout.lower_bound(layout.first_tick_from(to));
  const std::string sql = condition(format, flags.sql.value_or("id"), low, high);
  if (json) {
    Json bounds{
        {"from", bound_text(format, low)}, {"to", bound_text(format, high)}, {"layout", format.label}};
    if (flags.sql) bounds["sql"] = sql;
    print(bounds.dump() + '\n');
  } else if (flags.sql) {
    print(sql + '\n');
  } else {
    print(fmt::format("{}\n{}\n", bound_text(format, low), bound_text(format, high)));
    if (::isatty(STDOUT_FILENO) == 1)
      print(paint(Colour::dim, fmt::format("WHERE {}  -- {}", sql, format.label)) + '\n');
  }
  return 0;
}

}  // namespace idmint::cli
