#include "protocol/base/zone.hpp"

#include <optional>

#include "protocol/base/zone_rules.hpp"

namespace idmint {

Zone::Zone(std::string_view name) {
  if (name.starts_with('+') || name.starts_with('-')) {
    offset_ = parse_utc_offset(name);
    name_ = format_utc_offset(offset_);
  } else if (name != "UTC" && name != "utc" && name != "Z") {
    rules_ = &ZoneRules::named(name);
    name_ = name;
  }
}

std::chrono::seconds Zone::offset_at(UnixMs time) const {
  if (rules_ == nullptr) return offset_;
  return rules_->period_at(std::chrono::floor<std::chrono::seconds>(time)).offset;
}

std::string Zone::abbreviation_at(UnixMs time) const {
  if (rules_ == nullptr) return name_;
  return rules_->period_at(std::chrono::floor<std::chrono::seconds>(time)).abbreviation;
}

Zone::Instants Zone::instants_of(LocalMs time) const {
  const UnixMs as_utc{time.time_since_epoch()};
  if (rules_ == nullptr) return {as_utc - offset_, as_utc - offset_};

  // No offset is as much as a day, so only the periods within a day of `as_utc` can have shown that time.
  const auto second = std::chrono::floor<std::chrono::seconds>(as_utc);
  std::optional<Instants> found;
  for (auto period = rules_->period_at(second - 24h);; period = rules_->period_at(period.end)) {
    const UnixMs instant = as_utc - period.offset;
    if (second - period.offset < period.begin)
      return found.value_or(Instants{period.begin, period.begin, true});
    if (second - period.offset < period.end) found = Instants{found ? found->first : instant, instant};
    if (found && period.end > second + 24h) return *found;
  }
}

}  // namespace idmint
