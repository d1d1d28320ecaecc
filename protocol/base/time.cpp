#include "protocol/base/time.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <sstream>

#include <date/date.h>

#include "protocol/base/text.hpp"

namespace idmint {
namespace {

namespace chrono = std::chrono;

struct Unit {
  std::string_view name;
  Millis length;
};

constexpr std::array<Unit, 5> duration_units{{{"d", 24h}, {"h", 1h}, {"m", 1min}, {"s", 1s}, {"ms", 1ms}}};

// Z, UTC, or a sign and then 8, 08, 0800, 8:00 or 08:00, which may follow UTC or GMT.
std::optional<chrono::minutes> to_utc_offset(std::string_view text) {
  const auto has_sign = [&text] { return text.starts_with('+') || text.starts_with('-'); };
  if (!has_sign()) {
    const std::string name = to_lower(text.substr(0, 3));
    if (name != "z" && name != "utc" && name != "gmt") return std::nullopt;
    text.remove_prefix(name.size());
    if (text.empty()) return 0min;
    if (!has_sign()) return std::nullopt;
  }

  std::string_view hh = text.substr(1);
  std::string_view mm = "00";
  if (hh.size() > 2) {
    mm = hh.substr(hh.size() - 2);
    const bool has_colon = hh[hh.size() - 3] == ':';
    if (!has_colon && hh.size() != 4) return std::nullopt;
    hh.remove_suffix(has_colon ? 3 : 2);
  }
  const auto hours = to_number(hh);
  const auto minutes = to_number(mm);
  if (hh.size() > 2 || !hours || !minutes || *hours >= 24 || *minutes >= 60) return std::nullopt;
  const chrono::minutes offset{*hours * 60 + *minutes};
  return text.front() == '-' ? -offset : offset;
}

UnixMs from_unix_ms(std::string_view text, std::uint64_t number) {
  // As milliseconds these are all before March 1973, which nobody means.
  if (number >= 100'000'000 && number < 100'000'000'000)
    throw BadInput("{} looks like seconds, but a time is in Unix milliseconds; write {}000", text, number);
  if ((number > 1900 && number < 2200) || (number >= 10'000'000 && number < 100'000'000))
    throw BadInput("{} looks like a date; write it like 2025-01-01T00:00:00Z", text);
  if (number > static_cast<std::uint64_t>(end_of_time.time_since_epoch().count()))
    throw BadInput("{} is past the year 9999; a time is in Unix milliseconds", text);
  return UnixMs{Millis{number}};
}

}  // namespace

UnixMs parse_time(std::string_view text) {
  if (const auto number = to_number(text)) return from_unix_ms(text, *number);

  const auto refuse = [text](std::string_view cause) {
    return BadInput(
        "{}{}; write it like 2025-01-01T00:00:00Z, like 2025-01-01T08:00:00+08:00, or in Unix milliseconds",
        quote(text), cause);
  };
  std::istringstream in{std::string{text}};
  date::year year{};
  date::month month{};
  date::day day{};
  if (!(in >> date::parse("%4Y-", year) >> date::parse("%m-", month) >> date::parse("%d", day)))
    throw refuse(" is not a time");
  if (in.peek() == EOF) throw refuse(" has no time of day and no offset from UTC");
  chrono::minutes hour_and_minute{};
  chrono::nanoseconds seconds{};
  const int separator = in.get();
  if ((separator != 'T' && separator != 't' && separator != ' ') ||
      !(in >> date::parse("%R:", hour_and_minute)) || in.eof())
    throw refuse(" is not a time");
  // The library's arithmetic overflows unless the seconds have one digit or two.
  const std::string_view after_minute = text.substr(static_cast<std::size_t>(in.tellg()));
  const std::size_t digits = std::min(after_minute.find_first_not_of(decimal_digits), after_minute.size());
  if (digits == 0 || digits > 2 || !(in >> date::parse("%S", seconds))) throw refuse(" is not a time");
  const chrono::nanoseconds time_of_day = hour_and_minute + seconds;
  while (std::isdigit(in.peek()) != 0) in.ignore();  // These digits are finer than a nanosecond.

  std::string rest;
  std::getline(in, rest, '\0');
  if (rest.empty()) throw refuse(" has no offset from UTC");
  const auto offset = to_utc_offset(trim(rest));
  if (!offset) throw refuse(" has a malformed offset from UTC");

  if (!(year / month / day).ok() || time_of_day >= 24h) throw refuse(" is not in the calendar");
  const UnixMs time = date::sys_days{year / month / day} + chrono::floor<Millis>(time_of_day) - *offset;
  if (time < UnixMs{} || time > end_of_time) throw refuse(" is outside the years 1970 to 9999");
  return time;
}

Millis parse_duration(std::string_view text) {
  if (text == "0") return 0ms;
  const std::size_t unit_at = std::min(text.find_first_not_of(decimal_digits), text.size());
  const auto number = to_number(text.substr(0, unit_at));
  // "M" may mean months.
  const std::string_view written = trim(text.substr(unit_at));
  const auto* unit = std::ranges::find(duration_units, written == "M" ? "" : to_lower(written), &Unit::name);
  if (!number || unit == duration_units.end()) {
    throw BadInput("{} is not a duration; write a whole number and ms, s, m, h or d, like 250ms",
                   quote(text));
  }
  constexpr Millis longest = chrono::days{365'000};
  if (*number > static_cast<std::uint64_t>(longest / unit->length))
    throw BadInput("{} is too long; the most is {}", quote(text), format_duration(longest));
  return static_cast<std::int64_t>(*number) * unit->length;
}

chrono::minutes parse_utc_offset(std::string_view text) {
  if (const auto offset = to_utc_offset(text)) return *offset;
  throw BadInput("{} is not an offset from UTC; write it like +08:00 or -05:30", quote(text));
}

std::string format_date(UnixMs time) { return date::format("%F", time); }
std::string format_time(UnixMs time) { return date::format("%FT%TZ", time); }

std::string format_duration(Millis duration) {
  if (duration == 0ms) return "0";
  const auto* unit = std::ranges::find_if(duration_units, [&](Unit u) { return duration % u.length == 0ms; });
  return fmt::format("{}{}", duration / unit->length, unit->name);
}

std::string format_roughly(Millis duration) {
  constexpr std::array<Unit, 5> units{
      {{"years", chrono::days{365}}, {"days", 24h}, {"h", 1h}, {"min", 1min}, {"s", 1s}}};
  for (const Unit& unit : units) {
    if (duration < unit.length) continue;
    const auto tenths = (duration * 10 + unit.length / 2) / unit.length;
    return fmt::format("{}.{} {}", tenths / 10, tenths % 10, unit.name);
  }
  return fmt::format("{} ms", duration.count());
}

std::string format_utc_offset(chrono::minutes offset) {
  const auto minutes = chrono::abs(offset).count();
  return fmt::format("{}{:02}:{:02}", offset < 0min ? '-' : '+', minutes / 60, minutes % 60);
}

}  // namespace idmint
