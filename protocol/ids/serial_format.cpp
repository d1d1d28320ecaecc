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

}  // namespace

SerialFormat::SerialFormat(std::string_view text) : text_(text) {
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
  if (has(Kind::year) || has(Kind::short_year)) period_ = Period::year;
  check_parts();
  if (has(Kind::month)) period_ = has(Kind::day) ? Period::day : Period::month;
}

void SerialFormat::add_placeholder(std::string_view placeholder) {
  if (placeholder.starts_with("{n:") && placeholder.ends_with('}')) {
    width_ = to_number(placeholder.substr(3, placeholder.size() - 4)).value_or(0);
    if (width_ == 0 || width_ > widest_count)
      throw BadInput("the width in {} must be a number from 1 to {}", quote(placeholder), widest_count);
    placeholder = "{n}";
  }
  using Known = std::pair<std::string_view, Part>;
  const std::array<Known, 6> known{{{"{n}", {Kind::count}},
                                    {"{key}", {Kind::key}},
                                    {"{yyyy}", {Kind::year, "0000"}},
                                    {"{yy}", {Kind::short_year, "00"}},
                                    {"{MM}", {Kind::month, "00"}},
                                    {"{dd}", {Kind::day, "00"}}}};
  const auto* found = std::ranges::find(known, placeholder, &Known::first);
  if (found == known.end()) {
    throw BadInput("{} is not a placeholder; choose from {{n:WIDTH}}, {}, and {}", quote(placeholder),
                   join(texts_of(known, &Known::first), ", "), example);
  }
  if (has(found->second.kind)) throw BadInput("use {} only once", placeholder);
  parts_.push_back(found->second);
}

// Every part but the count and the key has a fixed length. So a text can be read in only one way if the count
// ends where a character that is no digit stands between it and the key.
void SerialFormat::check_parts() const {
  if (!has(Kind::count)) throw BadInput("without {{n}}, every count would give one text; {}", example);
  if (has(Kind::day) && !has(Kind::month))
    throw BadInput("with {dd} and no {MM}, each month would repeat the last one's texts; add {MM}");
  if (has(Kind::month) && period_ == Period::forever)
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

bool SerialFormat::has(Kind kind) const { return std::ranges::count(parts_, kind, &Part::kind) > 0; }

std::size_t SerialFormat::fixed_bytes() const {
  std::size_t bytes = 0;
  for (const Part& part : parts_) bytes += part.shape.size();
  return bytes;
}

chrono::sys_days SerialFormat::period_of(chrono::sys_days day) const {
  const chrono::year_month_day date{day};
  switch (period_) {
    case Period::day: return day;
    case Period::month: return date.year() / date.month() / 1;
    case Period::year: return date.year() / 1 / 1;
    case Period::forever: break;
  }
  return {};
}

// Two digits stand for the years 2000 to 2099, or they would come round again.
chrono::sys_days SerialFormat::first_period() const {
  return chrono::year{has(Kind::short_year) ? 2000 : 1970} / 1 / 1;
}
chrono::sys_days SerialFormat::end_period() const {
  return chrono::year{has(Kind::short_year) ? 2100 : 9999} / 1 / 1;
}

IdStyle SerialFormat::style_in(chrono::sys_days period) const {
  const chrono::year_month_day date{period};
  IdStyle style{.text = IdStyle::Text::serial, .width = static_cast<std::uint8_t>(width_)};
  std::string* text = &style.before;
  const auto put = [&text](auto number, std::size_t width) {
    const fmt::format_int written{number};
    text->append(width - std::min(width, written.size()), '0').append(written.data(), written.size());
  };
  for (const Part& part : parts_) {
    switch (part.kind) {
      case Kind::literal: *text += part.shape; break;
      case Kind::key: *text += IdStyle::key_mark; break;
      case Kind::count: text = &style.after; break;
      case Kind::year: put(static_cast<int>(date.year()), 4); break;
      case Kind::short_year: put(static_cast<int>(date.year()) % 100, 2); break;
      case Kind::month: put(static_cast<unsigned>(date.month()), 2); break;
      case Kind::day: put(static_cast<unsigned>(date.day()), 2); break;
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
  int year = 1970;
  int month = 1;
  int day = 1;
  for (const Part& part : parts_) {
    const std::string_view field = text.substr(
        0, part.kind == Kind::key ? key_bytes : (part.kind == Kind::count ? count_bytes : part.shape.size()));
    text.remove_prefix(field.size());
    const std::uint64_t value = to_number(field).value_or(0);
    switch (part.kind) {
      case Kind::literal: break;
      case Kind::key: reading.key = field; break;
      case Kind::count: reading.serial.count = value; break;
      case Kind::year: year = static_cast<int>(value); break;
      case Kind::short_year: year = 2000 + static_cast<int>(value); break;
      case Kind::month: month = static_cast<int>(value); break;
      case Kind::day: day = static_cast<int>(value); break;
    }
  }
  const chrono::year_month_day date = chrono::year{year} / month / day;
  if (!date.ok() || reading.serial.count > Serial::max_count || reading.key.empty() == has_key())
    return std::nullopt;
  reading.serial.period = date;
  if (reading.serial.period < first_period() || reading.serial.period >= end_period()) return std::nullopt;
  return reading;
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
