#include <climits>
#include <filesystem>
#include <random>

#include "daemon/commands/commands.hpp"
#include "daemon/core/config_check/config_check.hpp"
#include "daemon/disk/state_copies.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/system_clock.hpp"
#include "daemon/server/server.hpp"
#include "protocol/base/text.hpp"

namespace idmint::commands {
namespace {

std::vector<std::unique_ptr<stores::Store>> make_stores(const config::Config& config) {
  std::vector<std::unique_ptr<stores::Store>> made;
  made.reserve(config.stores.size());
  for (const config::Store& store : config.stores) made.push_back(stores::make_store_without_password(store));
  return made;
}

std::uint64_t random_number() {
  std::random_device random;
  return std::uint64_t{random()} << 32U | random();
}

core::Identity identify(std::string instance) {
  std::array<char, HOST_NAME_MAX + 1> host_name{};
  ::gethostname(host_name.data(), HOST_NAME_MAX);
  return {printable(host_name.data()), std::move(instance), random_number()};
}

// It is random, so that two developers who share a database seldom meet, and it stays with the state.
config::Node pick_node(const config::Config& config, std::optional<std::uint64_t> last) {
  const std::optional<std::uint64_t> most = config.highest_node();
  if (!most) return {};
  return {last.value_or(random_number()) % (*most + 1), "--dev"};
}

// A second read of a pipe would hang, or find it empty and take that for the default config.
server::ReadConfig config_reader(const config::Config& config, const LoadConfig& load) {
  std::error_code ignored;
  if (std::filesystem::is_fifo(config.file, ignored) || config.file == "/dev/stdin") return nullptr;
  return [load](const config::Config& running) {
    config::Config files = load();
    if (files.development && !files.node.number) files.node = pick_node(files, running.node.number);
    return server::ConfigFiles{files, warnings_about_files(files)};
  };
}

int serve_from(disk::Disk& disk, std::string instance, config::Config config, const LoadConfig& load) {
  disk::StateCopies copies{disk};
  core::Snapshot state = state_of(config, copies);
  if (config.development) {
    state.host.copied.clear();
    if (!config.node.number) config.node = pick_node(config, state.host.fixed_node);
  }
  check_state_outlasts_pod(config, state);
  runtime::DriverDeps deps{config, core::apply_config(config, std::move(state), runtime::wall_time()),
                           identify(std::move(instance)), copies, make_stores(config)};
  server::Login login = server::Login::from(config);
  if (config.development) check_takes_no_real_address(config);
  server::Listeners listeners{config};
  std::vector<core::Finding> warnings = warnings_about(config, *copies.state(), runtime::wall_time());
  for (const core::Finding& warning : warnings) runtime::log(warning.as_config_warning());
  for (std::size_t copy = 0; copy < 2; ++copy) {
    if (copies.faults().at(copy).empty()) continue;
    runtime::log(core::Severity::warning, fmt::format("{} is {}; repairing it from the other copy",
                                                      disk::copy_names.at(copy), copies.faults().at(copy)));
  }
  return server::serve(std::move(deps), listeners, std::move(login), config_reader(config, load));
}

}  // namespace

int run_daemon(const config::Config& config, const LoadConfig& load) {
  runtime::configure_log(config.log);
  core::Snapshot fresh = core::fresh_state(runtime::wall_time(), std::nullopt);
  fresh.host.development = config.development;
  if (config.state == config::State::ephemeral) {
    disk::MemoryDisk memory{disk::encode_state({1, fresh})};
    return serve_from(memory, fmt::format("memory/{}", random_number()), config, load);
  }
  if (config.development && !peek_at_state(config, false)) create_state(config, fresh);
  disk::StateDirectory directory =
      open_directory(config, disk::StateDirectory::Access::own, disk::this_machine());
  return serve_from(directory, directory.instance(), config, load);
}

}  // namespace idmint::commands
