#include "daemon/commands/commands.hpp"

#include <algorithm>
#include <climits>
#include <filesystem>
#include <iostream>
#include <random>

#include <fmt/core.h>

#include "daemon/core/generators/config_check.hpp"
#include "daemon/core/generators/rewind.hpp"
#include "daemon/disk/state_directory.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/system_clock.hpp"
#include "daemon/server/server.hpp"
#include "protocol/base/text.hpp"

namespace idmint {
namespace {

using disk::StateCopies;
using disk::StateDirectory;
using Access = StateDirectory::Access;

UnixMs now() { return server::read_clocks().wall; }

bool all_missing(const StateCopies& copies) {
  return copies.faults()[0] == "missing" && copies.faults()[1] == "missing";
}

[[noreturn]] void refuse_without_state(const config::Config& config, const StateCopies* copies) {
  const bool never_made = copies == nullptr || all_missing(*copies);
  const std::string cause =
      never_made
          ? fmt::format("there is no state in {}.\nIf this host has never issued IDs, run `idmintd --init`.",
                        config.state_dir)
          : fmt::format("both copies of the state in {} are lost: {} is {}, and {} is {}.", config.state_dir,
                        disk::copy_names[0], copies->faults()[0], disk::copy_names[1], copies->faults()[1]);
  throw BadInput(fmt::format(
      "{}\n{}Do not restore a backup: that would repeat IDs. Instead:\n  1. Check the clock, and pick a TIME "
      "later than every ID this host issued. `idmint decode` gives an\n     ID's time. If the clock was "
      "never ahead, and no raise or start_after dated IDs ahead of it,\n     {} will do.\n  2. Run `idmintd "
      "--init --not-before TIME`, with the same config and flags.\n  3. Start idmintd, and for each sequence "
      "run `idmint raise NAME --above N`, where N is its highest\n     ID under any key.",
      cause, never_made ? "If it has, its state is lost. " : "",
      format_time(std::chrono::ceil<std::chrono::seconds>(now() + config.clock.max_lead + 5s))));
}

StateDirectory open_directory(const config::Config& config, Access access) {
  try {
    return StateDirectory{config.state_dir, access};
  } catch (const std::system_error& error) {
    if (error.code() == std::errc::no_such_file_or_directory) refuse_without_state(config, nullptr);
    if (error.code() != std::errc::device_or_resource_busy) throw;
    throw BadInput(
        fmt::format("the state in {} is locked by another idmintd; stop that one first (under systemd: "
                    "`systemctl stop idmint.socket idmint`)",
                    config.state_dir));
  }
}

const core::Snapshot& state_of(const config::Config& config, const StateCopies& copies) {
  if (copies.state() == nullptr) refuse_without_state(config, &copies);
  return *copies.state();
}

std::vector<std::unique_ptr<stores::Store>> make_stores(const config::Config& config) {
  std::vector<std::unique_ptr<stores::Store>> made;
  made.reserve(config.stores.size());
  for (const config::Store& store : config.stores) made.push_back(stores::make_store(store));
  return made;
}

core::Identity identify(const StateDirectory& directory) {
  std::array<char, HOST_NAME_MAX + 1> host_name{};
  ::gethostname(host_name.data(), HOST_NAME_MAX);
  std::random_device random;
  return {printable(host_name.data()), directory.instance(), std::uint64_t{random()} << 32U | random()};
}

// Looks without the lock, so that it works beside a running daemon. Nothing if no state was ever made.
std::optional<core::Snapshot> peek_at_state(const config::Config& config, bool allow_lost) {
  if (!std::filesystem::exists(config.state_dir)) return std::nullopt;
  StateDirectory directory = open_directory(config, Access::inspect);
  const StateCopies copies{directory};
  if (copies.state() == nullptr && (allow_lost || all_missing(copies))) return std::nullopt;
  return state_of(config, copies);
}

}  // namespace

int run_daemon(const config::Config& config) {
  StateDirectory directory = open_directory(config, Access::own);
  StateCopies copies{directory};
  server::Parts parts{config, core::admit(config, state_of(config, copies), now()), identify(directory),
                      copies, make_stores(config)};
  server::Listener listener{config};
  for (const std::string& warning : core::likely_renames(config, *copies.state()))
    server::log(core::Severity::warning, warning);
  for (std::size_t copy = 0; copy < 2; ++copy) {
    if (copies.faults().at(copy).empty()) continue;
    server::log(core::Severity::warning, fmt::format("{} is {}; repairing it from the other copy",
                                                     disk::copy_names.at(copy), copies.faults().at(copy)));
  }
  return server::serve(std::move(parts), listener);
}

void init_state(const config::Config& config, std::optional<UnixMs> not_before) {
  if (const auto existing = peek_at_state(config, not_before.has_value())) {
    if (not_before > existing->host.watermark) {
      throw BadInput(
          fmt::format("the state in {} is sound, so it was left alone and --not-before was not applied; use "
                      "`idmint raise` or, if that state came from a backup, move it away first",
                      config.state_dir));
    }
    std::cout << "The state in " << config.state_dir << " exists, and was left alone.\n";
    return;
  }

  const core::Snapshot state = core::admit(config, core::fresh_state(now(), not_before), now());
  StateDirectory::make(config.state_dir);
  StateDirectory directory = open_directory(config, Access::own);
  if (StateCopies{directory}.state() == nullptr) directory.create(disk::encode_state({1, state}));
  std::cout << "Created the state in " << config.state_dir << ".\n";
  if (!not_before) return;
  std::cout << "No ID will be dated before " << format_time(state.host.watermark) << ".\n";
  if (const Millis lead = state.host.watermark - now(); lead > 1h) {
    std::cout << "Warning: that is " << format_roughly(lead)
              << " ahead of the clock. If it is a mistake, remove this state before you start idmintd.\n";
  }
  for (const config::Generator& generator : config.generators) {
    if (generator.type != config::Type::sequence || !generator.store.empty()) continue;
    std::cout << "The sequence " << quote(generator.name) << " waits for `idmint raise " << generator.name
              << " --above N`, where N is its highest ID under any key.\n";
  }
}

void check_config(const config::Config& config) {
  const std::optional<core::Snapshot> state = peek_at_state(config, false);
  core::admit(config, state.value_or(core::fresh_state(now(), std::nullopt)), now());
  server::socket_group(config);
  // A credential is there only under the service, so its absence here is no fault.
  for (config::Store store : config.stores) {
    store.password_credential.clear();
    stores::make_store(store);
  }

  std::cout << (config.file.empty() ? "The default config" : config.file) << " is valid"
            << (state ? ", and fits the state in " : "; there is no state yet in ") << config.state_dir
            << ".\n";
  for (const std::string& warning : core::likely_renames(config, state.value_or(core::Snapshot{}))) {
    std::cout << "Warning: " << warning << ".\n";
  }
  const bool has_snowflake =
      std::ranges::count(config.generators, config::Type::snowflake, &config::Generator::type) > 0;
  if (has_snowflake && !config.node.number && !config.node.pool) {
    std::cout << "No node number is set, so snowflake IDs will be refused; set `node:` to a number that no "
                 "other host has.\n";
  }
}

void rewind_state(const config::Config& config, bool confirmed) {
  StateDirectory directory = open_directory(config, confirmed ? Access::own : Access::inspect);
  StateCopies copies{directory};
  const core::RewindPlan plan = core::plan_rewind(config, state_of(config, copies), now());
  const core::Snapshot state = core::admit(config, plan.state, now());
  std::cout << plan.explanation << '\n' << std::flush;
  if (confirmed) copies.save(state);
  std::cout << (confirmed
                    ? "Done. Start idmintd with this node number.\n"
                    : "Nothing was changed. Check the clock, stop idmintd, and run this again with --yes.\n");
}

}  // namespace idmint
