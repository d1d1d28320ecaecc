#pragma once

#include "client-lib/cli/commands/ids.hpp"

namespace idmint::cli {

// Throws std::runtime_error if the daemon has used this node number or could claim it. Whatever could not be
// checked is said on standard error.
void check_node_is_spare(const Target& target, const Layout& layout, std::uint64_t node);

}  // namespace idmint::cli
