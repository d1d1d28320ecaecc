#include "daemon/commands/commands.hpp"
#include "daemon/core/config_check/config_check.hpp"
#include "daemon/runtime/system_clock.hpp"
#include "protocol/base/text.hpp"

namespace idmint::commands {

void init_state(const config::Config& config, std::optional<UnixMs> not_before) {
  if (config.state == config::State::ephemeral) {
    if (not_before) throw BadInput("with `state: ephemeral` nothing keeps --not-before; use start_after");
    fmt::print("The state is ephemeral, so there is nothing to create.\n");
    return;
  }
  if (const auto existing = peek_at_state(config, not_before.has_value())) {
    if (not_before > existing->host.watermark) {
      throw BadInput(
          "the state in {} is valid, so it was left alone and --not-before was not applied; use "
          "`idmint raise` or, if that state came from a backup, `idmint adopt --restored`",
          config.state_dir);
    }
    fmt::print("The state in {} exists, and was left alone.\n", config.state_dir);
    return;
  }

  const core::Snapshot state =
      core::apply_config(config, core::fresh_state(runtime::wall_time(), not_before), runtime::wall_time());
  disk::StateDirectory::make(config.state_dir);
  check_state_outlasts_pod(config, state);
  create_state(config, state);
  fmt::print("Created the state in {}.\n", config.state_dir);
  if (!not_before) return;
  fmt::print("No ID will be dated before {}.\n", format_time(state.host.watermark));
  if (const Millis lead = state.host.watermark - runtime::wall_time(); lead > 1h) {
    fmt::print(
        "Warning: that is {} ahead of the clock. If it is a mistake, remove this state before you start "
        "idmintd.\n",
        format_roughly(lead));
  }
  for (const config::Generator& generator : config.generators) {
    if (!generator.has_local_counter() || generator.traits().is_daily() || generator.lacks_scope()) continue;
    fmt::print("The {} {} waits for `idmint raise {} --above N`, where N is its highest ID under any key.\n",
               name_of(generator.type), quote(generator.name), generator.name);
  }
}

}  // namespace idmint::commands
