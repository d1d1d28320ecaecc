#pragma once

#include <optional>
#include <vector>

#include "config/config.hpp"
#include "config/reader/section.hpp"

namespace idmint::config {

// Reads `generators`. Without it, there is one of each type. uuid4 is always among them.
std::vector<Generator> read_generators(const std::optional<Section>& section,
                                       const std::vector<Store>& stores);

}  // namespace idmint::config
