#include "client-lib/cli/input/written_time.hpp"

#include <array>
#include <span>
#include <utility>

#include "client-lib/cli/input/characters.hpp"

// The date library needs a stream for each try, which is too slow for millions of rows, and like strptime it
// would take a part of a number for a field.
namespace idmint::cli {
namespace {

namespace chrono = std::chrono;
using Order = WrittenTime::Order;

// Y is a year, m a month's number, b its name and d a day. C is all three in eight digits. A comma or a colon
// may be missing, and spaces may stand anywhere.
struct DateForm {
  std::string_view pattern;
  Order order = Order::certain;
};

// A weekday may come before each, and a time of day and a zone after it.
constexpr auto date_forms = std::to_array<DateForm>({
    {"Y-m-d"},                              // ISO 8601, and most languages and databases
    {"Y/m/d"},                              // nginx's error log, Go's log
    {"d/m/Y", Order::open},                 // Excel, .NET, JavaScript, PostgreSQL's SQL style
    {"d-m-Y", Order::open},                 // dates in its Postgres style
    {"d.m.Y", Order::day_first_by_custom},  // its German style
    {"b d, Y"},                             // JavaScript, Java, SQL Server
    {"d b, Y"},                             // HTTP, mail
    {"d-b-Y"},                              // Oracle, cookies
    {"d/b/Y:"},                             // access logs
    {"b d"},                                // date, ctime, git, Java, Twitter: the year follows the time
    {"d b"},                                // likewise
    {"C"},
    {"Y-b-d"},  // Boost
    {"Y.m.d"},
    {"Y年m月d日"},
});

constexpr auto month_names =
    std::to_array<std::string_view>({"january", "february", "march", "april", "may", "june", "july", "august",
                                     "september", "october", "november", "december"});
constexpr auto weekday_names = std::to_array<std::string_view>(
    {"sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"});

bool equals_in_any_case(std::string_view text, std::string_view lower) {
  return std::ranges::equal(text, lower, {}, [](char c) { return is_upper(c) ? c - 'A' + 'a' : c; });
}

// The text that is still to be read. A function that finds nothing leaves it as it was.
struct Scanner {
  std::string_view rest;

  [[nodiscard]] char peek(std::size_t ahead = 0) const { return ahead < rest.size() ? rest[ahead] : '\0'; }

  std::string_view take(std::size_t count) {
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(count);
    return taken;
  }

  bool skip(std::string_view text) {
    // Most tries fail at the first character, which saves a call of memcmp.
    if (peek() != text.front() || (text.size() > 1 && !rest.starts_with(text))) return false;
    take(text.size());
    return true;
  }

  // Java and JavaScript put a narrow no-break space before PM.
  void skip_spaces() {
    while (skip(" ") || skip("\u202F") || skip("\u00A0")) {
    }
  }

  // A whole run of digits, if it has that many.
  bool take_number(std::size_t fewest, std::size_t most, int& into) {
    const std::size_t digits = leading(rest, is_digit);
    if (digits < fewest || digits > most) return false;
    into = 0;
    for (const char digit : take(digits)) into = into * 10 + (digit - '0');
    return true;
  }

  // The same, after a mark.
  bool take_number_after(char mark, std::size_t fewest, std::size_t most, int& into) {
    if (peek() != mark) return false;
    Scanner after{rest.substr(1)};
    if (!after.take_number(fewest, most, into)) return false;
    *this = after;
    return true;
  }

