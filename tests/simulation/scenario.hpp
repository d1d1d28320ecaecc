#pragma once

#include <string>
#include <vector>

#include "tests/simulation/dice.hpp"

namespace idmint::sim {

// The settings of one run. Layouts are tiny, so that any mistake soon makes two IDs meet.
struct Scenario {
  explicit Scenario(Dice& dice);

  // `own` is the settings of the generator that config changes work on; empty leaves it out.
  [[nodiscard]] std::string yaml(std::size_t host, const std::string& own) const;
  [[nodiscard]] static std::string any_own(Dice& dice);
  [[nodiscard]] std::string any_name(Dice& dice) const;

  UnixMs starts_at;
  std::size_t hosts;
  bool fleet;   // node numbers and counters come from a store
  bool gentle;  // the only faults are clock steps and restarts, which no caller may notice
  std::string clock;
  std::string prefetch;
  std::string window;
  std::vector<std::string> names;
};

inline constexpr std::size_t most_hosts = 4;

}  // namespace idmint::sim
