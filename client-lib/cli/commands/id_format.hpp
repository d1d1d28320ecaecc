#pragma once

#include <string>

#include "client-lib/cli/commands/commands.hpp"
#include "protocol/ids/layout.hpp"

namespace idmint::cli {

// The layout that `decode` and `range` work in.
struct IdFormat {
  Layout layout;
  std::string label;  // names the layout, and whatever was changed from its preset
  bool uuid7 = false;
  bool nodes_in_store = false;  // the daemon can say who holds a node number
};

// Asks the daemon only for --generator.
IdFormat choose_format(const Target& target, const FormatFlags& flags);

}  // namespace idmint::cli
