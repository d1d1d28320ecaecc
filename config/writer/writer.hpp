#pragma once

#include <string>

#include <nlohmann/json_fwd.hpp>

#include "config/config.hpp"

// The opposite of the reader. Neither function ever gives a password.
namespace idmint::config {

// The settings in effect, defaults included, under the config's own keys. A setting that has no value is left
// out. Nothing says where a setting came from, so two configs mean the same if their data is equal. Mind that
// ordered_json's == also compares the order of keys, and so of the generators and the stores.
nlohmann::ordered_json settings_of(const Config& config);

// The same as one config file, from which the reader gets the same settings.
std::string to_yaml(const Config& config);

}  // namespace idmint::config
