#include <unistd.h>

#include "client-lib/cli/commands/ids.hpp"
#include "client-lib/cli/daemon.hpp"
#include "client-lib/cli/terminal/output.hpp"
#include "protocol/base/text.hpp"
#include "protocol/ids/uuid.hpp"

namespace idmint::cli {
namespace {

std::string bound(const IdFormat& format, Tick tick) {
  const std::uint64_t value = format.layout.lower_bound(tick);
  return format.uuid7 ? format_uuid(make_uuid7(value, 0).bytes()) : std::to_string(value);
}

}  // namespace

int range(const Target& target, const FormatFlags& flags, UnixMs from, UnixMs to, bool json) {
  if (from > to) throw BadInput("--from is later than --to; swap them");
  const IdFormat format = choose_format(target, flags);
  const Layout& layout = format.layout;
  if (!layout.sorts_by_time())
    throw BadInput("IDs of this layout don't sort by time, as its time field is not the first");

  // A tick that the span only touches is taken whole, so that no ID of the span is missed.
  const std::string low = bound(format, layout.tick_at(from));
  const std::string high = from == to ? low : bound(format, layout.first_tick_from(to));
  if (json) {
    print(Json{{"from", low}, {"to", high}, {"layout", format.label}}.dump() + '\n');
    return 0;
  }
  print(fmt::format("{}\n{}\n", low, high));
  if (::isatty(STDOUT_FILENO) == 1) {
    const char* mark = format.uuid7 ? "'" : "";
    print(paint(Colour::dim, fmt::format("WHERE id >= {}{}{} AND id < {}{}{}  -- {}", mark, low, mark, mark,
                                         high, mark, format.label)) +
          '\n');
  }
  return 0;
}

}  // namespace idmint::cli
