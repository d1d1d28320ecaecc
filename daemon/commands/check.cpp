#include <cstdio>

#include "daemon/commands/commands.hpp"
#include "daemon/commands/service_check.hpp"
#include "daemon/core/config_check/config_check.hpp"
#include "daemon/core/nodes/pool_move.hpp"
#include "daemon/runtime/system_clock.hpp"
#include "daemon/server/listeners.hpp"
#include "daemon/server/login.hpp"
#include "daemon/stores/store.hpp"

namespace idmint::commands {

void check_config(const config::Config& config, CheckOptions options) {
  const UnixMs now = runtime::wall_time();
  const std::optional<core::Snapshot> saved = peek_at_state(config, false);
  const core::Snapshot before = saved.value_or(core::fresh_state(now, std::nullopt));
  const core::Snapshot state = core::apply_config(config, before, now);
  check_state_outlasts_pod(config, before);
  server::socket_group(config);
  if (config.listen.tcp) server::check_is_guarded(*config.listen.tcp, config);
  // A credential is there only under the service, so its absence here is no fault.
  if (config.listen.password.credential.empty()) server::Login::from(config);
  for (config::Store store : config.stores) {
    store.password.credential.clear();
    stores::make_store(store);
  }
  fmt::print("{} is valid{}.\n", config.file.empty() ? "The default config" : config.file,
             config.state == config::State::ephemeral
                 ? ", and needs no state"
                 : (saved ? ", and fits the state in " : "; there is no state yet in ") + config.state_dir);
  for (const std::string& file : config.drop_ins) fmt::print("  It includes {}.\n", file);

  std::vector<core::Finding> warnings = warnings_about(config, before, now);
  if (auto warning = files_closed_to_daemon(config)) warnings.push_back(*std::move(warning));
  const std::vector<std::string> faults =
      options.online ? check_stores(config, state, warnings) : std::vector<std::string>{};
  if (config.node.pool && !options.online &&
      state.host.pool->address != core::configured_pool(config).address) {
    warnings.push_back({"pool_moved",
                        "the store of node numbers has a new address, and snowflakes will be refused unless "
                        "it is the same store",
                        "`idmintd --check --online` finds out"});
  }
  for (const core::Finding& warning : warnings)
    fmt::print("Warning: {} ({}).\n", warning.text(), warning.code);
  if (std::ranges::any_of(warnings,
                          [](const core::Finding& warning) { return warning.code.ends_with("_given_up"); }))
    fmt::print(
        "Those figures grow while the old config runs. The log has the last ones after the reload or "
        "restart.\n");
  const bool lacks_node = config.needs_node() && !config.node.number && !config.node.pool;
  if (lacks_node)
    fmt::print(
        "No node number is set, so snowflake IDs will be refused; set `node:` to a number that no other host "
        "has.\n");

  std::fflush(stdout);
  if (!faults.empty()) throw BadInput(join(faults, "\n"));
  if (options.strict && (lacks_node || !warnings.empty()))
    throw BadInput("--strict takes each warning for a fault; see to those above");
}

}  // namespace idmint::commands
