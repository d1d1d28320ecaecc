#include "protocol/base/zone.hpp"

#include <algorithm>

#include <date/tz.h>

#include "protocol/base/text.hpp"

namespace idmint {
namespace {

// "+8", "+08" and "+0800" are written out as "+08:00".
std::string with_minutes(std::string offset) {
  if (offset.size() == 2 || offset.find(':') == 2) offset.insert(1, "0");
  if (offset.size() == 3) offset += "00";
  if (offset.size() == 5) offset.insert(3, ":");
  return offset;
}

const date::time_zone* find_rules(std::string_view name) {
  std::vector<std::string> names;
  try {
    for (const date::time_zone& zone : date::get_tzdb().zones) {
      if (zone.name() == "localtime") continue;  // It differs from host to host.
      if (zone.name() == name) {
        zone.get_info(date::sys_seconds{});  // This reads its file, which an update may replace later.
        return &zone;
      }
      names.push_back(zone.name());
    }
  } catch (const std::exception& error) {
    throw BadInput("the rules of {} can't be read ({}); install tzdata, or give an offset like +08:00",
                   quote(name), printable(trim(error.what())));
  }
  throw BadInput("{} is not a time zone in this host's tzdata{} Write one like Asia/Shanghai or +08:00",
                 quote(name), did_you_mean(name, names));
}

}  // namespace

Zone::Zone(std::string_view name) {
  if (name.starts_with('+') || name.starts_with('-')) {
    offset_ = parse_utc_offset(with_minutes(std::string{name}));
    name_ = format_utc_offset(offset_);
  } else if (name != "UTC" && name != "utc" && name != "Z") {
    rules_ = find_rules(name);
    name_ = name;
  }
}

std::chrono::seconds Zone::offset_at(UnixMs time) const {
  return rules_ != nullptr ? rules_->get_info(time).offset : offset_;
}

Zone::Instants Zone::instants_of(LocalMs time) const {
  const UnixMs as_utc{time.time_since_epoch()};
  if (rules_ == nullptr) return {as_utc - offset_, as_utc - offset_};
  const date::local_info info = rules_->get_info(date::local_time<Millis>{time.time_since_epoch()});
  if (info.result == date::local_info::nonexistent) return {info.first.end, info.first.end, true};
  const bool twice = info.result == date::local_info::ambiguous;
  return {as_utc - info.first.offset, as_utc - (twice ? info.second : info.first).offset};
}

}  // namespace idmint
