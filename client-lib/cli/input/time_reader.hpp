#pragma once

#include <cstdint>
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

// Of a date whose year is last.
enum class DateOrder : std::uint8_t { day_first, month_first };

struct WrittenTime;

// Reads times as programs print them and as people type them. It never guesses a zone, a century, a year, or
// whether the day or the month comes first. Its functions throw BadInput, or BadTable if only a flag is
// missing.
class TimeReader {
 public:
  // `zone` is for the times that have no offset, and says what an abbreviation such as CST means. With no
  // `order`, a date is read only if its numbers show theirs, and all such dates must agree.
  explicit TimeReader(std::optional<Zone> zone, std::optional<DateOrder> order = {})
      : zone_(std::move(zone)), given_order_(order) {}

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
  // In these, `text` is for messages.
  Zone::Instants instants_of(const WrittenTime& written, std::string_view text);
  std::chrono::local_days date_of(const WrittenTime& written, std::string_view text);
  DateOrder order_of(const WrittenTime& written, std::string_view text);
  const Zone& own_zone(std::string_view text) const;
  const Zone& zone_named(std::string_view name);

  std::optional<Zone> zone_;
  Zone last_named_;
  std::optional<DateOrder> given_order_;

  // The first date whose numbers showed their order.
  struct Example {
    DateOrder order;
    std::string text;
  };
  std::optional<Example> example_;
};

}  // namespace idmint::cli
