#pragma once

#include "daemon/core/generators/tick_cursor.hpp"
#include "daemon/core/generators/timestamp_source.hpp"

namespace idmint::core {

// snowflake and uuid7: a name for a tick cursor, which other names may share.
class Ticking final : public Timestamped {
 public:
  Ticking(config::Generator config, Host& host, TickCursor& cursor)
      : Timestamped(std::move(config), host), cursor_(cursor) {
    if (const auto after = this->config().start_after) cursor_.skip_to(layout().first_tick_above(*after));
  }

  [[nodiscard]] Take take(const std::string& /*name*/, std::uint32_t count, std::size_t sharers) override {
    return cursor_.take(layout(), count, sharers);
  }

  void describe(GeneratorReport& own, Report& report) const override {
    Timestamped::describe(own, report);
    if (config().type == config::Type::uuid7) {
      own.unique_by = "chance";
    } else if (report.node && layout().max_node() > 0) {
      own.unique_by = "node " + std::to_string(*report.node);
    }
  }

 private:
  void skip_to(Tick tick) override { cursor_.skip_to(tick); }
  [[nodiscard]] Tick next_tick() const override { return cursor_.next_tick(); }

  TickCursor& cursor_;
};

}  // namespace idmint::core
