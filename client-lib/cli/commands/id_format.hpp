#pragma once

#include "client-lib/cli/commands/commands.hpp"
#include "client-lib/cli/input/pasted_id.hpp"
#include "client-lib/cli/input/time_reader.hpp"
#include "protocol/ids/layout.hpp"

namespace idmint::cli {

// The layout that `decode`, `range` and `backfill` work in.
struct IdFormat {
  Layout layout;
  std::string label;  // names the layout, and whatever was changed from its preset
  bool uuid7 = false;
  bool ulid = false;            // with `uuid7`: any 128 bits that start with a time, whatever their version
  bool nodes_in_store = false;  // the daemon can say who holds a node number

  // The generator's text form.
  Spelling spelling = Spelling::plain;
  std::string prefix;

  std::string assumption;  // a note for the user, if the layout is a guess

  [[nodiscard]] std::string text_of(const Id& id) const { return PastedId{id, spelling, prefix}.text(); }
};

// If the flags name no layout, it is that of the daemon's snowflakes, where that can be learnt.
IdFormat choose_format(const Target& target, const FormatFlags& flags);

// Nothing without --zone.
std::optional<Zone> choose_zone(const FormatFlags& flags);

// With --zone and --date-order.
TimeReader time_reader_for(const FormatFlags& flags);

}  // namespace idmint::cli
