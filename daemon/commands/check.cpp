#include "daemon/commands/commands.hpp"
#include "daemon/core/generators/config_check.hpp"
#include "daemon/runtime/system_clock.hpp"
#include "daemon/server/listener.hpp"
#include "daemon/stores/store.hpp"
#include "protocol/base/text.hpp"

namespace idmint::commands {

void check_config(const config::Config& config) {
  const std::optional<core::Snapshot> state = peek_at_state(config, false);
  core::apply_config(config, state.value_or(core::fresh_state(runtime::wall_time(), std::nullopt)),
                     runtime::wall_time());
  server::socket_group(config);
  // A credential is there only under the service, so its absence here is no fault.
  for (config::Store store : config.stores) {
    store.password_credential.clear();
    stores::make_store(store);
  }

  fmt::print("{} is valid{} in {}.\n", config.file.empty() ? "The default config" : config.file,
             state ? ", and fits the state" : "; there is no state yet", config.state_dir);
  for (const std::string& warning : core::likely_renames(config, state.value_or(core::Snapshot{})))
    fmt::print("Warning: {}.\n", warning);

  if (config.needs_node() && !config.node.number && !config.node.pool) {
    fmt::print(
        "No node number is set, so snowflake IDs will be refused; set `node:` to a number that no other host "
        "has.\n");
  }
}

}  // namespace idmint::commands
