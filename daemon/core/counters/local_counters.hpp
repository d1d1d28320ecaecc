#pragma once

#include <string>
#include <unordered_map>

#include "daemon/core/clock/tick_gate.hpp"
#include "daemon/core/counters/counters.hpp"

namespace idmint::core {

// Counters whose limits stand in this host's state.
class LocalCounters final : public Counters {
 public:
  LocalCounters(config::Generator generator, const Snapshot& start, Host& host);

  [[nodiscard]] Take take(const std::string& name, Day day, std::uint64_t floor,
                          std::uint32_t count) override;
  [[nodiscard]] std::optional<Obstacle> raise(const std::string& name, std::uint64_t above) override;
  void stop() override;
  void describe(Day day, std::uint64_t floor, GeneratorReport& own, Report& report) const override;

 private:
  struct Counter {
    Day day;
    std::uint64_t next = 0;      // no value at or above it was issued
    std::uint64_t durable = 0;   // no value at or above it may be issued
    std::uint64_t proposed = 0;  // the limit that `save` carries
    SaveNumber save = 0;
    SegmentSize size;
  };

  // Null when there is no room for a new key.
  Counter* find(const std::string& name);
  void reserve_ahead(const std::string& name, Counter& counter, std::uint64_t from, std::uint32_t wanted);
  void propose(const std::string& name, Counter& counter, std::uint64_t limit, BootMs due);
  [[nodiscard]] std::size_t keys() const { return counters_.size() - 1; }

  config::Generator generator_;
  Host& host_;
  SegmentSize::Rules sizing_;
  std::unordered_map<std::string, Counter> counters_;
};

}  // namespace idmint::core
