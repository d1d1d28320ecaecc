#pragma once

#include <optional>
#include <vector>

#include "config/config.hpp"
#include "config/reader/documents.hpp"
#include "config/reader/section.hpp"

// The readers of the config's main parts.
namespace idmint::config {

// Reads `generators`. Unless the main file lists any, there is also one of each type that the state allows.
// uuid4 is always among them.
std::vector<Generator> read_generators(const Documents& root, const std::vector<Store>& stores, State state);

// Reads `node`: a number, values for the node fields of a snowflake layout, or a pool in a store.
Node read_node(const Section& section, const Config& config);

// Throws BadInput unless the node number fits every snowflake layout. It is never masked.
void check_node_fits(const Config& config);

std::vector<Store> read_stores(const Section& section);

// The store that `entry` names.
const Store& find_store(const Section& entry, const std::vector<Store>& stores);

// The names under `retired`, none of which may be a generator still.
std::vector<std::string> read_retired(const Documents& root, const std::vector<Generator>& generators);

// Reads and checks password_file and password_credential, for `listen` or a store.
PasswordSource read_password_source(const Section& section);

}  // namespace idmint::config
