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

// Reads one generator's `text` and `prefix`, or its `format`.
std::optional<TextForm> read_text_form(const Section& section, Type type);
std::uint64_t read_serial_start(const Section& entry, const SerialFormat& format);

// Reads `node`: a number, values for the node fields of a snowflake layout, or a pool in a store.
Node read_node(const Section& section, const Config& config);

// Throws BadInput unless the node number fits every snowflake layout. It is never masked.
void check_node_fits(const Node& node, const std::vector<Generator>& generators);

std::vector<Store> read_stores(const Section& section);

// The store that `entry` names.
const Store& find_store(const Section& entry, const std::vector<Store>& stores);

// The names under `retired`, none of which may be a generator still.
std::vector<std::string> read_retired(const Documents& root, const std::vector<Generator>& generators);

// Reads password_file and password_credential, as `listen` and each store have them.
struct PasswordSource {
  std::string file;
  std::string credential;
};
PasswordSource read_password_source(const Section& section);

Listen read_listen(const Section& section);

// Gives nothing for "off". Throws BadInput.
std::optional<HostPort> parse_listen_address(std::string_view text);

// Keeps the generators, and drops all that ties the config to a real host or fleet.
void adapt_for_development(Config& config);

}  // namespace idmint::config
