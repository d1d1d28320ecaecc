#include "daemon/core/generators/sequence_source.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "protocol/base/text.hpp"

namespace idmint::core {

Sequence::Sequence(config::Generator config, Shape shape, Host& host, std::unique_ptr<Counters> counters)
    : Generator(std::move(config)), shape_(std::move(shape)), host_(host), counters_(std::move(counters)) {}

bool Sequence::awaits_floor() const {
  return host_.ledger.host().recovered() && config().store.empty() && !shape_.floor;
}

Finding Sequence::floor_unknown() const {
  return {
      "counter_unknown",
      fmt::format("the state was made with --not-before, so {} may have issued IDs that it has no record of",
                  quote(config().name)),
      fmt::format("run `idmint raise {} --above N`, where N is its highest ID under any key, or 0 if it was "
                  "never used",
                  config().name)};
}

std::uint64_t Sequence::floor() const {
  return std::max(config().start_after.value_or(0), shape_.floor.value_or(0));
}

Take Sequence::take(const std::string& name, std::uint32_t count, std::size_t /*sharers*/) {
  if (awaits_floor()) return floor_unknown().as_refusal(Code::unavailable);
  return counters_->take(name, Day{}, floor(), count);
}

std::optional<Obstacle> Sequence::raise(const std::string& name, std::uint64_t above) {
  if (above >= config().max) {
    return Refusal{Code::invalid,
                   fmt::format("{} has no ID above {}, as its max is {}; check the ID, or raise `max` first",
                               quote(name), above, config().max)};
  }
  // Nobody can list the keys that the lost state had, so the generator's own name stands for them all.
  const bool covers_keys = host_.ledger.host().recovered() && config().store.empty() && name == config().name;
  if (covers_keys && shape_.floor < above) {
    shape_.floor = above;
    host_.ledger.write(name, shape_);
    shape_save_ = host_.ledger.save_by(host_.boot());
  }
  if (!host_.ledger.holds(shape_save_)) return host_.ledger.await(shape_save_, host_.boot());
  return counters_->raise(name, above);
}

void Sequence::describe(GeneratorReport& own, Report& report) const {
  if (awaits_floor()) report.problems.push_back(floor_unknown());
  counters_->describe(Day{}, floor(), own, report);
}

}  // namespace idmint::core
