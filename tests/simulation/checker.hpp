#pragma once

#include <deque>
#include <map>
#include <stdexcept>
#include <string>
#include <unordered_set>

#include "tests/simulation/machine.hpp"

namespace idmint::sim {

class Violation : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The step of the coarse clock that clients read.
inline constexpr Millis kernel_tick = 4ms;

// Holds what is seen against the five promises, and throws Violation. Times are the world's true time.
class Checker {
 public:
  explicit Checker(bool gentle) : gentle_(gentle) {}

  // Unique and Fresh, for every ID that a daemon gives out.
  void on_grant(std::size_t host, const Machine& machine, const std::string& name, const Grant& grant);

  // Available and Loud.
  void on_refusal(const Machine& machine, const std::string& name, const Refusal& refusal) const;
  void on_waited(const std::string& name, Millis in_daemon, Millis uptime) const;

  // Ordered, for every ID that a caller gets.
  void on_returned(std::size_t host, const std::string& name, std::uint64_t id, Millis started, Millis now,
                   Millis prefetch);

  [[nodiscard]] std::uint64_t ids() const { return ids_; }

 private:
  struct Returned {
    Millis at;
    std::uint64_t highest;  // of all that had been returned by then
  };

  bool gentle_;
  std::uint64_t ids_ = 0;
  std::map<std::string, std::unordered_set<std::uint64_t>> issued_;
  std::map<std::string, std::vector<Returned>> returned_;
};

}  // namespace idmint::sim
