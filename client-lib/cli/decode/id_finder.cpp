#include "client-lib/cli/decode/id_finder.hpp"

#include "client-lib/cli/input/characters.hpp"
#include "protocol/base/text.hpp"
#include "protocol/ids/text_ids.hpp"

namespace idmint::cli {
namespace {

// A word is a run of letters and digits. What it is depends on no more than this many bytes either side of
// its start.
constexpr std::size_t context_bytes = 100;

// Ports, pids and Unix seconds are shorter.
constexpr std::size_t fewest_digits = 12;

// A UUID has this many before its first hyphen.
constexpr std::size_t uuid_start_digits = 8;

constexpr Millis furthest_ahead = std::chrono::days{365};
constexpr UnixMs earliest_uuid = std::chrono::sys_days{2000y / 1 / 1};

bool is_not_in_word(char c) { return !is_letter_or_digit(c); }

// The end of `text` whose characters are all of a class.
std::string_view trailing(std::string_view text, bool (*is_of_class)(char)) {
  std::size_t start = text.size();
  while (start > 0 && is_of_class(text[start - 1])) --start;
  return text.substr(start);
}

// As in `"timeUnixNano": "` or `ts=`.
bool ends_in_name_of_time(std::string_view text) {
  const std::string_view gap = trailing(text, is_not_in_word);
  if (gap.find_first_of(":=") == std::string_view::npos || gap.find('\n') != std::string_view::npos)
    return false;
  const std::string name = to_lower(trailing(text.substr(0, text.size() - gap.size()), is_letter_or_digit));
  return name == "ts" || name == "ns" || name == "at" || name.ends_with("time") ||
         name.ends_with("timestamp") || name.ends_with("nano") || name.ends_with("nanos");
}

bool ends_in_decimal_point(std::string_view text) {
  return text.size() >= 2 && text.back() == '.' && is_digit(text[text.size() - 2]);
}

// How much of a word belongs to an escape that starts with `mark`: %2F in a URL, \x22 in nginx's log, or
// \u0022 and \n in JSON.
std::size_t escape_bytes(char mark, std::string_view word) {
  if (mark == '%') return leading(word, is_hex) >= 2 ? 2 : 0;
  if (mark != '\\') return 0;
  const std::size_t digits = word.starts_with('u') ? 4 : word.starts_with('x') ? 2 : 0;
  return is_lower(word.front()) && leading(word.substr(1), is_hex) >= digits ? 1 + digits : 0;
}

}  // namespace

IdFinder::IdFinder(IdFormat format, bool expects_base32, UnixMs now, OnFound on_found)
    : format_(std::move(format)),
      expects_base32_(expects_base32),
      now_(now),
      on_found_(std::move(on_found)) {}

void IdFinder::feed(std::string_view piece) {
  text_ += piece;
  // A word near the end may go on in the next piece, unless its line has ended.
  const std::string_view text = text_;
  const std::size_t tail = text.size() - std::min(text.size(), context_bytes);
  const std::size_t line_end = text.substr(tail).rfind('\n');
  const std::size_t end = line_end == std::string_view::npos ? tail : tail + line_end + 1;
  while (next_ < end) {
    next_ += leading(text.substr(next_, end - next_), is_not_in_word);
    if (next_ == end) break;
    // Most words are too short for an ID, or even for the first part of a UUID.
    const std::size_t length = leading(text.substr(next_), is_letter_or_digit);
    next_ = length < uuid_start_digits ? next_ + length : take_word(next_, length);
  }

  const std::size_t done = next_ - std::min(next_, context_bytes);
  text_.erase(0, done);
  next_ -= done;
}

std::size_t IdFinder::take_word(std::size_t start, std::size_t length) {
  const char mark = start > 0 ? text_[start - 1] : ' ';
  if (is_letter_or_digit(mark) || length >= context_bytes)
    return start + length;  // It is part of a long word.
  if (const auto end = take_ids(start, length)) return *end;
  // This comes second, since in LIKE '%2137772596400226304%' the "%21" is no escape.
  const std::size_t escape = escape_bytes(mark, std::string_view{text_}.substr(start, length));
  const auto end = escape > 0 ? take_ids(start + escape, length - escape) : std::nullopt;
  return end.value_or(start + length);
}

std::optional<std::size_t> IdFinder::take_ids(std::size_t start, std::size_t length) {
  const std::string_view text = text_;
  const std::size_t end = start + length;
  if (length == uuid_start_digits && end < text.size() && text[end] == '-') {
    const std::string_view candidate = text.substr(start, uuid_text_bytes);
    const auto uuid = candidate.size() == uuid_text_bytes ? to_uuid(candidate) : std::nullopt;
    if (!uuid) return std::nullopt;
    if (is_expected_ulid(*uuid))
      on_found_({*uuid, Spelling::ulid});
    else if (time_in(*uuid) <= end_of_time)
      on_found_({*uuid});
    return start + uuid_text_bytes;
  }
  if (length < fewest_digits) return std::nullopt;

  const std::string_view word = text.substr(start, length);
  const std::size_t behind = std::min(start, context_bytes);
  const std::string_view before = text.substr(start - behind, behind);
  if (const auto id = text_id(word, before)) {
    on_found_(*id);
    return end;
  }
  return take_numbers(word, before) ? std::optional{end} : std::nullopt;
}

std::optional<PastedId> IdFinder::text_id(std::string_view word, std::string_view before) const {
  if (word.size() == base32_text_bytes && is_digit(word.front())) {
    // Unless such IDs are expected, only their usual spelling tells them from other codes.
    const bool usual = std::ranges::count_if(word, is_upper) >= 2 && std::ranges::none_of(word, is_lower);
    const auto number = usual || expects_base32_ ? to_base32(word) : std::nullopt;
    if (number && believable_time(*number)) return PastedId{*number, Spelling::base32};
  } else if (word.size() == ulid_text_bytes && !only_digits(word)) {
    const auto uuid = to_ulid(word);
    if (!uuid || !is_believable(uuid7_time(*uuid))) return std::nullopt;
    std::string_view prefix = trailing(before, [](char c) { return is_lower(c) || c == '_'; });
    prefix.remove_prefix(leading(prefix, [](char c) { return c == '_'; }));
    const auto type_id = prefix.ends_with('_') ? to_typeid(std::string{prefix}.append(word)) : std::nullopt;
    return type_id ? PastedId{*uuid, Spelling::type_id, type_id->prefix} : PastedId{*uuid, Spelling::ulid};
  } else if (const auto uuid = to_uuid(word.substr(word.starts_with("0x") ? 2 : 0))) {
    if (is_expected_ulid(*uuid)) return PastedId{*uuid, Spelling::ulid};
    if (is_believable(time_in(*uuid))) return PastedId{*uuid};
  }
  return std::nullopt;
}

// Letters may touch a number, as in "1098230906194546688L", but the digits in a hash are no number.
bool IdFinder::take_numbers(std::string_view word, std::string_view before) const {
  const bool is_phone_number = before.ends_with('+') && word.size() <= 15;
  if (is_phone_number || ends_in_decimal_point(before)) return false;
  const std::string_view hash = word.starts_with("0x") ? word.substr(2) : word;
  if (!only_digits(word) && leading(hash, is_hex) == hash.size()) return false;
  bool found = false;
  while (word.size() >= fewest_digits) {
    const std::string_view digits = word.substr(0, leading(word, is_digit));
    word.remove_prefix(std::max<std::size_t>(digits.size(), 1));
    const auto number = digits.size() >= fewest_digits && digits[0] != '0' ? to_number(digits) : std::nullopt;
    const auto time = number ? believable_time(*number) : std::nullopt;
    if (!time || is_time(digits, *time, before)) continue;
    on_found_({*number});
    found = true;
  }
  return found;
}

std::optional<UnixMs> IdFinder::believable_time(std::uint64_t number) const {
  const Layout& layout = format_.layout;
  const std::uint64_t tick = layout.time().of(number);
  const Tick latest = layout.tick_at(now_ + furthest_ahead);
  const bool fits = layout.bits() == 64 || number >> layout.bits() == 0;
  if (format_.uuid7 || !fits || latest < 0 || tick > static_cast<std::uint64_t>(latest)) return std::nullopt;
  return layout.start_of(static_cast<Tick>(tick));
}

bool IdFinder::is_believable(std::optional<UnixMs> time) const {
  return time >= earliest_uuid && time <= now_ + furthest_ahead;
}

bool IdFinder::is_expected_ulid(const UuidBytes& bytes) const {
  return format_.ulid && is_believable(uuid7_time(bytes));
}

// Of two readings, the one that is nearer to now is the likelier. That fails for Unix nanoseconds, which are
// just like the snowflakes of these years, so only a name before them can tell.
bool IdFinder::is_time(std::string_view digits, UnixMs as_id, std::string_view before) const {
  const auto is_nearer = [&](Millis since_1970) {
    return std::chrono::abs(UnixMs{since_1970} - now_) < std::chrono::abs(as_id - now_);
  };
  if (const auto compact = to_compact_time(digits); compact && is_nearer(compact->time_since_epoch()))
    return true;
  const auto as_unix = [digits] { return Millis{*to_number(digits.substr(0, 13))}; };
  if (digits.size() == 13 || digits.size() == 16) return is_nearer(as_unix());
  return digits.size() == 19 && ends_in_name_of_time(before) && is_believable(UnixMs{as_unix()});
}

}  // namespace idmint::cli
