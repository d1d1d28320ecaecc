#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "protocol/base/zone.hpp"

namespace idmint::cli {

// A burst, a crash or another host's clock can put a valid time a little ahead.
inline constexpr Millis max_clock_skew = 1min;

inline UnixMs wall_clock() { return std::chrono::floor<Millis>(std::chrono::system_clock::now()); }

// Digits such as 20261201, 202612011000, 20261201100000 or 20261201100000123, up to the year 2199.
std::optional<LocalMs> to_compact_time(std::string_view digits);

// Reads times as databases export them and as people type them. It never guesses a zone, nor whether the day
// or the month comes first. Its functions throw BadInput, or BadTable if only the zone is missing.
class TimeReader {
 public:
  // `zone` is for the times that name none.
  explicit TimeReader(std::optional<Zone> zone) : zone_(std::move(zone)) {}

  // The instants differ only for a local time that came twice. One that never came is refused.
  Zone::Instants read(std::string_view text);

  // For a flag. It also takes "now" and "1h ago", and refuses a local time that came twice.
  UnixMs read_one(std::string_view text, UnixMs now);

  struct Span {
    UnixMs from;
    UnixMs to;
  };

  // A date, "today" or "yesterday".
  Span read_day(std::string_view text, UnixMs now);

 private:
  const Zone& own_zone(std::string_view text) const;
  const Zone& zone_named(std::string_view name);
  Zone::Instants read_calendar_time(std::string_view text);

  std::optional<Zone> zone_;
  Zone last_named_;
  std::string buffer_;  // strptime needs its text to end in a null.
};

}  // namespace idmint::cli
