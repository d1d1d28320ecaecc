#include "daemon/core/generators/daily_source.hpp"

#include <algorithm>

namespace idmint::core {

// It resumes in the watermark's own second: the counter is what keeps these IDs apart.
Daily::Daily(config::Generator config, Host& host, std::unique_ptr<Counters> counters)
    : Timestamped(std::move(config), host),
      counters_(std::move(counters)),
      second_(std::max(layout().tick_at(host.watermark.loaded()), Tick{0})) {
  if (const auto after = this->config().start_after)
    second_ = std::max(second_, layout().first_tick_above(*after));
}

Day Daily::day_of(Tick second) const {
  return std::chrono::floor<std::chrono::days>(layout().start_of(second) + config().utc_offset);
}

Take Daily::take(const std::string& name, std::uint32_t count, std::size_t /*sharers*/) {
  const Outcome<UnixMs> time = host().time_to_follow();
  if (const auto* obstacle = std::get_if<Obstacle>(&time)) return *obstacle;

  // Values that a store gives again must not meet this host's earlier ones, even if the clock is held back.
  // A counter pauses for longer than a second after a loss, so one step a second serves any number of keys.
  if (losses_seen_ != counters_->losses() && host().boot() >= steps_from_) {
    losses_seen_ = counters_->losses();
    steps_from_ = host().boot() + 1s;
    ++second_;
  }

  const Tick second = std::max(second_, layout().tick_at(std::get<UnixMs>(time)));
  if (second >= layout().end_tick()) return time_exhausted(layout()).as_refusal(Code::exhausted);
  if (auto obstacle = host().admit_tick(layout().start_of(second))) return *std::move(obstacle);
  second_ = second;

  // These seconds may have been used before a rewind. A store would remember their counters, but we don't.
  const Rewind& rewind = host().ledger.host().rewind;
  const bool revisited = config().store.empty() && layout().start_of(second) < rewind.from;
  Take taken = counters_->take(name, day_of(second), revisited ? rewind.daily_floor : 0, count);
  if (auto* run = std::get_if<Run>(&taken)) run->first = layout().compose(second, 0, run->first);
  return taken;
}

void Daily::describe(GeneratorReport& own, Report& report) const {
  Timestamped::describe(own, report);
  counters_->describe(day_of(std::max(second_, layout().tick_at(host().clock.now()))), 0, own, report);
}

}  // namespace idmint::core
