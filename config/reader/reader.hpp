#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "config/config.hpp"

namespace idmint::config {

inline constexpr std::string_view default_file = "/etc/idmint/idmint.yaml";

// A setting from a flag or the environment, which overrides the file.
struct Override {
  std::string text;
  std::string origin;
};

struct Overrides {
  std::optional<Override> socket;
  std::optional<Override> state_dir;
  std::optional<Override> node;
  std::optional<Override> tcp;
  std::optional<Override> http;
  bool development = false;
};

// Both throw BadInput, naming the file and line.
Config parse_config(std::string_view bytes, const std::string& file, const Overrides& overrides = {});

// With no `file`, reads the default one if it exists, except in development.
Config load_config(const std::optional<std::string>& file, const Overrides& overrides);

// Throws BadInput unless every generator uses a store or is a UUID.
void check_needs_no_state(const Config& config);

}  // namespace idmint::config