  // The index of the name that the next word is, or is the first three or more letters of. A dot may follow.
  std::optional<int> take_name(std::span<const std::string_view> known) {
    const std::string_view word = rest.substr(0, leading(rest, is_letter));
    if (word.size() < 3) return std::nullopt;
    const auto found = std::ranges::find_if(known, [word](std::string_view name) {
      return equals_in_any_case(word, name.substr(0, word.size()));
    });
    if (found == known.end()) return std::nullopt;
    take(word.size());
    skip(".");
    return static_cast<int>(found - known.begin());
  }
};

bool take_year(Scanner& text, WrittenTime& time) {
  if (text.take_number(4, 4, time.year))
    time.year_form = WrittenTime::Year::whole;
  else if (text.take_number(2, 2, time.year))
    time.year_form = WrittenTime::Year::two_digits;
  return time.year_form != WrittenTime::Year::missing;
}

bool take_day(Scanner& text, WrittenTime& time) {
  if (!text.take_number(1, 2, time.day)) return false;
  for (const std::string_view ending : {"st", "nd", "rd", "th"})
    if (text.skip(ending)) break;
  return true;
}

bool take_date_part(Scanner& text, char part, WrittenTime& time) {
  switch (part) {
    case 'Y': return take_year(text, time);
    case 'm': return text.take_number(1, 2, time.month);
    case 'd': return take_day(text, time);
    case 'b': time.month = text.take_name(month_names).value_or(-1) + 1; return time.month > 0;
    case 'C': {
      int date = 0;
      if (!text.take_number(8, 8, date)) return false;
      time = {date / 10'000, date / 100 % 100, date % 100, WrittenTime::Year::whole,
              time.order,    time.weekday};
      return true;
    }
    default: return text.skip({&part, 1}) || part == ' ' || part == ',' || part == ':';
  }
}

// Gives the hours that it adds: 0 or 12.
std::optional<int> take_am_or_pm(Scanner& text) {
  if (!is_letter(text.peek())) return std::nullopt;
  for (const std::string_view word : {"am", "pm", "a.m.", "p.m."}) {
    if (!equals_in_any_case(text.rest.substr(0, word.size()), word) || is_letter(text.peek(word.size())))
      continue;
    text.take(word.size());
    return word.front() == 'p' ? 12 : 0;
  }
  return std::nullopt;
}

// 20:19, 20:19:24.5 or 201924; Oracle's 08.19.24 PM; or SQL Server's 8:19:24:500PM.
std::optional<Millis> take_time_of_day(Scanner& text, bool may_be_only_an_hour) {
  int hour = 0;
  int minute = 0;
  int second = 0;
  bool has_seconds = true;
  if (int all = 0; text.take_number(6, 6, all)) {
    hour = all / 10'000;
    minute = all / 100 % 100;
    second = all % 100;
  } else {
    if (!text.take_number(1, 2, hour)) return std::nullopt;
    const char mark = text.peek() == '.' ? '.' : ':';
    const bool has_minutes = text.take_number_after(mark, 1, 2, minute);
    has_seconds = has_minutes && text.take_number_after(mark, 1, 2, second);
    // A file's name has T20-05 for 20:05, so after a lone hour an offset needs its colon.
    if (!has_minutes && text.peek() == '-' && text.peek(3) != ':') return std::nullopt;
    if (mark == '.' ? !has_seconds : !has_minutes && !may_be_only_an_hour) return std::nullopt;
  }

  Millis fraction{};
  if (int millis = 0; has_seconds && text.take_number_after(':', 3, 3, millis)) {
    fraction = Millis{millis};
  } else if (has_seconds && is_digit(text.peek(1)) && (text.skip(".") || text.skip(","))) {
    fraction = fraction_of_second(text.take(leading(text.rest, is_digit)));
  }

  text.skip_spaces();
  if (const auto added = take_am_or_pm(text)) {
    if (hour > 12) return std::nullopt;
    hour = hour % 12 + *added;
  }
  if (hour > 23 || minute > 59 || second > 59) return std::nullopt;
  return hour * 1h + minute * 1min + second * 1s + fraction;
}

// CST, China Standard Time or America/Port-au-Prince.
std::string_view take_zone_name(Scanner& text) {
  std::size_t size = leading(text.rest, is_letter);
  if (size > 0 && text.peek(size) == '/') {
    return text.take(leading(text.rest, [](char c) {
      return is_letter_or_digit(c) || c == '/' || c == '_' || c == '-' || c == '+';
    }));
  }
  while (size > 0 && text.peek(size) == ' ' && is_upper(text.peek(size + 1)))
    size += 1 + leading(text.rest.substr(size + 1), is_letter);
  return text.take(size);
}

std::optional<chrono::minutes> take_offset(Scanner& text) {
  if ((text.peek() != '+' && text.peek() != '-') || !is_digit(text.peek(1))) return std::nullopt;
  return parse_utc_offset(
      text.take(1 + leading(text.rest.substr(1), [](char c) { return is_digit(c) || c == ':'; })));
}

// What Go, Java, JavaScript and mail put after an offset. Further columns must not pass for that, since the
// wanted time may be in one of them.
void skip_remarks(Scanner& text, chrono::minutes offset) {
  text.skip_spaces();
  if (text.rest.empty()) return;
  // The bracket that ended the text has been unwrapped.
  if ((text.peek() == '[' || text.peek() == '(') && text.rest.find_first_of("])") == std::string_view::npos) {
    text.rest = {};
    return;
  }
  // Two letters are a zone if they are like ET. Others, such as BC or PM, would change the time.
  Scanner after_name = text;
  const std::string_view name = take_zone_name(after_name);
  if (name.size() != 2 || name.ends_with('T')) text = after_name;
  if (Scanner after = text; take_offset(after) == offset) text = after;
  text.skip_spaces();
  if (text.skip("m=+") || text.skip("m=-"))  // Go's monotonic clock
    text.take(leading(text.rest, [](char c) { return is_digit(c) || c == '.'; }));
}

void take_zone(Scanner& text, WrittenTime& time) {
  text.skip_spaces();
  if (text.rest.empty()) return;
  const std::string_view name = take_zone_name(text);
  const bool is_utc =
      std::ranges::any_of(std::array<std::string_view, 4>{"z", "utc", "gmt", "ut"},
                          [name](std::string_view utc) { return equals_in_any_case(name, utc); });
  // Rails writes "EDT -04:00". In "EST+5" the sign is POSIX's, and another word could be some language's PM.
  if (name.empty() || is_utc || (name.size() > 2 && name.ends_with('T') && text.peek() == ' ')) {
    text.skip_spaces();
    time.offset = take_offset(text);
  }
  if (time.offset) {
    skip_remarks(text, *time.offset);
  } else if (is_utc) {
    time.offset = 0min;
    if (text.peek() == '[') skip_remarks(text, 0min);  // Z[UTC] has a remark, but GMT (+8) has none.
  } else {
    time.zone = name;
  }
}

// Gives whether that ends the text.
bool take_all_after_date(Scanner& text, WrittenTime& time) {
  const bool is_iso = is_digit(text.peek(1)) && (text.skip("T") || text.skip("t"));
  if (!text.skip(", ") && !text.skip(" at ")) text.skip(" @ ");
  text.skip_spaces();
  if (!is_digit(text.peek())) {
    // In 2026-12-01-10:00, that is a time of day rather than an offset.
    if (text.peek() != '-') take_zone(text, time);
    return text.rest.empty() && (time.zone.empty() || time.zone.find('/') != std::string_view::npos);
  }

  time.time_of_day = take_time_of_day(text, is_iso);
  if (!time.time_of_day) return false;
  take_zone(text, time);
  if (time.year_form == WrittenTime::Year::missing) {
    text.skip_spaces();
    if (take_year(text, time) && !time.has_zone()) take_zone(text, time);
  }
  return text.rest.empty();
}

// What follows "datetime.datetime(", such as "2018, 10, 10, 20, 19, tzinfo=datetime.timezone.utc".
std::optional<WrittenTime> from_python_repr(Scanner text) {
  std::array<int, 7> numbers{};
  for (int& number : numbers)
    if (text.take_number(1, 6, number)) text.skip(", ");
  const auto [year, month, day, hour, minute, second, micros] = numbers;
  if (year > 9999 || month > 12 || day > 31 || hour > 23 || minute > 59 || second > 59) return std::nullopt;
  WrittenTime time{.year = year,
                   .month = month,
                   .day = day,
                   .year_form = WrittenTime::Year::whole,
                   .time_of_day = hour * 1h + minute * 1min + second * 1s + micros / 1000 * 1ms};

  if (text.skip("tzinfo=datetime.timezone.utc") || text.skip("tzinfo=<UTC>") ||
      text.skip("tzinfo=zoneinfo.ZoneInfo(key='UTC")) {
    time.offset = 0min;
  } else if (text.skip("tzinfo=zoneinfo.ZoneInfo(key='")) {
    time.zone = take_zone_name(text);
  } else if (text.skip("tzinfo=datetime.timezone(datetime.timedelta(")) {
    const chrono::minutes days = text.skip("days=-1, ") ? -24h : 0h;
    int seconds = 0;
    if (!text.skip("seconds") || !text.take_number_after('=', 1, 5, seconds) || seconds % 60 != 0)
      return std::nullopt;
    time.offset = days + seconds / 60 * 1min;
    if (text.skip("), '")) take_zone_name(text);
  }
  return text.rest.empty() ? std::optional{time} : std::nullopt;
}

}  // namespace

Millis fraction_of_second(std::string_view digits) {
  Millis fraction{};
  Millis worth = 100ms;
  for (const char digit : digits.substr(0, 3)) fraction += (digit - '0') * std::exchange(worth, worth / 10);
  return fraction;
}

std::optional<WrittenTime> to_written_time(std::string_view text) {
  Scanner start{text};
  if (start.skip("datetime.datetime(")) return from_python_repr(start);
  std::optional<chrono::weekday> weekday;
  if (const auto index = start.take_name(weekday_names)) {
    weekday = chrono::weekday{static_cast<unsigned>(*index)};
    start.skip(",");
  }

  for (const DateForm& form : date_forms) {
    Scanner scanner = start;
    WrittenTime time{.order = form.order, .weekday = weekday};
    const auto take_part = [&](char part) {
      scanner.skip_spaces();
      return take_date_part(scanner, part, time);
    };
    if (std::ranges::all_of(form.pattern, take_part) && take_all_after_date(scanner, time)) return time;
  }
  return std::nullopt;
}

}  // namespace idmint::cli
