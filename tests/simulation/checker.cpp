#include "tests/simulation/checker.hpp"

#include <algorithm>

#include "protocol/base/text.hpp"
#include "protocol/wire/names.hpp"
#include "tests/support/cat.hpp"

namespace idmint::sim {
namespace {

// Where a name's IDs must not meet. Hosts change "own" each in their own way, and uuid7 adds random bits.
std::string space_of(std::size_t host, const std::string& name) {
  if (name == "own" || name == "uuid7") return cat(name, '@', host);
  return name == "twin" ? "fast" : name;
}

void check_fresh(const Machine& machine, const config::Generator& generator, std::uint64_t id) {
  const Millis tick = generator.layout.tick();
  const Millis lead = generator.layout.time_of(id) - machine.now.wall;
  const Millis max_lead = machine.config.clock.max_lead;
  constexpr Millis rounding = 2ms;
  if (lead > -tick && lead <= max_lead + tick + rounding) return;

  const core::Report report = machine.report();
  if (!report.problems.empty()) return;
  const Millis after_crash = std::max<Millis>(3s, max_lead + 250ms) + 2s;
  if (lead > 0ms && report.uptime < 10s && lead <= after_crash + tick + rounding) return;
  throw Violation(
      cat("not fresh: status is ok, but ", generator.name, " is ", lead.count(), " ms ahead of the clock"));
}

}  // namespace

void Checker::on_grant(std::size_t host, const Machine& machine, const std::string& name,
                       const Grant& grant) {
  auto& issued = issued_[space_of(host, name)];
  for (std::uint32_t i = 0; i < grant.run.count; ++i, ++ids_) {
    if (!issued.insert(grant.run.at(i)).second)
      throw Violation(cat("not unique: ", name, " repeated ", grant.run.at(i)));
  }
  const auto& generators = machine.config.generators;
  const auto& generator =
      *std::ranges::find(generators, split_name(name).generator, &config::Generator::name);
  if (generator.traits().has_timestamp()) check_fresh(machine, generator, grant.run.first);
}

void Checker::on_refusal(const Machine& machine, const std::string& name, const Refusal& refusal) const {
  if (refusal.code == Code::unknown_name && name == "own") return;
  if (gentle_) throw Violation(cat("not available: ", name, " was refused: ", refusal.message));
  if (refusal.message.find("; ") == std::string::npos)
    throw Violation(cat("not loud: no cure in: ", refusal.message));

  // A request can time out in line while nothing is wrong any more.
  const bool timed_out = refusal.message.starts_with("after ");
  if (!timed_out && machine.report().problems.empty()) {
    throw Violation(cat("not loud: status is ok, but ", name, " was refused: ", refusal.message));
  }
}

void Checker::on_waited(const std::string& name, Millis in_daemon, Millis uptime) const {
  const bool has_small_ticks = name == "slow" || name == "own";
  if (!gentle_ || has_small_ticks || uptime < 3s || in_daemon < 100ms) return;
  throw Violation(cat("not available: ", name, " paused for ", in_daemon.count(), " ms"));
}

void Checker::on_returned(std::size_t host, const std::string& name, std::uint64_t id, Millis started,
                          Millis now, Millis prefetch) {
  std::vector<Returned>& history = returned_[cat(name, '@', host)];
  const Millis horizon = prefetch == 0ms ? started : started - prefetch - kernel_tick;
  const auto later = std::ranges::lower_bound(history, horizon, {}, &Returned::at);
  if (later != history.begin() && std::prev(later)->highest >= id) {
    throw Violation(cat("not ordered: ", name, " gave ", id, " long after ", std::prev(later)->highest));
  }
  history.push_back({now, history.empty() ? id : std::max(id, history.back().highest)});
}

}  // namespace idmint::sim
