#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "protocol/wire/frame.hpp"

// The subcommands of `idmint`. Each gives its exit status, or throws Failure or BadInput.
namespace idmint::cli {

using Text = std::optional<std::string>;

// A refusal from the daemon, or a failure to reach it.
class Failure : public std::runtime_error {
 public:
  explicit Failure(const Refusal& refusal) : std::runtime_error(refusal.message), code(refusal.code) {}
  Code code;
};

struct Target {
  std::string socket;
  Millis timeout = default_timeout;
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

int next(const Target& target, const std::string& name, std::uint64_t count);
int status(const Target& target, const StatusFlags& flags);
int decode(const Target& target, const FormatFlags& flags, const std::vector<std::string>& ids, bool json);
int range(const Target& target, const FormatFlags& flags, UnixMs from, UnixMs to, bool json);
int raise(const Target& target, const std::string& name, const std::string& above);
int accept_clock(const Target& target);
int nodes(const Target& target, bool json);
int verify(const std::string& folder, const std::string& program, Millis span);

}  // namespace idmint::cli
