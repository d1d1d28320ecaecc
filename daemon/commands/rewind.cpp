

#include "daemon/core/config_check/rewind.hpp"
#include "daemon/commands/commands.hpp"
#include "daemon/core/config_check/config_check.hpp"
#include "daemon/runtime/system_clock.hpp"

namespace idmint::commands {

void rewind_state(const config::Config& config, const std::vector<std::string>& drop_floors, bool confirmed) {
  if (config.state == config::State::ephemeral)
    throw BadInput(
        "with `state: ephemeral` there is nothing to rewind; correct the clock, and restart idmintd");
  // No machine is named, since an admin's shell may lack the service's IDMINT_MACHINE_ID. The next start
  // compares it.
  disk::StateDirectory directory = open_directory(
      config, confirmed ? disk::StateDirectory::Access::own : disk::StateDirectory::Access::inspect);
  disk::StateCopies copies{directory};
  const core::RewindPlan plan =
      core::plan_rewind(config, state_of(config, copies), runtime::wall_time(), drop_floors);
  fmt::print("{}\n", plan.explanation);
  std::fflush(stdout);  // It also explains a refusal below.
  const core::Snapshot state = core::apply_config(config, plan.state, runtime::wall_time());
  if (confirmed) copies.save(state);
  fmt::print("{}\n",
             confirmed
                 ? "Done. Start idmintd with this config."
                 : "Nothing was changed. Check the clock, stop idmintd, and run this again with --yes.");
}

}  // namespace idmint::commands
