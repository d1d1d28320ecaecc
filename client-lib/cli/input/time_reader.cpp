#include "client-lib/cli/input/time_reader.hpp"

#include <array>
#include <cstring>
#include <ctime>
#include <span>

#include "client-lib/cli/input/characters.hpp"
#include "client-lib/cli/input/errors.hpp"
#include "protocol/base/text.hpp"

// The C library's strptime reads the fields, since it needs no stream, and backfill reads millions of times.
namespace idmint::cli {
namespace {

namespace chrono = std::chrono;

// A space stands for any white space, or none.
constexpr std::array date_formats{"%Y-%m-%d", "%Y/%m/%d",     "%Y.%m.%d",    "%Y年%m月%d日",
                                  "%d.%m.%Y", "%d %b %Y",     "%d-%b-%Y",    "%b %d, %Y",
                                  "%b %d %Y", "%a, %d %b %Y", "%a %b %d %Y", "%a, %b %d, %Y"};
constexpr std::array compact_date_formats{"%Y%m%d"};

constexpr int latest_compact_year = 2199;

// Moves `at` past what it has read. The year must have four digits.
std::optional<chrono::year_month_day> take_date(const char*& at, std::span<const char* const> formats) {
  for (const char* format : formats) {
    std::tm fields{};
    const char* end = ::strptime(at, format, &fields);
    const int year = fields.tm_year + 1900;
    if (end == nullptr || year < 1000) continue;
    at = end;
    return chrono::year{year} / (fields.tm_mon + 1) / fields.tm_mday;
  }
  return std::nullopt;
}

void skip_spaces(const char*& at) {
  while (*at == ' ') ++at;
}

// The digits after a decimal point. Those finer than a millisecond are dropped.
Millis take_fraction(const char*& at) {
  Millis fraction{};
  for (Millis worth = 100ms; is_digit(*at); worth /= 10) fraction += (*at++ - '0') * worth;
  return fraction;
}

std::optional<Millis> take_time_of_day(const char*& at) {
  for (const char* format : {"%H:%M:%S", "%H:%M", "%H%M%S"}) {
    if (format[2] != ':' && std::strspn(at, "0123456789") != 6) break;
    std::tm fields{};
    const char* end = ::strptime(at, format, &fields);
    if (end == nullptr) continue;
    if (fields.tm_sec > 59) break;
    at = end;
    Millis time = fields.tm_hour * 1h + fields.tm_min * 1min + fields.tm_sec * 1s;
    if ((*at == '.' || *at == ',') && is_digit(at[1])) time += take_fraction(++at);

    skip_spaces(at);
    const bool afternoon = is_letter(*at) && ::strncasecmp(at, "pm", 2) == 0;
    const bool morning = is_letter(*at) && ::strncasecmp(at, "am", 2) == 0;
    if ((!morning && !afternoon) || is_letter(at[2])) return time;
    if (fields.tm_hour > 12) break;
    at += 2;
    return time % 12h + (afternoon ? 12h : 0h);
  }
  return std::nullopt;
}

// Z, UTC, +08, +0800, +08:00 or GMT+8, and any name that Go, Java or JavaScript puts after an offset.
std::optional<chrono::seconds> to_offset(const char* at) {
  if (*at == 'z' || *at == 'Z') return at[1] == '\0' ? std::optional{0s} : std::nullopt;
  if (is_letter(*at) && (::strncasecmp(at, "UTC", 3) == 0 || ::strncasecmp(at, "GMT", 3) == 0)) at += 3;
  if (*at == '\0') return 0s;
  if (*at != '+' && *at != '-') return std::nullopt;
  if (is_digit(at[1]) && at[2] == '\0') return (at[1] - '0') * (*at == '-' ? -1h : 1h);

  std::tm fields{};
  const char* end = ::strptime(at, "%z", &fields);
  const chrono::seconds offset{fields.tm_gmtoff};
  if (end == nullptr || chrono::abs(offset) >= 24h) return std::nullopt;
  if (*end == '\0') return offset;
  // Further columns are no name, and the wanted time may be in one of them.
  const bool name_follows = (*end == ' ' || *end == '[') && std::strpbrk(end, ",;|\t:") == nullptr;
  return name_follows ? std::optional{offset} : std::nullopt;
}

// Seconds, with or without a fraction.
std::optional<UnixMs> to_unix_seconds(const char* at) {
  const std::size_t digits = leading(at, is_digit);
  if (digits == 0 || digits > 11) return std::nullopt;
  UnixMs time{chrono::seconds{*to_number({at, digits})}};
  at += digits;
  if (*at == '.') time += take_fraction(++at);
  return *at == '\0' ? std::optional{time} : std::nullopt;
}

// "90s ago" or "2 hours ago", in lower case.
std::optional<Millis> to_time_ago(std::string_view text) {
  if (!text.ends_with(" ago")) return std::nullopt;
  text = trim(text.substr(0, text.size() - 4));
  const std::string_view count = text.substr(0, leading(text, is_digit));
  std::string_view unit = trim(text.substr(count.size()));
  if (unit.size() > 2 && unit.ends_with('s')) unit.remove_suffix(1);
  for (const std::string_view word : {"second", "sec", "minute", "min", "hour", "day"})
    if (unit == word) return parse_duration(fmt::format("{}{}", count, word.front()));
  return parse_duration(text);
}

[[noreturn]] void refuse_as_no_time(std::string_view text) {
  const std::size_t first = leading(text, is_digit);
  const bool year_is_last = first > 0 && first <= 2 && text.find_first_of("/-") == first &&
                            text.size() > first + 1 && is_digit(text[first + 1]);
  if (year_is_last) {
    throw BadInput("in {} the day, month and year could be in any order; put the year first, like 2026-12-01",
                   quote(text));
  }
  if (text.starts_with("0000-00-00"))
    throw BadInput("{} is MySQL's zero date, which is no time; give the row one", quote(text));
  if (text == "infinity" || text == "-infinity")
    throw BadInput("{} is PostgreSQL's mark for no limit, which is no time; give the row one", quote(text));
  throw Unrecognised(
      "{} is not a time; write it like 2026-12-01T10:00:00Z, like \"2026-12-01 18:00:00+08\", or in Unix "
      "milliseconds",
      quote(text));
}

Zone::Instants at_once(UnixMs time) { return {time, time}; }

Zone::Instants in_zone(LocalMs time, const Zone& zone, std::string_view text) {
  const Zone::Instants instants = zone.instants_of(time);
  // A day starts when it can, even where clocks change at midnight.
  if (time == chrono::floor<chrono::days>(time)) return at_once(instants.first);
  if (instants.skipped) {
    throw BadInput("{} never came in {}, whose clocks jumped over it; check the zone", quote(text),
                   zone.name());
  }
  return instants;
}

}  // namespace

std::optional<LocalMs> to_compact_time(std::string_view digits) {
  constexpr std::string_view midnight = "yyyyMMdd000000000";
  const std::size_t size = digits.size();
  if ((size != 8 && size != 12 && size != 14 && size != 17) || !only_digits(digits)) return std::nullopt;
  const std::string full = std::string{digits}.append(midnight.substr(size));
  const auto part = [&](std::size_t from, std::size_t length) {
    return static_cast<int>(*to_number(std::string_view{full}.substr(from, length)));
  };
  const int year = part(0, 4);
  const chrono::year_month_day date = chrono::year{year} / part(4, 2) / part(6, 2);
  if (year < 1970 || year > latest_compact_year || !date.ok() || part(8, 2) > 23 || part(10, 2) > 59 ||
      part(12, 2) > 59)
    return std::nullopt;
  return chrono::local_days{date} + part(8, 2) * 1h + part(10, 2) * 1min + Millis{part(12, 5)};
}

const Zone& TimeReader::own_zone(std::string_view text) const {
  if (zone_) return *zone_;
  throw BadTable(
      "{} has no offset from UTC; say where it is local time, like --zone UTC or --zone Asia/Shanghai",
      quote(text));
}

const Zone& TimeReader::zone_named(std::string_view name) {
  if (last_named_.name() != name) last_named_ = Zone{name};
  return last_named_;
}

Zone::Instants TimeReader::read(std::string_view text) {
  text = unwrap(text);
  if (text.find('\0') != std::string_view::npos) refuse_as_no_time(text);
  buffer_ = text;
  if (const auto compact = to_compact_time(text)) return in_zone(*compact, own_zone(text), text);

  // As milliseconds, nine or ten digits would be before May 1970, which nobody means.
  const std::size_t digits = leading(text, is_digit);
  if (digits == 10 && to_compact_time(buffer_ + "00"))
    throw BadInput("{} is an hour of some day, or Unix seconds; write {}00 or @{}", text, text, text);
  if (text.starts_with('@') || digits == 9 || digits == 10)
    if (const auto time = to_unix_seconds(buffer_.c_str() + (digits == 0 ? 1 : 0))) return at_once(*time);
  if (digits == 5 && (text.size() == digits || text[digits] == '.'))
    throw BadInput("{} looks like a spreadsheet's count of days; format the column as yyyy-mm-dd hh:mm:ss",
                   quote(text));
  if (to_number(text)) return at_once(parse_time(text));

  const Zone::Instants instants = read_calendar_time(text);
  if (instants.first < UnixMs{} || instants.last > end_of_time)
    throw BadInput("{} is outside the years 1970 to 9999; check it", quote(text));
  return instants;
}

Zone::Instants TimeReader::read_calendar_time(std::string_view text) {
  const char* at = buffer_.c_str();
  const auto date =
      leading(text, is_digit) == 8 ? take_date(at, compact_date_formats) : take_date(at, date_formats);
  if (!date || is_digit(*at)) refuse_as_no_time(text);
  if (!date->ok()) throw BadInput("{} is not in the calendar; check it", quote(text));

  LocalMs time = chrono::local_days{*date};
  if (*at == 'T' || *at == 't' || (*at == ',' && at[1] == ' ')) ++at;
  skip_spaces(at);
  if (is_digit(*at)) {
    const auto time_of_day = take_time_of_day(at);
    if (!time_of_day) refuse_as_no_time(text);
    time += *time_of_day;
    skip_spaces(at);
  } else if (*at == '-') {
    refuse_as_no_time(text);  // In 2026-12-01-10:00, that is a time of day rather than an offset.
  }

  const std::string_view rest = at;
  if (rest.empty()) return in_zone(time, own_zone(text), text);
  if (const auto offset = to_offset(at)) return at_once(UnixMs{time.time_since_epoch()} - *offset);
  if (is_letter(*at) && rest.find('/') != std::string_view::npos &&
      rest.find_first_of(",;|\t") == std::string_view::npos)
    return in_zone(time, zone_named(rest), text);
  if (leading(rest, is_upper) == rest.size()) {
    throw BadInput(
        "in {}, {} can mean several zones; give an offset like +08:00, or leave it out and use --zone",
        quote(text), rest);
  }
  refuse_as_no_time(text);
}

UnixMs TimeReader::read_one(std::string_view text, UnixMs now) {
  const std::string words = to_lower(unwrap(text));
  if (words == "now") return now;
  if (words == "today" || words == "yesterday") return read_day(words, now).from;
  if (const auto ago = to_time_ago(words)) return std::max(now - *ago, UnixMs{});

  const Zone::Instants instants = read(text);
  if (instants.first == instants.last) return instants.first;
  throw BadInput("{} came twice, as clocks went back; write {} or {}", quote(text),
                 format_time(instants.first), format_time(instants.last));
}

TimeReader::Span TimeReader::read_day(std::string_view text, UnixMs now) {
  const std::string words = to_lower(unwrap(text));
  chrono::local_days day;
  if (words == "today" || words == "yesterday") {
    day += own_zone(text).date_at(now).time_since_epoch() - chrono::days{words == "today" ? 0 : 1};
  } else {
    const char* at = words.c_str();
    const auto date = words.size() == 8 && only_digits(words) ? take_date(at, compact_date_formats)
                                                              : take_date(at, date_formats);
    if (!date || !date->ok() || *at != '\0')
      throw BadInput("{} is not a date; write it like 2026-12-01, today or yesterday", quote(text));
    day = chrono::local_days{*date};
  }
  const Zone& zone = own_zone(text);
  return {zone.instants_of(day).first, zone.instants_of(day + chrono::days{1}).first};
}

}  // namespace idmint::cli
