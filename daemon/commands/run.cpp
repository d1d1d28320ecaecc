#include <climits>
#include <random>

#include "daemon/commands/commands.hpp"
#include "daemon/core/generators/config_check.hpp"
#include "daemon/core/generators/config_warnings.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/system_clock.hpp"
#include "daemon/server/server.hpp"
#include "protocol/base/text.hpp"

namespace idmint::commands {
namespace {

std::vector<std::unique_ptr<stores::Store>> make_stores(const config::Config& config) {
  std::vector<std::unique_ptr<stores::Store>> made;
  made.reserve(config.stores.size());
  for (const config::Store& store : config.stores) made.push_back(stores::make_store(store));
  return made;
}

core::Identity identify(const disk::StateDirectory& directory) {
  std::array<char, HOST_NAME_MAX + 1> host_name{};
  ::gethostname(host_name.data(), HOST_NAME_MAX);
  std::random_device random;
  return {printable(host_name.data()), directory.instance(), std::uint64_t{random()} << 32U | random()};
}

}  // namespace

int run_daemon(const config::Config& config) {
  disk::StateDirectory directory =
      open_directory(config, disk::StateDirectory::Access::own, disk::this_machine());
  disk::StateCopies copies{directory};
  runtime::DriverDeps deps{config, core::apply_config(config, state_of(config, copies), runtime::wall_time()),
                           identify(directory), copies, make_stores(config)};
  server::Listener listener{config};
  for (const core::Finding& warning : core::config_warnings(config, *copies.state(), runtime::wall_time()))
    runtime::log(core::Severity::warning, fmt::format("{} ({})", warning.text(), warning.code));
  for (std::size_t copy = 0; copy < 2; ++copy) {
    if (copies.faults().at(copy).empty()) continue;
    runtime::log(core::Severity::warning, fmt::format("{} is {}; repairing it from the other copy",
                                                      disk::copy_names.at(copy), copies.faults().at(copy)));
  }
  return server::serve(std::move(deps), listener);
}

}  // namespace idmint::commands
