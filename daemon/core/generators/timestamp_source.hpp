#pragma once

#include <cstdint>
#include <optional>

#include "daemon/core/clock/tick_gate.hpp"
#include "daemon/core/generators/source.hpp"
#include "daemon/core/generators/tick_cursor.hpp"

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

// The source of snowflakes and uuid7: a tick cursor, which other generators may share.
class TickSource final : public TimestampSource {
 public:
  TickSource(config::Generator config, Floor floor, TickGate& gate, TickCursor& cursor)
      : TimestampSource(std::move(config), std::move(floor), gate), cursor_(cursor) {
    if (const auto after = this->floor().value()) cursor_.skip_to(layout().first_tick_above(*after));
  }

  Outcome<Run> take(const std::string& /*name*/, const Want& want) override {
    return cursor_.take(layout(), want.count, want.queue_length);
  }

  [[nodiscard]] std::optional<Refusal> obstacle() override {
    auto refusal = TimestampSource::obstacle();
    return refusal ? refusal : cursor_.lack_of_node();
  }

  [[nodiscard]] RunBounds bounds(const std::string& /*name*/) override {
    return {cursor_.check(), watermark_limit()};
  }

  [[nodiscard]] std::optional<Offer> offer(const std::string& /*name*/) override {
    return cursor_.offer(layout());
  }
  void skip_past(const std::string& /*name*/, CursorPosition last) override { cursor_.skip_past(last); }

  void describe(GeneratorReport& own, Report& report) const override {
    TimestampSource::describe(own, report);
    if (report.node && layout().max_node() > 0) own.unique_by = "node " + std::to_string(*report.node);
  }

 private:
  void skip_to(Tick tick) override { cursor_.skip_to(tick); }
  [[nodiscard]] Tick next_tick() const override { return cursor_.next_tick(); }

  TickCursor& cursor_;
};

}  // namespace idmint::core
