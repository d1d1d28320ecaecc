#include "client-lib/cli/input/time_reader.hpp"

#include <array>

#include "client-lib/cli/input/characters.hpp"
#include "client-lib/cli/input/errors.hpp"
#include "client-lib/cli/input/written_time.hpp"
#include "protocol/base/text.hpp"

namespace idmint::cli {
namespace {

namespace chrono = std::chrono;

constexpr int latest_compact_year = 2199;

// Takes off what MongoDB, pandas and .NET's JSON put around a time, as well as quotes and brackets.
std::string_view unwrap_time(std::string_view text) {
  text = unwrap(text);
  if (leading(text, is_digit) > 0) return text;
  if (text.starts_with("/Date(") && text.ends_with(")/")) text.remove_suffix(2);
  if (text.starts_with("Timestamp(")) text = text.substr(0, text.find(", tz="));  // It has an offset too.
  for (const std::string_view start : {"ISODate(", "$date\":", "Timestamp(", "/Date("})
    if (text.starts_with(start)) return unwrap(text.substr(start.size()));
  return text;
}

// Seconds, with or without a fraction.
std::optional<UnixMs> to_unix_seconds(std::string_view text) {
  const std::size_t digits = leading(text, is_digit);
  if (digits == 0 || digits > 11) return std::nullopt;
  const UnixMs time{chrono::seconds{*to_number(text.substr(0, digits))}};
  if (digits == text.size()) return time;
  const std::string_view fraction = text.substr(digits + 1);
  if (text[digits] != '.' || !only_digits(fraction)) return std::nullopt;
  return time + fraction_of_second(fraction);
}

// Nothing if the text is not such a number.
std::optional<UnixMs> to_unix_time(std::string_view text) {
  if (text.starts_with('@')) return to_unix_seconds(text.substr(1));
  const std::size_t digits = leading(text, is_digit);
  if (digits < 5) return only_digits(text) ? std::optional{parse_time(text)} : std::nullopt;

  const std::string_view number = text.substr(0, digits);
  if (digits == 5 && (text == number || only_digits(text.substr(digits + 1))))
    throw BadInput("{} looks like a spreadsheet's count of days; format the column as yyyy-mm-dd hh:mm:ss",
                   quote(text));
  if (digits == 10 && to_compact_time(fmt::format("{}00", number)))
    throw BadInput("{0} is an hour of some day, or Unix seconds; write {0}00 or @{0}", number);

  // git and .NET add the writer's offset, which doesn't change the instant.
  const std::string_view rest = trim(text.substr(digits));
  const bool has_offset =
      rest.size() == 5 && (rest[0] == '+' || rest[0] == '-') && only_digits(rest.substr(1));
  if (has_offset && (digits == 10 || digits == 13)) text = number;

  // As milliseconds, nine or ten digits would be before May 1970, which nobody means.
  if (digits == 9 || digits == 10) return to_unix_seconds(text);
  return to_number(text) ? std::optional{parse_time(text)} : std::nullopt;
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

// A time has more digits than "Created (UTC+05:30)". A header that has as many is a name or an expression
// from SQL, such as COALESCE(created, '2020-01-01').
bool resembles_time(std::string_view text) {
  const bool is_sql =
      text.find('_') != std::string_view::npos || text.substr(leading(text, is_letter)).starts_with('(');
  return std::ranges::count_if(text, is_digit) > 4 && !is_sql;
}

// What languages and spreadsheets print where they have no time. On line 1 it would pass for a header.
bool is_placeholder(std::string_view text) {
  constexpr auto placeholders = std::to_array<std::string_view>(
      {"none", "nil", "nat", "nan", "na", "n/a", "#n/a", "#value!", "undefined", "invalid date", "-1"});
  return std::ranges::count(placeholders, to_lower(text)) > 0;
}

[[noreturn]] void refuse_as_no_time(std::string_view text) {
  if (text == "infinity" || text == "-infinity")
    throw BadInput("{} is PostgreSQL's mark for no limit, which is no time; give the row one", quote(text));
  if (is_placeholder(text)) throw BadInput("{} stands for a missing time; give the row one", quote(text));
  const std::string message = fmt::format(
      "{} is not a time; write it like 2026-12-01T10:00:00Z, like \"2026-12-01 18:00:00+08\", or in Unix "
      "milliseconds",
      quote(text));
  if (resembles_time(text)) throw TitleOrBadValue(message);
  throw Unrecognised(message);
}

std::string_view first_part(DateOrder order) { return order == DateOrder::day_first ? "day" : "month"; }
std::string_view flag_value(DateOrder order) { return order == DateOrder::day_first ? "dmy" : "mdy"; }

Zone::Instants at_once(UnixMs time) { return {time, time}; }

Zone::Instants exactly_in_zone(LocalMs time, const Zone& zone, std::string_view text) {
  const Zone::Instants instants = zone.instants_of(time);
  if (!instants.skipped) return instants;
  throw BadInput("{} never came in {}, whose clocks jumped over it; check the zone", quote(text),
                 zone.name());
}

Zone::Instants in_zone(LocalMs time, const Zone& zone, std::string_view text) {
  // A day starts when it can, even where clocks change at midnight.
  if (time == chrono::floor<chrono::days>(time)) return at_once(zone.instants_of(time).first);
  return exactly_in_zone(time, zone, text);
}

// Most abbreviations are used in several zones, so one is taken only if it is what `zone` used at that time.
// It then also tells apart the two instants of a time that came twice.
Zone::Instants with_abbreviation(Zone::Instants instants, std::string_view abbreviation, const Zone& zone,
                                 std::string_view text) {
  const bool fits_first = zone.abbreviation_at(instants.first) == abbreviation;
  const bool fits_last =
      instants.last == instants.first ? fits_first : zone.abbreviation_at(instants.last) == abbreviation;
  if (!fits_first && !fits_last) {
    throw BadInput(
        "in {}, {} is not the time of {}, which then was {}; give a --zone that uses it, or export an offset "
        "like +08:00 in its place",
        quote(text), abbreviation, zone.name(), zone.abbreviation_at(instants.first));
  }
  return {fits_first ? instants.first : instants.last, fits_last ? instants.last : instants.first};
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
  text = unwrap_time(text);
  if (const auto compact = to_compact_time(text)) return in_zone(*compact, own_zone(text), text);
  if (const auto time = to_unix_time(text)) return at_once(*time);

  const std::optional<WrittenTime> written = to_written_time(text);
  if (!written) refuse_as_no_time(text);
  const Zone::Instants instants = instants_of(*written, text);
  if (instants.first < UnixMs{} || instants.last > end_of_time)
    throw BadInput("{} is outside the years 1970 to 9999; check it", quote(text));
  return instants;
}

Zone::Instants TimeReader::instants_of(const WrittenTime& written, std::string_view text) {
  const LocalMs time = date_of(written, text) + written.time_of_day.value_or(0ms);
  if (written.offset) return at_once(UnixMs{time.time_since_epoch()} - *written.offset);
  if (written.zone.empty()) return in_zone(time, own_zone(text), text);
  if (written.zone.find('/') != std::string_view::npos) return in_zone(time, zone_named(written.zone), text);
  if (!zone_) {
    throw BadTable(
        "in {}, {} can mean several zones; say which, like --zone America/Chicago or --zone Asia/Shanghai",
        quote(text), written.zone);
  }
  return with_abbreviation(exactly_in_zone(time, *zone_, text), written.zone, *zone_, text);
}

chrono::local_days TimeReader::date_of(const WrittenTime& written, std::string_view text) {
  if (written.year_form != WrittenTime::Year::whole) {
    throw BadInput("{} has {}; write the year with four digits, like 2026-12-01", quote(text),
                   written.year_form == WrittenTime::Year::missing ? "no year" : "a year of two digits");
  }
  if (written.year == 0 && written.month == 0)
    throw BadInput("{} is MySQL's zero date, which is no time; give the row one", quote(text));

  const chrono::year year{written.year};
  const bool is_swapped =
      written.order != WrittenTime::Order::certain && order_of(written, text) == DateOrder::month_first;
  const chrono::year_month_day date =
      is_swapped ? year / written.day / written.month : year / written.month / written.day;
  if (!date.ok()) throw BadInput("{} is not in the calendar; check it", quote(text));

  const chrono::local_days day{date};
  if (written.weekday && *written.weekday != chrono::weekday{day})
    throw BadInput("in {}, the weekday is not that of the date; correct one of them", quote(text));
  return day;
}

DateOrder TimeReader::order_of(const WrittenTime& written, std::string_view text) {
  const int first = written.day;
  const int second = written.month;
  if (first == second || std::min(first, second) > 12) return DateOrder::day_first;  // Either is as good.

  std::optional<DateOrder> shown;
  if (first > 12) shown = DateOrder::day_first;
  if (second > 12) shown = DateOrder::month_first;
  if (given_order_) {
    if (!shown || shown == given_order_) return *given_order_;
    throw BadInput(
        "{} has the {} first, but --date-order is {}; check the flag, and that all dates have one order",
        quote(text), first_part(*shown), flag_value(*given_order_));
  }

  if (written.order == WrittenTime::Order::day_first_by_custom) {
    if (shown != DateOrder::month_first) return DateOrder::day_first;
    throw BadTable("{} has the month first, unlike most dates with dots; give --date-order mdy", quote(text));
  }
  // Earlier rows are only a hint: a spreadsheet swaps just those dates that can be read both ways.
  if (!shown) {
    throw BadTable(
        "in {} the day or the month could be first; give --date-order dmy or mdy, or put the year first{}",
        quote(text),
        example_ ? fmt::format(". Before it, {} is {}", quote(example_->text), flag_value(example_->order))
                 : "");
  }
  if (!example_) example_ = Example{*shown, std::string{text}};
  if (example_->order == shown) return *shown;
  throw BadTable(
      "{} has the {} first, but {} has the {} first; write all dates in one order, best with the year first",
      quote(text), first_part(*shown), quote(example_->text), first_part(example_->order));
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
    const std::optional<WrittenTime> written = to_written_time(words);
    if (!written || written->time_of_day || written->has_zone())
      throw BadInput("{} is not a date; write it like 2026-12-01, today or yesterday", quote(text));
    day = date_of(*written, text);
  }
  const Zone& zone = own_zone(text);
  return {zone.instants_of(day).first, zone.instants_of(day + chrono::days{1}).first};
}

}  // namespace idmint::cli
