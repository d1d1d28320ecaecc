#pragma once

#include <memory>

#include "daemon/core/clock/tick_gate.hpp"
#include "daemon/core/counters/counters.hpp"
#include "daemon/core/generators/source.hpp"

namespace idmint::core {

// MySQL's AUTO_INCREMENT, with a counter for each key.
class Sequence final : public Generator {
 public:
  Sequence(config::Generator config, Shape shape, Host& host, std::unique_ptr<Counters> counters);

  [[nodiscard]] Take take(const std::string& name, std::uint32_t count, std::size_t sharers) override;
  [[nodiscard]] std::optional<Obstacle> raise(const std::string& name, std::uint64_t above) override;
  void stop() override { counters_->stop(); }
  void describe(GeneratorReport& own, Report& report) const override;

 private:
  // After the state was lost, nothing here knows where a local sequence had got to.
  [[nodiscard]] bool awaits_floor() const;
  [[nodiscard]] Finding floor_unknown() const;
  [[nodiscard]] std::uint64_t floor() const;

  Shape shape_;
  SaveNumber shape_save_ = 0;
  Host& host_;
  std::unique_ptr<Counters> counters_;
};

}  // namespace idmint::core
