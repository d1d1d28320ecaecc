#pragma once

#include <optional>

#include "config/config.hpp"

// What idmintd can be told to do. Each throws, with cause and cure, when it refuses.
namespace idmint {

int run_daemon(const config::Config& config);
void init_state(const config::Config& config, std::optional<UnixMs> not_before);
void check_config(const config::Config& config);

// Only says what it would do, unless `confirmed`.
void rewind_state(const config::Config& config, bool confirmed);

}  // namespace idmint
