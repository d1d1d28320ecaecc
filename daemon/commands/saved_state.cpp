#include "daemon/commands/commands.hpp"

#include <filesystem>

#include "daemon/runtime/system_clock.hpp"
#include "protocol/base/text.hpp"

namespace idmint::commands {
namespace {

bool all_missing(const disk::StateCopies& copies) {
  return copies.faults()[0] == "missing" && copies.faults()[1] == "missing";
}

[[noreturn]] void refuse_without_state(const config::Config& config, const disk::StateCopies* copies) {
  const bool never_made = copies == nullptr || all_missing(*copies);
  const std::string cause =
      never_made
          ? fmt::format("there is no state in {}.\nIf this host has never issued IDs, run `idmintd --init`.",
                        config.state_dir)
          : fmt::format("both copies of the state in {} are lost: {} is {}, and {} is {}.", config.state_dir,
                        disk::copy_names[0], copies->faults()[0], disk::copy_names[1], copies->faults()[1]);
  throw BadInput(
      "{}\n{}Do not restore a backup: that would repeat IDs. Instead:\n"
      "  1. Check the clock, and pick a TIME later than every ID this host issued. `idmint decode` gives an\n"
      "     ID's time. If the clock was never ahead, and no raise or start_after dated IDs ahead of it,\n"
      "     {} will do.\n"
      "  2. Run `idmintd --init --not-before TIME`, with the same config and flags.\n"
      "  3. Start idmintd, and for each local sequence and serial run `idmint raise NAME --above N`, where\n"
      "     N is its highest ID under any key.",
      cause, never_made ? "If it has, its state is lost. " : "",
      format_time(
          std::chrono::ceil<std::chrono::seconds>(runtime::wall_time() + config.clock.max_lead + 5s)));
}

}  // namespace

disk::StateDirectory open_directory(const config::Config& config, disk::StateDirectory::Access access,
                                    const disk::MachineId& machine) {
  try {
    return disk::StateDirectory{config.state_dir, access, machine};
  } catch (const std::system_error& error) {
    if (error.code() == std::errc::no_such_file_or_directory) refuse_without_state(config, nullptr);
    if (error.code() != std::errc::device_or_resource_busy) throw;
    throw BadInput(
        "the state in {} is locked by another idmintd; stop that one first (under systemd: "
        "`systemctl stop idmint.socket idmint`)",
        config.state_dir);
  }
}

const core::Snapshot& state_of(const config::Config& config, const disk::StateCopies& copies) {
  if (copies.state() == nullptr) refuse_without_state(config, &copies);
  if (config.development && !copies.state()->host.development) {
    throw BadInput(
        "the state in {} is a real daemon's, so --dev leaves it alone; give --state-dir another folder",
        config.state_dir);
  }
  if (!config.development && copies.state()->host.development) {
    throw BadInput(
        "the state in {} was made by --dev, and says nothing of real IDs; add --dev, or use another folder",
        config.state_dir);
  }
  return *copies.state();
}

void create_state(const config::Config& config, const core::Snapshot& state) {
  disk::StateDirectory::make(config.state_dir);
  disk::StateDirectory directory = open_directory(config, disk::StateDirectory::Access::own);
  if (disk::StateCopies{directory}.state() == nullptr) directory.create(disk::encode_state({1, state}));
}

std::optional<core::Snapshot> peek_at_state(const config::Config& config, bool allow_lost) {
  if (config.state == config::State::ephemeral || !std::filesystem::exists(config.state_dir))
    return std::nullopt;
  disk::StateDirectory directory =
      open_directory(config, disk::StateDirectory::Access::inspect, disk::this_machine());
  // A daemon that is saving can be in the middle of the one copy, and then of the other, as each is read.
  for (int attempt = 0; attempt < 5; ++attempt) {
    if (const disk::StateCopies copies{directory}; copies.state() != nullptr) return state_of(config, copies);
  }
  const disk::StateCopies copies{directory};
  if (copies.state() == nullptr && (allow_lost || all_missing(copies))) return std::nullopt;
  return state_of(config, copies);
}

}  // namespace idmint::commands
