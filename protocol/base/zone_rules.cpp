#include "protocol/base/zone_rules.hpp"

#include <algorithm>
#include <cassert>  // ptz.h needs it
#include <fstream>
#include <iterator>
#include <map>
#include <mutex>
#include <optional>
#include <sstream>

#include <date/tz.h>

// Without this, Debian 12's ptz.h can't tell the date library's class from C++20's.
namespace Posix {      // NOLINT(readability-identifier-naming): the library's name
using date::hh_mm_ss;  // NOLINT(misc-unused-using-decls)
}
#include <date/ptz.h>

#include "protocol/base/text.hpp"

namespace idmint {
namespace {

using std::chrono::sys_seconds;

// Such as "2", "-1" or "2:45".
std::chrono::seconds time_of_change(const std::string& text) {
  std::istringstream parts{text.substr(text.starts_with('-') ? 1 : 0)};
  std::chrono::seconds time{0};
  std::chrono::seconds unit = std::chrono::hours{1};
  for (std::string part; std::getline(parts, part, ':'); unit /= 60) time += std::stoi(part) * unit;
  return text.starts_with('-') ? -time : time;
}

// The date library drops a transition that changes nothing, but in a slim file that may be the one which says
// from when the closing rule holds.
sys_seconds last_transition_in(std::string_view file) {
  const auto number_at = [file](std::size_t at, std::size_t bytes) {
    std::uint64_t number = 0;
    for (std::size_t i = at; i < at + bytes; ++i)
      number = number << 8U | static_cast<std::uint8_t>(file.at(i));
    return number;
  };
  // A header ends in six counts. After the first come the data of version 1, and then a second header.
  constexpr std::size_t header_bytes = 44;
  constexpr std::size_t transition_count_at = 32;
  std::size_t second_header = header_bytes;
  std::size_t count_at = 20;
  for (const std::size_t bytes_each : {1U, 1U, 8U, 5U, 6U, 1U}) {
    second_header += number_at(count_at, 4) * bytes_each;
    count_at += 4;
  }
  const std::size_t transitions = number_at(second_header + transition_count_at, 4);
  if (transitions == 0) return sys_seconds::min();
  const std::uint64_t last = number_at(second_header + header_bytes + (transitions - 1) * 8, 8);
  return sys_seconds{std::chrono::seconds{static_cast<std::int64_t>(last)}};
}

// It is the last line. A file of version 1 has none, and any file may leave it empty.
std::string closing_rule_in(std::string_view file) {
  constexpr std::size_t version_at = 4;
  if (file.at(version_at) == '\0' || !file.ends_with('\n')) return "";
  file.remove_suffix(1);
  return std::string{file.substr(file.rfind('\n') + 1)};
}

const date::time_zone& find_listed_zone(std::string_view name) {
  std::vector<std::string> names;
  for (const date::time_zone& zone : date::get_tzdb().zones) {
    if (zone.name() == "localtime") continue;  // It differs from host to host.
    if (zone.name() == name) return zone;
    names.push_back(zone.name());
  }
  throw BadInput("{} is not a time zone in this host's tzdata{} Write one like Asia/Shanghai or +08:00",
                 quote(name), did_you_mean(name, names));
}

}  // namespace

// A rule for daylight saving, such as "EST5EDT,M3.2.0,M11.1.0/1:30".
//
// A change may be at -1 o'clock, as in Greenland, or at 26, as in Israel. No version of the date library
// reads both, so it is given the rule with each change at midnight, and its answers are moved.
class ClosingRule {
 public:
  explicit ClosingRule(const std::string& rule) : at_midnight_(take_out_times(rule)) {}

  [[nodiscard]] ZoneRules::Period period_at(sys_seconds time) const {
    const date::sys_info info = at_midnight_.get_info(time);
    const ZoneRules::Period period = moved(info);
    if (time < period.begin) return moved(at_midnight_.get_info(info.begin - std::chrono::seconds{1}));
    return time < period.end ? period : moved(at_midnight_.get_info(info.end));
  }

 private:
  std::string take_out_times(const std::string& rule) {
    std::istringstream parts{rule};
    std::string bare;
    std::getline(parts, bare, ',');
    for (std::chrono::seconds* time : {&saving_starts_, &saving_ends_}) {
      std::string change;
      std::getline(parts, change, ',');
      const std::size_t slash = change.find('/');
      *time = time_of_change(slash != std::string::npos ? change.substr(slash + 1) : "2");
      bare += fmt::format(",{}/0", change.substr(0, slash));
    }
    return bare;
  }

  [[nodiscard]] ZoneRules::Period moved(const date::sys_info& info) const {
    const bool saves = info.save.count() != 0;
    return {info.begin + (saves ? saving_starts_ : saving_ends_),
            info.end + (saves ? saving_ends_ : saving_starts_), info.offset, info.abbrev};
  }

  std::chrono::seconds saving_starts_{};  // These two are set as the third is made.
  std::chrono::seconds saving_ends_{};
  Posix::time_zone at_midnight_;
};

struct ZoneRules::Parts {
  const date::time_zone& listed;
  std::optional<ClosingRule> closing_rule;
  sys_seconds closing_from = sys_seconds::max();
};

ZoneRules::ZoneRules(std::string_view name) try {
  Parts parts{find_listed_zone(name)};
  parts.listed.get_info(sys_seconds{});  // The library reads the file now.
  std::ifstream stream{"/usr/share/zoneinfo/" + parts.listed.name(), std::ios::binary};
  const std::string file{std::istreambuf_iterator<char>{stream}, {}};
  // With no comma the rule is one offset, which the last transition has too.
  if (const std::string rule = closing_rule_in(file); rule.find(',') != std::string::npos) {
    parts.closing_rule.emplace(rule);
    parts.closing_from = last_transition_in(file);
  }
  parts_ = std::make_shared<const Parts>(std::move(parts));
} catch (const BadInput&) {
  throw;
} catch (const std::exception& error) {
  throw BadInput("the rules of {} can't be read ({}); install tzdata, or give an offset like +08:00",
                 quote(name), printable(trim(error.what())));
}

const ZoneRules& ZoneRules::named(std::string_view name) {
  static std::mutex mutex;
  static std::map<std::string, ZoneRules, std::less<>> known;
  const std::scoped_lock lock{mutex};
  const auto found = known.find(name);
  return (found != known.end() ? found : known.emplace(name, ZoneRules{name}).first)->second;
}

ZoneRules::Period ZoneRules::period_at(sys_seconds time) const {
  const auto& [listed, closing_rule, closing_from] = *parts_;
  if (!closing_rule || time < closing_from) {
    const date::sys_info info = listed.get_info(time);
    return {info.begin, std::min(info.end, closing_from), info.offset, info.abbrev};
  }
  const Period period = closing_rule->period_at(time);
  return {std::max(period.begin, closing_from), period.end, period.offset, period.abbreviation};
}

}  // namespace idmint
