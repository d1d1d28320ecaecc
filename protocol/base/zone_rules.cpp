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

// The date library can't read a time of day below zero, which Greenland's rule has. So it is given a rule
// whose changes all come this much later, and is asked about a time that is this much later too.
constexpr std::chrono::hours rule_delay{24};

// "EST5EDT,M3.2.0,M11.1.0/1:30" gives "EST5EDT,M3.2.0/26:0:0,M11.1.0/25:30:0".
std::string delayed_rule(const std::string& rule) {
  std::istringstream parts{rule};
  std::string delayed;
  std::getline(parts, delayed, ',');
  for (std::string change; std::getline(parts, change, ',');) {
    const std::size_t slash = change.find('/');
    std::chrono::seconds time = std::chrono::hours{2};
    if (slash != std::string::npos) Posix::detail::read_signed_time(change.substr(slash + 1), 0, time);
    const auto seconds = (time + rule_delay).count();
    delayed +=
        fmt::format(",{}/{}:{}:{}", change.substr(0, slash), seconds / 3600, seconds / 60 % 60, seconds % 60);
  }
  return delayed;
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

struct ZoneRules::Parts {
  const date::time_zone& listed;
  std::optional<Posix::time_zone> closing_rule;
  sys_seconds closing_from = sys_seconds::max();
};

ZoneRules::ZoneRules(std::string_view name) try {
  Parts parts{find_listed_zone(name)};
  parts.listed.get_info(sys_seconds{});  // The library reads the file now.
  std::ifstream stream{"/usr/share/zoneinfo/" + parts.listed.name(), std::ios::binary};
  const std::string file{std::istreambuf_iterator<char>{stream}, {}};
  // With no comma the rule is one offset, which the last transition has too.
  if (const std::string rule = closing_rule_in(file); rule.find(',') != std::string::npos) {
    parts.closing_rule.emplace(delayed_rule(rule));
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
    return {info.begin, std::min(info.end, closing_from), info.offset};
  }
  const date::sys_info info = closing_rule->get_info(time + rule_delay);
  return {std::max<sys_seconds>(info.begin - rule_delay, closing_from), info.end - rule_delay, info.offset};
}

}  // namespace idmint
