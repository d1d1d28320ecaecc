#pragma once

#include <variant>

#include "client-lib/cli/commands/commands.hpp"
#include "protocol/ids/layout.hpp"
#include "protocol/ids/uuid.hpp"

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

using Id = std::variant<std::uint64_t, UuidBytes>;

// Reads an ID as people paste it, among quotes, spaces or braces. Nothing for blank text. Throws BadInput.
std::optional<Id> read_pasted_id(std::string_view text);

}  // namespace idmint::cli
