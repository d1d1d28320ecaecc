#pragma once

#include <memory>

#include "daemon/core/counters/counters.hpp"
#include "daemon/core/generators/timestamp_source.hpp"

namespace idmint::core {

// Seconds above a counter that starts again each day. The seconds never fall, so neither does the day.
class Daily final : public Timestamped {
 public:
  Daily(config::Generator config, Host& host, std::unique_ptr<Counters> counters);

  [[nodiscard]] Take take(const std::string& name, std::uint32_t count, std::size_t sharers) override;
  void stop() override { counters_->stop(); }
  void describe(GeneratorReport& own, Report& report) const override;

 private:
  void skip_to(Tick tick) override { second_ = std::max(second_, tick); }
  [[nodiscard]] Tick next_tick() const override { return second_; }
  [[nodiscard]] Day day_of(Tick second) const;

  std::unique_ptr<Counters> counters_;
  Tick second_;
  std::uint64_t losses_seen_ = 0;
  BootMs steps_from_;
};

}  // namespace idmint::core
