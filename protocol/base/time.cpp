#include "protocol/base/time.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "protocol/base/bad_input.hpp"
#include "protocol/base/text.hpp"

namespace idmint {
namespace {

namespace chrono = std::chrono;

constexpr std::string_view digits = "0123456789";

struct Unit {
  std::string_view name;
  Millis length;
};

constexpr std::array<Unit, 5> duration_units{{{"d", 24h}, {"h", 1h}, {"m", 1min}, {"s", 1s}, {"ms", 1ms}}};

// In `pattern`, 9 stands for any digit.
bool matches(std::string_view text, std::string_view pattern) {
  return std::ranges::equal(text, pattern, [](char found, char wanted) {
    return wanted == '9' ? found >= '0' && found <= '9' : found == wanted;
  });
}

int number_at(std::string_view text, std::size_t position, std::size_t length) {
  return static_cast<int>(to_number(text.substr(position, length)).value_or(0));
}

std::string padded(std::int64_t number, std::size_t width) {
  const std::string text = std::to_string(number);
  return std::string(width - std::min(width, text.size()), '0') + text;
}

std::optional<chrono::minutes> to_utc_offset(std::string_view text) {
  if (text == "Z" || text == "z") return 0min;
  if (!matches(text, "+99:99") && !matches(text, "-99:99")) return std::nullopt;
  const chrono::hours hours{number_at(text, 1, 2)};
  const chrono::minutes minutes{number_at(text, 4, 2)};
  if (hours > 23h || minutes > 59min) return std::nullopt;
  return text.front() == '-' ? -(hours + minutes) : hours + minutes;
}

UnixMs from_unix_ms(std::string_view text, std::uint64_t number) {
  // As milliseconds these are all before March 1973, which nobody means.
  if (number >= 100'000'000 && number < 100'000'000'000) {
    throw BadInput(
        cat(text, " looks like seconds, but a time is in Unix milliseconds; write ", number, "000"));
  }
  if ((number > 1900 && number < 2200) || (number >= 10'000'000 && number < 100'000'000)) {
    throw BadInput(cat(text, " looks like a date; write it like 2025-01-01T00:00:00Z"));
  }
  if (number > static_cast<std::uint64_t>(end_of_time.time_since_epoch().count())) {
    throw BadInput(cat(text, " is past the year 9999; a time is in Unix milliseconds"));
  }
  return UnixMs{Millis{number}};
}

}  // namespace

UnixMs parse_time(std::string_view text) {
  if (const auto number = to_number(text)) return from_unix_ms(text, *number);

  const auto refuse = [text](std::string_view cause) {
    return BadInput(cat(quote(text), cause, "; write it like 2025-01-01T00:00:00Z, ",
                        "like 2025-01-01T08:00:00+08:00, or in Unix milliseconds"));
  };
  if (matches(text, "9999-99-99")) throw refuse(" has no time of day and no offset from UTC");
  if (text.size() < 19 || !matches(text.substr(0, 10), "9999-99-99") ||
      std::string_view{"Tt "}.find(text[10]) == std::string_view::npos ||
      !matches(text.substr(11, 8), "99:99:99")) {
    throw refuse(" is not a time");
  }

  std::string_view rest = text.substr(19);
  Millis fraction{0};
  if (matches(rest.substr(0, 2), ".9")) {
    const std::size_t end = std::min(rest.find_first_not_of(digits, 1), rest.size());
    fraction = Millis{number_at(cat(rest.substr(1, end - 1), "00"), 0, 3)};
    rest.remove_prefix(end);
  }
  if (rest.empty()) throw refuse(" has no offset from UTC");
  const auto offset = to_utc_offset(trim(rest));
  if (!offset) throw refuse(" has a malformed offset from UTC");

  const auto date = chrono::year{number_at(text, 0, 4)} / number_at(text, 5, 2) / number_at(text, 8, 2);
  const chrono::hours hours{number_at(text, 11, 2)};
  const chrono::minutes minutes{number_at(text, 14, 2)};
  const chrono::seconds seconds{number_at(text, 17, 2)};
  if (!date.ok() || hours > 23h || minutes > 59min || seconds > 59s) throw refuse(" is not in the calendar");

  const UnixMs time = chrono::sys_days{date} + hours + minutes + seconds + fraction - *offset;
  if (time < UnixMs{} || time > end_of_time) throw refuse(" is outside the years 1970 to 9999");
  return time;
}

Millis parse_duration(std::string_view text) {
  if (text == "0") return 0ms;
  const std::size_t unit_at = std::min(text.find_first_not_of(digits), text.size());
  const auto number = to_number(text.substr(0, unit_at));
  const auto* unit = std::ranges::find(duration_units, trim(text.substr(unit_at)), &Unit::name);
  if (!number || unit == duration_units.end()) {
    throw BadInput(
        cat(quote(text), " is not a duration; write a whole number and ms, s, m, h or d, like 250ms"));
  }
  constexpr Millis longest = chrono::days{365'000};
  if (*number > static_cast<std::uint64_t>(longest / unit->length)) {
    throw BadInput(cat(quote(text), " is too long; the most is ", format_duration(longest)));
  }
  return static_cast<std::int64_t>(*number) * unit->length;
}

chrono::minutes parse_utc_offset(std::string_view text) {
  if (const auto offset = to_utc_offset(text)) return *offset;
  throw BadInput(cat(quote(text), " is not an offset from UTC; write it like +08:00 or -05:30"));
}

std::string format_date(UnixMs time) {
  const chrono::year_month_day date{chrono::floor<chrono::days>(time)};
  return cat(padded(int{date.year()}, 4), '-', padded(unsigned{date.month()}, 2), '-',
             padded(unsigned{date.day()}, 2));
}

std::string format_time(UnixMs time) {
  const chrono::hh_mm_ss clock{time - chrono::floor<chrono::days>(time)};
  return cat(format_date(time), 'T', padded(clock.hours().count(), 2), ':',
             padded(clock.minutes().count(), 2), ':', padded(clock.seconds().count(), 2), '.',
             padded(clock.subseconds().count(), 3), 'Z');
}

std::string format_duration(Millis duration) {
  if (duration == 0ms) return "0";
  const auto* unit = std::ranges::find_if(duration_units, [&](Unit u) { return duration % u.length == 0ms; });
  return cat(duration / unit->length, unit->name);
}

std::string format_roughly(Millis duration) {
  constexpr std::array<Unit, 5> units{
      {{"years", chrono::days{365}}, {"days", 24h}, {"h", 1h}, {"min", 1min}, {"s", 1s}}};
  for (const Unit& unit : units) {
    if (duration < unit.length) continue;
    const auto tenths = (duration * 10 + unit.length / 2) / unit.length;
    return cat(tenths / 10, '.', tenths % 10, ' ', unit.name);
  }
  return cat(duration.count(), " ms");
}

std::string format_utc_offset(chrono::minutes offset) {
  const auto minutes = chrono::abs(offset).count();
  return cat(offset < 0min ? '-' : '+', padded(minutes / 60, 2), ':', padded(minutes % 60, 2));
}

}  // namespace idmint
