#pragma once

#include <optional>
#include <string>
#include <vector>

#include <idmint/idmint.hpp>

#include "protocol/base/text.hpp"
#include "protocol/wire/frame.hpp"

// The subcommands of `idmint`. Each gives its exit status, or throws the library's Error if the daemon
// refuses or can't be reached, or BadInput.
namespace idmint::cli {

// The value of a flag, or nothing if it was not given.
using Text = std::optional<std::string>;

// The daemon to talk to, from --socket and --timeout.
struct Target {
  std::string socket;
  Millis timeout = default_timeout;
  bool waits_for_start = false;  // Otherwise an admin hears at once that no daemon is there.

  // For a command that waits until every host has seen it, which takes longer in a large fleet.
  [[nodiscard]] Target for_fleet() const { return waits_for_start ? *this : Target{socket, 60s}; }
};

// Which layout IDs have, and how times are written.
struct FormatFlags {
  Text layout, epoch, tick, utc_offset, generator, zone, date_order;
  bool raw = false;  // leave out the generator's text form

  [[nodiscard]] bool names_a_layout() const { return layout || epoch || tick || generator; }
};

struct DecodeFlags {
  std::vector<std::string> ids;
  Text column;
  bool find = false;
};

struct EncodeFlags {
  std::vector<std::string> ids;
  Text generator, column;
};

struct RangeFlags {
  Text from, to, day, sql;
};

struct BackfillFlags {
  Text node, column, key_column;
};

struct SqlFlags {
  std::string dialect, node;
  std::string generator = "snowflake";
  Text table;
  std::string column = "id";
};

struct RaiseFlags {
  std::string above;
  bool dry_run = false;
  bool yes = false;
};

struct RecoverFlags {
  Text incident, highest, skip;
  bool no_loss = false;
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

// Names the flag whose value is at fault.
template <typename Parse>
auto read_flag(const char* flag, std::string_view text, Parse parse) try {
  return parse(text);
} catch (const BadInput& error) {
  throw BadInput("{}: {}", flag, error.what());
}

int next(const Target& target, const std::string& name, std::uint64_t count, bool raw);
int status(const Target& target, const StatusFlags& flags);
int ping(const Target& target);
int ready(const Target& target, const std::vector<std::string>& names);
int run(const RunFlags& flags, const std::vector<std::string>& command);
int decode(const Target& target, const FormatFlags& format, const DecodeFlags& flags, bool json);
int encode(const Target& target, const EncodeFlags& flags);
int range(const Target& target, const FormatFlags& format_flags, const RangeFlags& flags, bool json);
int backfill(const Target& target, const FormatFlags& format_flags, const BackfillFlags& flags);
int sql(const Target& target, const SqlFlags& flags);
int raise(const Target& target, const std::string& name, const RaiseFlags& flags);
int pause(const Target& target, const Text& name, bool for_fleet);
int resume(const Target& target, const Text& name, bool for_fleet);
int store_init(const Target& target, const std::string& store, bool is_sole_writer);
int store_hosts(const Target& target, const std::string& store, bool json);
int store_recover(const Target& target, const std::string& store, const RecoverFlags& flags);
int reload(const Target& target);
int accept_clock(const Target& target);
int adopt(const Target& target, bool restored);
int acknowledge(const Target& target);
int nodes(const Target& target, bool json);
int verify(const std::string& folder, const std::string& program, Millis span);

}  // namespace idmint::cli
