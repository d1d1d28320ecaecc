#pragma once

#include <cstdint>
#include <optional>

#include "daemon/core/clock/tick_gate.hpp"
#include "daemon/core/generators/source.hpp"

namespace idmint::core {

// What the sources with a time field have in common.
class TimestampSource : public Source {
 public:
  TimestampSource(config::Generator config, Floor floor, TickGate& gate)
      : Source(std::move(config), std::move(floor)), gate_(gate) {}

  // Moves on to the first tick above the ID, has the watermark pass that tick, and saves the ID as the floor.
  Outcome<Raised> raise(const std::string& name, std::uint64_t above, RaiseProgress& progress) override;

  [[nodiscard]] std::optional<Refusal> obstacle() override;

  void skip_until(UnixMs time) override { skip_to(layout().first_tick_from(time)); }

  void describe(GeneratorReport& own, Report& report) const override;

 protected:
  [[nodiscard]] TickGate& gate() const { return gate_; }
  [[nodiscard]] const Layout& layout() const { return config().layout; }

  // The lowest number whose tick the durable watermark does not allow.
  [[nodiscard]] std::uint64_t watermark_limit() const {
    return layout().lower_bound(layout().first_tick_from(gate_.watermark().durable()));
  }

  virtual void skip_to(Tick tick) = 0;
  [[nodiscard]] virtual Tick next_tick() const = 0;

 private:
  [[nodiscard]] std::vector<Finding> raise_warnings(std::uint64_t above) const;

  TickGate& gate_;
};

// The end of a time field.
Finding time_exhausted(const Layout& layout);

}  // namespace idmint::core
