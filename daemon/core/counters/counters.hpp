#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "config/config.hpp"
#include "daemon/core/base/outcome.hpp"
#include "daemon/core/base/report.hpp"
#include "daemon/core/state/snapshot.hpp"

namespace idmint::core {

// One generator's counters, one for each key. A counter starts again when it is asked for a later day.
// `name` is "generator" or "generator:key".
class Counters {
 public:
  virtual ~Counters() = default;

  // Values greater than `floor`.
  [[nodiscard]] virtual Take take(const std::string& name, Day day, std::uint64_t floor,
                                  std::uint32_t count) = 0;
  [[nodiscard]] virtual std::optional<Obstacle> raise(const std::string& name, std::uint64_t above) = 0;
  virtual void stop() {}
  virtual void describe(Day day, std::uint64_t floor, GeneratorReport& own, Report& report) const = 0;

  // How often a store has been seen to go back, after which it gives values again.
  [[nodiscard]] virtual std::uint64_t losses() const { return 0; }
};

// Sizes a counter's segments by use: doubled when they go quickly, and cut down when they go slowly.
class SegmentSize {
 public:
  struct Rules {
    std::uint64_t least;
    std::uint64_t most;
    Millis should_last;
  };

  // The size of a segment that is reserved now, when a request wants `wanted`.
  std::uint64_t next(const Rules& rules, std::uint64_t wanted, BootMs now);

  [[nodiscard]] std::uint64_t last() const { return size_; }
  [[nodiscard]] BootMs last_at() const { return at_; }

 private:
  std::uint64_t size_ = 0;
  BootMs at_;
};

// The most that one segment may be, so that a crash can't waste much of a small range.
std::uint64_t largest_segment(const config::Generator& generator, std::uint64_t most);

Refusal too_many_keys(const config::Generator& generator);
Finding counter_exhausted(const config::Generator& generator, const std::string& name);

// Reports on a generator's fullest counter, `name`, whose values go on from `next`.
void describe_fullest(const std::string& name, std::uint64_t next, std::size_t keys, GeneratorReport& own,
                      Report& report);

}  // namespace idmint::core
