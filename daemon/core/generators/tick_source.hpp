#pragma once

#include "daemon/core/generators/tick_cursor.hpp"
#include "daemon/core/generators/timestamp_source.hpp"

namespace idmint::core {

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
