#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "daemon/core/clock/tick_gate.hpp"
#include "daemon/core/counters/counters.hpp"
#include "daemon/core/fleet/store_queue.hpp"

namespace idmint::core {

// Counters that take their segments from a store, and watch it for going back.
class SharedCounters final : public Counters {
 public:
  // A daily segment is dropped this long after it was asked for. That bounds how long any host can go on
  // using values that a store has since forgotten.
  static constexpr Millis daily_expiry = 2s;

  SharedCounters(config::Generator generator, const Snapshot& start, Host& host, StoreQueue& store);

  [[nodiscard]] Take take(const std::string& name, Day day, std::uint64_t floor,
                          std::uint32_t count) override;
  [[nodiscard]] std::optional<Obstacle> raise(const std::string& name, std::uint64_t above) override;
  void describe(Day day, std::uint64_t floor, GeneratorReport& own, Report& report) const override;
  [[nodiscard]] std::uint64_t losses() const override { return losses_; }

 private:
  struct Held {
    Segment values;
    SaveNumber save = 0;  // unusable until the state remembers it
    BootMs expires = never;
  };

  struct Counter {
    CounterRecord record;
    SaveNumber save = 0;
    std::uint64_t seen = 0;   // the store has given out everything below this
    std::uint64_t floor = 0;  // from `raise`
    std::vector<Held> held;
    SegmentSize size;
    std::uint64_t issued_lately = 0;  // since size.last_at()

    bool busy = false;               // a job of its own is with the store
    BootMs paused_until;             // no segment is asked for until then
    std::optional<Finding> trouble;  // from the store's last answer
    std::optional<Outcome<std::uint64_t>> raised;

    [[nodiscard]] std::uint64_t in_hand(BootMs now) const;
  };

  [[nodiscard]] bool is_daily() const { return generator_.type == config::Type::daily; }
  [[nodiscard]] CounterName store_name(const std::string& name, const Counter& counter) const;
  Counter* find(const std::string& name);

  [[nodiscard]] Run issue(Counter& counter, std::uint64_t floor, std::uint32_t count);
  void refill(const std::string& name, Counter& counter, std::uint64_t floor, std::uint32_t wanted);
  void add(const std::string& name, Counter& counter, SegmentSize size);
  void on_added(const std::string& name, Counter& counter, const JobResult& result);
  void on_loss(const std::string& name, Counter& counter);
  void on_raised(const std::string& name, Counter& counter, std::uint64_t above, const JobResult& result);
  void remember(const std::string& name, Counter& counter);

  [[nodiscard]] Finding lost(const std::string& name) const;
  [[nodiscard]] std::optional<Finding> problem(const std::string& name, const Counter& counter) const;

  config::Generator generator_;
  Host& host_;
  StoreQueue& store_;
  SegmentSize::Rules sizing_;
  std::unordered_map<std::string, Counter> counters_;
  std::uint64_t losses_ = 0;
};

}  // namespace idmint::core
