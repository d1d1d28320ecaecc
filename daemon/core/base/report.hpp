#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "daemon/core/base/asker.hpp"

// What the core tells people: notices for the log, and the report behind `status`.
namespace idmint::core {

enum class Severity : std::uint8_t { info, warning, error };

struct Notice {
  Severity severity = Severity::info;
  std::string text;
  std::string code;  // of the problem or warning in `status` that it is about, if any
};

using Notices = std::vector<Notice>;

// A problem or a warning in `status`.
struct Finding {
  std::string code;  // stable, for scripts
  std::string message;
  std::string fix;
  std::string incident = {};  // of a roll call that needs an admin; `idmint store recover` takes it

  [[nodiscard]] std::string text() const { return message + "; " + fix; }
  [[nodiscard]] Refusal as_refusal(Code refusal_code) const { return {refusal_code, text()}; }
  [[nodiscard]] Notice as_notice(Severity severity) const { return {severity, text(), code}; }

  // Status may never show a warning about the config, so its line names the code that the manual lists.
  [[nodiscard]] Notice as_config_warning() const {
    return {Severity::warning, text() + " (" + code + ")", code};
  }
};

struct CounterReport {
  std::size_t keys = 0;
  std::uint64_t left = 0;  // IDs that the fullest counter has left
  double used = 0;         // and its share used, from 0 to 1

  // By name, for the generator's own counter, the fullest and a few more: each goes on above this value.
  std::map<std::string, std::uint64_t> positions;

  // With a shared store: the store keys of the first few counters, by name.
  std::map<std::string, std::string> store_keys;

  // With a shared store: the IDs that this host holds, and how long the first counter to run out would last.
  std::optional<std::uint64_t> reserve;
  std::optional<Millis> reserve_lasts;
};

struct GeneratorReport {
  config::Generator config;
  std::uint64_t issued = 0;
  std::string unique_by;          // what keeps hosts apart; empty if nothing does
  bool is_scope_verified = true;  // false for a fixed node number or offset, which nothing checks
  std::optional<std::uint64_t> floor;
  std::optional<UnixMs> runs_out;
  std::optional<CounterReport> counters;
};

struct HealthReport {
  bool up = true;
  std::string error;
  std::uint64_t calls = 0;
  std::uint64_t failures = 0;
  std::optional<Millis> last_ago;  // of the last call that succeeded
};

// A store's fleet, as this host last saw it.
struct FleetReport {
  bool is_set_up = false;
  bool in_roll_call = false;
  bool needs_admin = false;          // It is in a roll call that waits for `idmint store recover`.
  std::size_t hosts = 0;             // This can be minutes old, except in a roll call.
  std::vector<std::string> missing;  // the names of the hosts that did not answer a roll call
  std::uint64_t roll_calls = 0;      // seen since the process started, but for a new fleet's first
};

struct StoreReport {
  config::Store config;
  HealthReport health;
  std::optional<FleetReport> fleet;  // nothing until the store has answered
};

struct LoanReport {
  struct Borrower {
    Asker asker;
    std::string generator;
    std::uint64_t taken = 0;
  };

  std::string name;
  std::string holder;
  bool is_open = false;
  std::size_t borrowers = 0;
  std::size_t keys = 0;  // that have places in it
  std::uint64_t taken = 0;
  std::vector<Borrower> busiest;
};

// How often the wall clock has been set by over a second, since the process started.
struct ClockSteps {
  std::uint64_t forward = 0;
  std::uint64_t back = 0;
};

struct Report {
  std::vector<Finding> problems;  // a generator can't issue, or can't keep a promise
  std::vector<Finding> warnings;

  std::optional<std::uint64_t> node;
  std::string node_origin;
  std::set<std::uint64_t> nodes_used;
  std::optional<UnixMs> claim_until;
  std::optional<std::uint64_t> nodes_free;  // in the pool

  UnixMs now;    // the trusted time
  UnixMs clock;  // what the system clock reads
  ClockSteps clock_steps;
  Millis uptime{};
  Millis lead{};  // of the next timestamp over the clock
  UnixMs watermark;
  HealthReport disk;

  std::vector<GeneratorReport> generators;
  std::vector<StoreReport> stores;
  std::vector<LoanReport> loans;
};

}  // namespace idmint::core
