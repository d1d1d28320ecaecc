#include "protocol/ids/serial_format.hpp"

#include <algorithm>
#include <array>
#include <iterator>

#include "protocol/base/text.hpp"

namespace idmint {
namespace {

namespace chrono = std::chrono;

constexpr std::size_t widest_count = IdStyle::widest_count;
constexpr std::size_t most_fixed_bytes = IdStyle::most_fixed_bytes;

constexpr std::string_view example = R"(write it like "SO{yyyy}{MM}{dd}-{n:6}")";

constexpr std::string_view reset_mark = "{reset:";
constexpr std::string_view year_starts_mark = "}{year_starts:";

}  // namespace

chrono::month_day parse_year_start(std::string_view text) {
  const std::string_view bare = text.substr(text.starts_with("--") ? 2 : 0);  // as ISO 8601 and Java write it
  const std::size_t hyphen = std::min(bare.find('-'), bare.size());
  const auto number = [](std::string_view digits) {
    return static_cast<unsigned>(digits.size() > 2 ? 0 : to_number(digits).value_or(0));
  };
  const chrono::month_day day{chrono::month{number(bare.substr(0, hyphen))},
                              chrono::day{number(bare.substr(std::min(hyphen + 1, bare.size())))}};
  if (!day.ok())
    throw BadInput(R"({} is not a month, a hyphen and a day of that month; write 1 April as "04-01")",
                   quote(text));
  if (day == chrono::February / 29) throw BadInput(R"(most years have no 29 February; write "03-01")");
  return day;
}

std::string format_year_start(chrono::month_day day) {
  return fmt::format("{:02}-{:02}", static_cast<unsigned>(day.month()), static_cast<unsigned>(day.day()));
}

SerialFormat::SerialFormat(std::string_view text, std::optional<Period> reset, chrono::month_day year_starts)
    : text_(text), year_starts_(year_starts) {
  if (!is_printable(text)) throw BadInput("a format must be UTF-8 without control characters");
  if (text.find("${") != std::string_view::npos)
    throw BadInput("the $ would be part of every ID; write {n}, not ${n}");
  while (!text.empty()) {
    const std::size_t brace = std::min(text.find_first_of("{}"), text.size());
    const std::size_t length = brace > 0 ? brace : std::min(text.find('}'), text.size() - 1) + 1;
    if (brace > 0) {
      parts_.push_back({Kind::literal, std::string{text.substr(0, length)}});
    } else {
      add_placeholder(text.substr(0, length));
    }
    text.remove_prefix(length);
  }
  check_parts();
  if (std::ranges::any_of(parts_, &Part::is_year)) finest_ = Period::year;
  if (has(Kind::month)) finest_ = has(Kind::day) ? Period::day : Period::month;
  period_ = reset.value_or(finest_);
  check_periods();
}

std::string SerialFormat::spec() const {
  if (!has_own_settings()) return text_;
  return fmt::format("{}{}{}{}{}}}", text_, reset_mark, reset(), year_starts_mark,
                     format_year_start(year_starts_));
}

SerialFormat SerialFormat::from_spec(std::string_view spec) {
  const std::size_t first = spec.find(reset_mark);
  const std::size_t second = spec.find(year_starts_mark, first);
  if (second == std::string_view::npos || !spec.ends_with('}')) return SerialFormat{spec};
  const auto* reset =
      std::ranges::find(reset_names, spec.substr(0, second).substr(first + reset_mark.size()));
  if (reset == reset_names.end()) throw BadInput("the format {} has an unknown reset", quote(spec));
  return SerialFormat{
      spec.substr(0, first), static_cast<Period>(reset - reset_names.begin()),
      parse_year_start(spec.substr(0, spec.size() - 1).substr(second + year_starts_mark.size()))};
}

std::string SerialFormat::describe() const {
  if (!has_own_settings()) return quote(text_);
  return fmt::format("{} with reset {} and year_starts {}", quote(text_), reset(),
                     format_year_start(year_starts_));
}

void SerialFormat::add_placeholder(std::string_view placeholder) {
  if (placeholder.starts_with("{n:") && placeholder.ends_with('}')) {
    width_ = to_number(placeholder.substr(3, placeholder.size() - 4)).value_or(0);
    if (width_ == 0 || width_ > widest_count)
      throw BadInput("the width in {} must be a number from 1 to {}", quote(placeholder), widest_count);
    placeholder = "{n}";
  }
  using Known = std::pair<std::string_view, Part>;
  const std::array<Known, 10> known{{{"{n}", {Kind::count}},
                                     {"{key}", {Kind::key}},
                                     {"{yyyy}", {Kind::year, "0000"}},
                                     {"{yy}", {Kind::year, "00"}},
                                     {"{fy}", {Kind::fiscal_year, "0000"}},
                                     {"{fy:2}", {Kind::fiscal_year, "00"}},
                                     {"{fy+1}", {Kind::next_fiscal_year, "0000"}},
                                     {"{fy+1:2}", {Kind::next_fiscal_year, "00"}},
                                     {"{MM}", {Kind::month, "00"}},
                                     {"{dd}", {Kind::day, "00"}}}};
  const auto* found = std::ranges::find(known, placeholder, &Known::first);
  if (found == known.end()) {
    throw BadInput("{} is not a placeholder; choose from {{n:WIDTH}}, {}, and {}", quote(placeholder),
                   join(texts_of(known, &Known::first), ", "), example);
  }
  if (std::ranges::count(parts_, found->second) > 0) throw BadInput("use {} only once", placeholder);
  parts_.push_back(found->second);
}

// Every part but the count and the key has a fixed length. So a text can be read in only one way if the count
// ends where a character that is no digit stands between it and the key.
void SerialFormat::check_parts() const {
  if (!has(Kind::count)) throw BadInput("without {{n}}, every count would give one text; {}", example);
  if (has(Kind::day) && !has(Kind::month))
    throw BadInput("with {dd} and no {MM}, each month would repeat the last one's texts; add {MM}");
  if (has(Kind::month) && std::ranges::none_of(parts_, &Part::is_year))
    throw BadInput("with {MM} and no year, each year would repeat the last one's texts; add {yyyy}");
  if (fixed_bytes() > most_fixed_bytes)
    throw BadInput("apart from {{n}} and {{key}}, a text has at most {} bytes; shorten it", most_fixed_bytes);
  if (!has_key()) return;

  const auto count = std::ranges::find(parts_, Kind::count, &Part::kind);
  const auto key = std::ranges::find(parts_, Kind::key, &Part::kind);
  const auto separates = [](const Part& part) {
    return part.shape.find_first_not_of(decimal_digits) != std::string::npos;
  };
  if (std::none_of(std::min(count, key), std::max(count, key), separates)) {
    throw BadInput(
        "a digit of {key} could pass for one of {n}, so two keys could give one text; put a hyphen or a "
        "letter between them");
  }
}

void SerialFormat::check_periods() const {
  if (period_ > finest_) {
    throw BadInput(
        "the format shows no {0}, so a count that started again each {0} would repeat its texts; add {1} to "
        "it, or leave `reset` out",
        reset(),
        period_ == Period::year    ? "{yyyy} or {fy}"
        : period_ == Period::month ? "{MM}"
                                   : "{dd}");
  }
  if (year_starts_ == new_year) return;
  if (finest_ == Period::year && !has_fiscal_year()) {
    throw BadInput(
        "{{yyyy}} and {{yy}} change on 1 January, and not on {}; write {{fy}} or {{fy:2}} in the format",
        format_year_start(year_starts_));
  }
  if (period_ != Period::year && !has_fiscal_year())
    throw BadInput(
        "this has no effect without {fy} in the format, or `reset: year`; add one, or remove this");
  if (finest_ == Period::month && year_starts_.day() != chrono::day{1}) {
    throw BadInput(
        "a year that starts on {} splits a month, and {{MM}} can't tell its parts apart; add {{dd}} to the "
        "format, or leave {{MM}} out",
        format_year_start(year_starts_));
  }
}

bool SerialFormat::has(Kind kind) const { return std::ranges::count(parts_, kind, &Part::kind) > 0; }

std::size_t SerialFormat::fixed_bytes() const {
  std::size_t bytes = 0;
  for (const Part& part : parts_) bytes += part.shape.size();
  return bytes;
}

bool SerialFormat::has_two_kinds_of_year() const {
  return has(Kind::year) && has_fiscal_year() && year_starts_ != new_year;
}

chrono::year SerialFormat::fiscal_year_of(chrono::sys_days day) const {
  const chrono::year_month_day date{day};
  return date.year() - chrono::years{date.month() / date.day() < year_starts_ ? 1 : 0};
}

chrono::sys_days SerialFormat::start_of(Period unit, chrono::sys_days day) const {
  const chrono::year_month_day date{day};
  switch (unit) {
    case Period::day: return day;
    case Period::month: return date.year() / date.month() / 1;
    case Period::year: return fiscal_year_of(day) / year_starts_;
    case Period::forever: break;
  }
  return {};
}

chrono::sys_days SerialFormat::date_of(chrono::sys_days day) const {
  const chrono::sys_days start = start_of(finest_, day);
  if (!has_two_kinds_of_year()) return start;
  return std::max<chrono::sys_days>(start, chrono::year_month_day{day}.year() / new_year);
}

// Two digits stand for the years 2000 to 2099, or they would come round again.
bool SerialFormat::can_write(chrono::sys_days date) const {
  const auto is_short_year = [](const Part& part) { return part.is_year() && part.shape.size() == 2; };
  const bool is_short = std::ranges::any_of(parts_, is_short_year);
  const chrono::year first{is_short ? 2000 : 1970};
  const chrono::year end{is_short ? 2100 : 9999};
  return fiscal_year_of(date) >= first && chrono::year_month_day{date}.year() < end &&
         (!has(Kind::next_fiscal_year) || fiscal_year_of(date) + chrono::years{1} < end);
}

std::uint64_t SerialFormat::higher(std::uint64_t one, std::uint64_t other) const {
  const Serial low = Serial::of(std::min(one, other));
  Serial high = Serial::of(std::max(one, other));
  if (period_of(low.date) == period_of(high.date)) high.count = std::max(high.count, low.count);
  return high.number();
}

IdStyle SerialFormat::style_on(chrono::sys_days date) const {
  const chrono::year_month_day day{date};
  IdStyle style{.text = IdStyle::Text::serial, .width = static_cast<std::uint8_t>(width_)};
  std::string* text = &style.before;
  const auto put = [&text](auto number, std::size_t width) {
    const fmt::format_int written{number};
    text->append(width - std::min(width, written.size()), '0').append(written.data(), written.size());
  };
  const auto put_year = [&put](chrono::year year, std::size_t width) {
    put(width == 2 ? static_cast<int>(year) % 100 : static_cast<int>(year), width);
  };
  for (const Part& part : parts_) {
    switch (part.kind) {
      case Kind::literal: *text += part.shape; break;
      case Kind::key: *text += IdStyle::key_mark; break;
      case Kind::count: text = &style.after; break;
      case Kind::year: put_year(day.year(), part.shape.size()); break;
      case Kind::fiscal_year: put_year(fiscal_year_of(date), part.shape.size()); break;
      case Kind::next_fiscal_year:
        put_year(fiscal_year_of(date) + chrono::years{1}, part.shape.size());
        break;
      case Kind::month: put(static_cast<unsigned>(day.month()), 2); break;
      case Kind::day: put(static_cast<unsigned>(day.day()), 2); break;
    }
  }
  return style;
}

std::optional<SerialFormat::Reading> SerialFormat::read(std::string_view text) const {
  for (std::size_t bytes = width_; bytes <= widest_count && fixed_bytes() + bytes <= text.size(); ++bytes) {
    // Writing it again checks what the reading skipped, such as the literals.
    const auto reading = read(text, bytes);
    if (reading && write(reading->serial, reading->key) == text) return reading;
  }
  return std::nullopt;
}

std::optional<SerialFormat::Reading> SerialFormat::read(std::string_view text,
                                                        std::size_t count_bytes) const {
  const std::size_t key_bytes = text.size() - fixed_bytes() - count_bytes;
  Reading reading;
  std::optional<chrono::year> year;
  std::optional<chrono::year> fiscal_year;
  chrono::month_day day = has(Kind::month) ? new_year : year_starts_;
  for (const Part& part : parts_) {
    const std::string_view field = text.substr(
        0, part.kind == Kind::key ? key_bytes : (part.kind == Kind::count ? count_bytes : part.shape.size()));
    text.remove_prefix(field.size());
    const std::uint64_t value = to_number(field).value_or(0);
    const auto as_year = [&] {
      return chrono::year{static_cast<int>(value) + (field.size() == 2 ? 2000 : 0)};
    };
    switch (part.kind) {
      case Kind::literal: break;
      case Kind::key: reading.key = field; break;
      case Kind::count: reading.serial.count = value; break;
      case Kind::year: year = as_year(); break;
      case Kind::fiscal_year: fiscal_year = as_year(); break;
      case Kind::next_fiscal_year: fiscal_year = as_year() - chrono::years{1}; break;
      case Kind::month: day = chrono::month{static_cast<unsigned>(value)} / day.day(); break;
      case Kind::day: day = day.month() / static_cast<int>(value); break;
    }
  }
  if (!has(Kind::month) && year && fiscal_year && year != fiscal_year) day = new_year;
  if (!year && fiscal_year) year = *fiscal_year + chrono::years{day < year_starts_ ? 1 : 0};
  const chrono::year_month_day date = year.value_or(chrono::year{1970}) / day;
  if (!date.ok() || !can_write(date) || reading.serial.count > Serial::max_count ||
      reading.key.empty() == has_key())
    return std::nullopt;
  reading.serial.date = date;
  return reading;
}

bool SerialFormat::counts_like(const SerialFormat& other) const {
  return finest_ == other.finest_ && period_ == other.period_ && year_starts_ == other.year_starts_ &&
         (finest_ != Period::year || has_two_kinds_of_year() == other.has_two_kinds_of_year());
}

// The same parts give the same texts on each day, unless one is a fiscal year that now starts on another.
// Texts that show just one kind of year are in the order of that year, whichever kind it is and whenever it
// starts.
bool SerialFormat::orders_texts_like(const SerialFormat& other) const {
  if (parts_ == other.parts_ && (year_starts_ == other.year_starts_ || !has_fiscal_year())) return true;
  const auto looks_the_same = [](const Part& one, const Part& another) {
    return one == another || (one.is_year() && another.is_year() && one.shape == another.shape);
  };
  return finest_ == Period::year && !has_two_kinds_of_year() && !other.has_two_kinds_of_year() &&
         std::ranges::equal(parts_, other.parts_, looks_the_same);
}

std::optional<std::uint64_t> SerialFormat::translate(const SerialFormat& earlier,
                                                     std::uint64_t number) const {
  if (reads_like(earlier)) return number;
  const Serial serial = Serial::of(number);
  if (!orders_texts_like(earlier) || !earlier.can_write(serial.date)) return std::nullopt;
  SerialFormat as_wide = earlier;
  as_wide.width_ = width_;
  const std::string text = as_wide.write({serial.date}, "KEY");
  const std::optional<Reading> reading = read(text);
  return reading ? std::optional{Serial{reading->serial.date, serial.count}.number()} : std::nullopt;
}

// What a format allows at one place in a text.
struct SerialFormat::Step {
  enum class Takes : std::uint8_t { letter, digit, anything };

