#pragma once

#include <optional>
#include <string>
#include <vector>

#include <idmint/idmint.hpp>

#include "protocol/wire/frame.hpp"

// The subcommands of `idmint`. Each gives its exit status, or throws the library's Error if the daemon
// refuses or can't be reached, or BadInput.
namespace idmint::cli {

using Text = std::optional<std::string>;

struct Target {
  std::string socket;
  Millis timeout = default_timeout;
  bool waits_for_start = false;  // Otherwise an admin hears at once that no daemon is there.
};

// Which layout IDs have.
struct FormatFlags {
  Text layout, epoch, tick, utc_offset, generator;
};

struct StatusFlags {
  bool json = false;
  bool prometheus = false;
  bool watch = false;
};

// For the private daemon of `idmint run`.
struct RunFlags {
  Text config, state_dir, tcp, http, program;
};

int next(const Target& target, const std::string& name, std::uint64_t count, bool raw);
int status(const Target& target, const StatusFlags& flags);
int ping(const Target& target);
int ready(const Target& target, const std::vector<std::string>& names);
int run(const RunFlags& flags, const std::vector<std::string>& command);
int decode(const Target& target, const FormatFlags& flags, const std::vector<std::string>& ids, bool json);
int range(const Target& target, const FormatFlags& flags, UnixMs from, UnixMs to, bool json);
int raise(const Target& target, const std::string& name, const std::string& above);
int accept_clock(const Target& target);
int adopt(const Target& target, bool restored);
int acknowledge(const Target& target);
int nodes(const Target& target, bool json);
int verify(const std::string& folder, const std::string& program, Millis span);

}  // namespace idmint::cli
