#pragma once

#include <vector>

#include "config/config.hpp"
#include "config/reader/section.hpp"

namespace idmint::config {

// Reads `node`: a number, values for the node fields of a snowflake layout, or a pool in a store.
Node read_node(const Section& section, const Config& config);

// Throws BadInput unless the node number fits every snowflake layout. It is never masked.
void check_node_fits(const Node& node, const std::vector<Generator>& generators);

}  // namespace idmint::config
