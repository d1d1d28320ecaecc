#pragma once

#include <cstdint>
#include <optional>

#include "daemon/core/clock/tick_gate.hpp"
#include "daemon/core/generators/source.hpp"

namespace idmint::core {

// What the generators with a time field have in common.
class Timestamped : public Generator {
 public:
  Timestamped(config::Generator config, Host& host) : Generator(std::move(config)), host_(host) {}

  // Moves on to the first tick above the ID, and has the watermark pass that tick.
  [[nodiscard]] std::optional<Obstacle> raise(const std::string& name, std::uint64_t above) override;

  void describe(GeneratorReport& own, Report& report) const override;

 protected:
  [[nodiscard]] Host& host() const { return host_; }
  [[nodiscard]] const Layout& layout() const { return config().layout; }

  virtual void skip_to(Tick tick) = 0;
  [[nodiscard]] virtual Tick next_tick() const = 0;

 private:
  Host& host_;
};

// The end of a time field.
Finding time_exhausted(const Layout& layout);

// Why IDs of `layout` can't go on above `id`, if they can't. `latest` is as far ahead as they may be moved.
std::optional<std::string> unreachable(const Layout& layout, std::uint64_t id, UnixMs latest);

}  // namespace idmint::core
