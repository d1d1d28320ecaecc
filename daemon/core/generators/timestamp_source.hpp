#pragma once

#include <cstdint>
#include <optional>

#include "daemon/core/clock/tick_gate.hpp"
#include "daemon/core/generators/source.hpp"

namespace idmint::core {

// What the sources with a time field have in common.
class TimestampSource : public Source {
 public:
  TimestampSource(config::Generator config, TickGate& gate) : Source(std::move(config)), gate_(gate) {}

  // Moves on to the first tick above the ID, and has the watermark pass that tick.
  Outcome<std::string> raise(const std::string& name, std::uint64_t above) override;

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
  TickGate& gate_;
};

// The end of a time field.
Finding time_exhausted(const Layout& layout);

// Refuses if IDs of `layout` can't go on above `id`. `latest` is as far ahead as they may be dated.
std::optional<Refusal> check_reachable(const Layout& layout, std::uint64_t id, UnixMs latest);

}  // namespace idmint::core
