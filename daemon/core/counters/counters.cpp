#include "daemon/core/counters/counters.hpp"

#include <algorithm>
#include <utility>

#include "protocol/base/text.hpp"

namespace idmint::core {

void SavedCounter::propose(const std::string& name, std::uint64_t limit, BootMs due, SaveTracker& saves) {
  earlier_limit_ = durable_limit(saves);
  if (const SaveNumber save = saves.save_by(due); save != save_) {
    previous_save_ = std::exchange(save_, save);
    previous_limit_ = record_.limit;
  }
  record_.limit = std::max(record_.limit, limit);
  record_.peak.raise(record_.day, limit);
  saves.write(name, record_);
}

std::uint64_t SegmentSize::next(const Rules& rules, std::uint64_t wanted, BootMs now) {
  const auto lasted = static_cast<std::uint64_t>((now - at_).count());
  const auto should_last = static_cast<std::uint64_t>(rules.should_last.count());
  const std::uint64_t by_use = lasted < should_last ? size_ * 2 : size_ * should_last / lasted;
  size_ = std::min(std::max({by_use, wanted, rules.least}), rules.most);
  at_ = now;
  return size_;
}

std::uint64_t largest_segment(const config::Generator& generator, std::uint64_t most) {
  return std::clamp<std::uint64_t>(generator.max / generator.progression.increment / 256, 1, most);
}

std::vector<Finding> raise_warnings(const config::Generator& generator, const std::string& name, bool exists,
                                    std::uint64_t before, std::uint64_t after) {
  std::vector<Finding> warnings;
  if (!exists && name != generator.name) {
    warnings.push_back({"new_key",
                        fmt::format("{} has no counter{} yet, so this would make one", quote(name),
                                    generator.traits().is_serial() ? " in this period" : ""),
                        "check how the key is spelt"});
  }
  // A first raise to the size of a large table is no mistake. An ID with a timestamp in it is far larger.
  constexpr std::uint64_t always_plausible = 1'000'000'000;
  const std::uint64_t jump = after - before;
  const std::uint64_t left = std::max(generator.max, after) - before;
  if (jump > left / 2 || (jump > always_plausible && jump / 10 > before)) {
    warnings.push_back({"huge_jump",
                        fmt::format("this would skip {} values, and leave {}; it can't be undone",
                                    fmt::group_digits(jump), fmt::group_digits(left - jump)),
                        fmt::format("check that the ID is one of {}", quote(name))});
  }
  return warnings;
}

std::optional<Segment> lendable_part(const config::Generator& generator, Segment values, std::uint64_t kept) {
  const config::Progression& progression = generator.progression;
  const std::uint64_t count = progression.count_in(values.first, std::min(values.end, generator.max + 1));
  if (progression.count_in(values.first, generator.max + 1) == count) kept = std::max<std::uint64_t>(kept, 1);
  if (count <= kept) return std::nullopt;
  return Segment{values.first, values.first + (count - kept - 1) * progression.increment + 1};
}

Refusal too_many_keys(const config::Generator& generator) {
  return {Code::too_many_keys,
          fmt::format("{} has its max_keys of {} keys; use one of those, or raise max_keys in the config",
                      quote(generator.name), generator.max_keys)};
}

Finding counter_exhausted(const config::Generator& generator, const std::string& name) {
  const config::TypeTraits& traits = generator.traits();
  return {"exhausted", fmt::format("{} is exhausted at {}", quote(name), generator.max),
          traits.is_daily()    ? "it starts again at midnight; spread its load over more keys"
          : traits.is_serial() ? "raise `max`, or wait for its date to change"
                               : "widen the column, and raise `max`"};
}

void describe_fullest(const std::string& name, std::uint64_t next, std::size_t keys, GeneratorReport& own,
                      Report& report) {
  const config::Generator& generator = own.config;
  CounterReport& counters = own.counters.emplace();
  counters.keys = keys;
  counters.left = generator.progression.count_in(next, generator.max + 1);
  counters.used = 1 - static_cast<double>(counters.left) /
                          static_cast<double>(generator.progression.count_in(0, generator.max + 1));

  Finding finding = counter_exhausted(generator, name);
  if (counters.left == 0) {
    report.problems.push_back(std::move(finding));
  } else if (counters.used >= 0.8) {
    report.warnings.push_back({"running_out",
                               fmt::format("{} has used {}% of its range, and has {} IDs left", quote(name),
                                           static_cast<int>(counters.used * 100), counters.left),
                               finding.fix});
  }
  if (generator.max_keys > 0 && keys * 5 >= generator.max_keys * 4) {
    report.warnings.push_back(
        {"running_out_of_keys",
         fmt::format("{} has {} of its {} keys", quote(generator.name), keys, generator.max_keys),
         "raise max_keys in the config"});
  }
  if (generator.max_keys > 0 && keys >= generator.max_keys) {
    report.problems.push_back(
        {"too_many_keys",
         fmt::format("{} has all {} keys that it may have, and refuses new ones{}", quote(generator.name),
                     generator.max_keys, generator.traits().is_daily() ? " until its day ends" : ""),
         "raise max_keys in the config"});
  }
}

}  // namespace idmint::core
