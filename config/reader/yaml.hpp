#pragma once

#include <string>
#include <string_view>

#include <yaml-cpp/yaml.h>

namespace idmint::config {

// Reads one YAML document of bounded size and depth, in UTF-8 or UTF-16. Throws BadInput, with the line.
YAML::Node parse_yaml(std::string_view bytes, const std::string& file);

}  // namespace idmint::config
