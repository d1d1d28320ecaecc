#pragma once

#include <memory>

#include "daemon/core/counters/counters.hpp"
#include "daemon/core/generators/timestamp_source.hpp"

namespace idmint::core {

// Seconds above a counter that starts again each day. The seconds never fall, so neither does the day.
class DailySource final : public TimestampSource {
 public:
  // It resumes in the watermark's own second, since the counter is what keeps these IDs apart.
  DailySource(config::Generator config, Floor floor, TickGate& gate, std::unique_ptr<Counters> counters)
      : TimestampSource(std::move(config), std::move(floor), gate),
        counters_(std::move(counters)),
        kept_{std::max(layout().tick_at(gate.watermark().loaded()), Tick{0})} {
    if (const auto after = this->floor().value())
      kept_.second = std::max(kept_.second, layout().first_tick_above(*after));
  }

  Outcome<Run> take(const std::string& name, const Want& want) override {
    Outcome<UnixMs> time = gate().time_to_follow();
    if (!time) return time.blocked();

    const Tick second = std::max(kept_.second, layout().tick_at(*time));
    if (second >= layout().end_tick()) return time_exhausted(layout()).as_refusal(Code::exhausted);
    if (auto admitted = gate().admit_tick(layout().start_of(second)); !admitted) return admitted.blocked();
    kept_.second = second;

    Outcome<Run> run = counters_->take(name, day_of(second), 0, want);
    if (run) run->first = layout().compose(second, 0, run->first);
    return run;
  }

  [[nodiscard]] std::optional<Refusal> obstacle() override {
    auto refusal = TimestampSource::obstacle();
    return refusal ? refusal : counters_->obstacle(today(), 0);
  }

  [[nodiscard]] RunBounds bounds(const std::string& name) override {
    const RunBounds count = counters_->bounds(name);
    return {count.check,
            std::min(layout().lower_bound(kept_.second) + count.durable_limit, watermark_limit())};
  }

  // It ends with the day, so that no count is dated by another.
  [[nodiscard]] std::optional<Offer> offer(const std::string& name) override {
    const std::optional<UnixMs> until = gate().lendable_until();
    const Day day = day_of(kept_.second);
    const std::optional<Segment> counts = counters_->offer(name, day, 0);
    if (!until || !counts) return std::nullopt;
    const UnixMs day_ends = day + std::chrono::days{1} - config().utc_offset;
    const Tick limit = std::min(layout().first_tick_from(std::min(*until, day_ends)), layout().end_tick());
    return kept_.second < limit ? std::optional{Offer{{kept_.second, counts->first}, {limit, counts->end}}}
                                : std::nullopt;
  }

  void skip_past(const std::string& name, CursorPosition last) override {
    gate().note_lent_tick(layout().start_of(last.tick));
    skip_to(last.tick);
    counters_->skip_past(name, day_of(last.tick), last.count);
  }

  void stop() override { counters_->stop(); }
  void take_over(Source& old) override {
    const auto& before = dynamic_cast<DailySource&>(old);
    kept_ = before.kept_;
    counters_->take_over(*before.counters_);
  }

  void describe(GeneratorReport& own, Report& report) const override {
    TimestampSource::describe(own, report);
    counters_->describe(today(), 0, own, report);
  }

 private:
  // What outlasts a reload, beside the counters.
  struct Kept {
    Tick second = 0;  // the lowest that may still be used
  };

  void skip_to(Tick tick) override { kept_.second = std::max(kept_.second, tick); }
  [[nodiscard]] Tick next_tick() const override { return kept_.second; }

  [[nodiscard]] Day today() const {
    return day_of(std::max(kept_.second, layout().tick_at(gate().clock().now())));
  }
  [[nodiscard]] Day day_of(Tick second) const {
    return std::chrono::floor<std::chrono::days>(layout().start_of(second) + config().utc_offset);
  }

  std::unique_ptr<Counters> counters_;
  Kept kept_;
};

}  // namespace idmint::core
