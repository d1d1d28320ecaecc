#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "tests/simulation/dice.hpp"

namespace idmint::sim {

// What differs between the configs of one run's hosts.
struct HostSettings {
  std::size_t node = 0;
  std::size_t offset = 1;
  std::string own;           // the settings of the generator that config changes work on; empty leaves it out
  std::string zone = "UTC";  // of the serials "no" and "keyed"

  bool operator==(const HostSettings&) const = default;
};

// The settings of one run. Layouts are tiny, so that any mistake soon makes two IDs meet.
struct Scenario {
  explicit Scenario(Dice& dice);

  [[nodiscard]] config::Config config(const HostSettings& host) const;
  [[nodiscard]] std::string yaml(const HostSettings& host) const;  // without "own"
  [[nodiscard]] std::string any_own(Dice& dice) const;
  [[nodiscard]] static std::string any_zone(Dice& dice);
  [[nodiscard]] std::string any_name(Dice& dice) const;
  [[nodiscard]] bool uses(const std::string& name) const { return std::ranges::count(names, name) > 0; }

  UnixMs starts_at;
  std::size_t hosts;
  bool fleet;                  // Node numbers and counters come from a store.
  bool has_only_mild_faults;   // only clock steps and restarts, which no caller may notice
  bool lossy;                  // The store may lose data. The clocks are then nearly right.
  bool has_only_store_faults;  // and no admin helps
  bool upgraded;               // The store was set up by release 0.1.0.
  Millis heartbeat;
  std::string start_after;  // of "seq"
  std::string counting;     // more settings of "seq" and "day"
  bool create_keys = false;
  bool own_is_serial = false;
  bool is_about_places = false;  // Keys vie for one place, in a long run whose loans last.
  std::string serial_date;       // the date part of "no" and "keyed"
  std::string serial_settings;   // reset and year_starts
  std::string clock;
  std::string prefetch;
  std::string window;
  std::vector<std::string> names;
};

inline constexpr std::size_t most_hosts = 4;
inline constexpr std::size_t last_pool_node = 7;

}  // namespace idmint::sim
