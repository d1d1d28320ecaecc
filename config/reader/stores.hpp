#pragma once

#include <vector>

#include "config/config.hpp"
#include "config/reader/section.hpp"

namespace idmint::config {

std::vector<Store> read_stores(const Section& section);

// The store that `entry` names.
const Store& find_store(const Section& entry, const std::vector<Store>& stores);

}  // namespace idmint::config