  Takes takes = Takes::letter;
  char letter = '0';
  bool repeats = false;  // any number of times, or not at all

  [[nodiscard]] bool allows(char other) const {
    if (takes == Takes::digit) return decimal_digits.find(other) != std::string_view::npos;
    return takes == Takes::anything || letter == other;
  }
  [[nodiscard]] bool overlaps(const Step& other) const {
    return allows(other.letter) || other.allows(letter);
  }
};

std::vector<SerialFormat::Step> SerialFormat::steps() const {
  std::vector<Step> steps;
  for (const Part& part : parts_) {
    for (const char letter : part.shape)
      steps.push_back({part.kind == Kind::literal ? Step::Takes::letter : Step::Takes::digit, letter});
    if (part.kind != Kind::count && part.kind != Kind::key) continue;
    const Step::Takes takes = part.kind == Kind::count ? Step::Takes::digit : Step::Takes::anything;
    steps.insert(steps.end(), part.kind == Kind::count ? width_ : 1, {.takes = takes});
    steps.push_back({.takes = takes, .repeats = true});
  }
  return steps;
}

bool SerialFormat::can_meet(const SerialFormat& other) const {
  const std::vector<Step> ours = steps();
  const std::vector<Step> theirs = other.steps();
  // reached[i][j] says that some text can take the first i steps of ours, and the first j of theirs.
  std::vector reached(ours.size() + 1, std::vector<bool>(theirs.size() + 1));
  reached[0][0] = true;
  for (std::size_t i = 0; i <= ours.size(); ++i) {
    for (std::size_t j = 0; j <= theirs.size(); ++j) {
      if (!reached[i][j]) continue;
      const bool ours_repeats = i < ours.size() && ours[i].repeats;
      const bool theirs_repeats = j < theirs.size() && theirs[j].repeats;
      if (ours_repeats) reached[i + 1][j] = true;
      if (theirs_repeats) reached[i][j + 1] = true;
      if (i < ours.size() && j < theirs.size() && ours[i].overlaps(theirs[j]))
        reached[ours_repeats ? i : i + 1][theirs_repeats ? j : j + 1] = true;
    }
  }
  return reached.back().back();
}

}  // namespace idmint
