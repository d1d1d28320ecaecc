#include "config/reader/section.hpp"

#include <algorithm>
#include <array>
#include <map>

namespace idmint::config {
namespace {

// YAML 1.1 has several words for true and false, and a tool that rewrites a file turns `off` into `false`.
constexpr auto synonyms = std::to_array<std::pair<std::string_view, std::string_view>>({{"yes", "true"},
                                                                                        {"on", "true"},
                                                                                        {"no", "false"},
                                                                                        {"off", "false"},
                                                                                        {"false", "off"},
                                                                                        {"warn", "warning"}});

}  // namespace

std::string Section::origin() const { return fmt::format("{}:{}", *file_, line_); }

void Section::refuse(std::string_view message) const {
  throw BadInput("{}: {}{}", origin(), key().empty() ? "" : printable(key()) + ": ", message);
}

Section Section::with_entries(std::vector<Section> entries) const {
  Section joined = *this;
  joined.entries_ = std::make_shared<const std::vector<Section>>(std::move(entries));
  return joined;
}

std::vector<Section> Section::entries() const {
  if (entries_) return *entries_;
  if (value_.IsNull()) refuse("the value is empty; fill it in or remove the key");
  if (!is_map()) refuse("expected keys with values here, like `key: value`");
  std::vector<Section> entries;
  std::map<std::string, int> lines;
  for (const auto& pair : value_) {
    const Section& entry =
        entries.emplace_back(pair.second, *file_, pair.first.Scalar(), pair.first.Mark().line + 1);
    if (!pair.first.IsScalar()) entry.refuse("a key must be plain text");
    // yaml-cpp keeps both, and a lookup would find only the first.
    if (const auto [first, is_new] = lines.emplace(entry.key(), entry.line_); !is_new) {
      throw BadInput("{}: the key {} is repeated from line {}; keep one", entry.origin(), quote(entry.key()),
                     first->second);
    }
  }
  return entries;
}

std::vector<Section> Section::items() const {
  if (!value_.IsSequence()) return {*this};
  if (value_.size() == 0) refuse("the list is empty; fill it in");
  std::vector<Section> items;
  for (const auto& item : value_) items.emplace_back(item, *file_, "", item.Mark().line + 1);
  return items;
}

std::optional<Section> Section::find(std::string_view key) const {
  for (const Section& entry : entries())
    if (entry.key() == key) return entry;
  return std::nullopt;
}

Section Section::require(std::string_view key) const {
  if (const auto found = find(key)) return *found;
  refuse("the key {} is missing; add it", quote(key));
}

void Section::allow_only(const std::vector<std::string>& keys) const {
  for (const Section& entry : entries()) {
    if (std::ranges::find(keys, entry.key()) != keys.end()) continue;
    if (entry.key() == "<<") entry.refuse("merge keys are not supported; write the settings out");
    if (entry.key().find("\uFF1A") != std::string::npos)
      entry.refuse("a full-width colon (U+FF1A); write a plain one, and a space");
    if (entry.key().find(':') != std::string::npos) {
      throw BadInput(
          "{}: unknown key {}; put a space after a key's colon, and quotes around a value that has commas",
          entry.origin(), quote(entry.key()));
    }
    throw BadInput("{}: unknown key {}{} Known here: {}", entry.origin(), quote(entry.key()),
                   did_you_mean(to_lower(entry.key()), keys), join(keys, ", "));
  }
}

const std::string& Section::text() const {
  if (is_map() || value_.IsSequence()) refuse("expected a single value here");
  if (value_.Scalar().empty()) refuse("the value is empty; fill it in or remove the key");
  return value_.Scalar();
}

const std::string& Section::line_of_text() const {
  if (!is_printable(text())) refuse("{} has control characters; take them out", quote(text()));
  return text();
}

Millis Section::duration(Millis min, Millis max) const {
  const Millis value = parse(parse_duration);
  if (value < min) refuse("the least is {}", format_duration(min));
  if (value > max) refuse("the most is {}", format_duration(max));
  return value;
}

std::uint64_t Section::number(std::uint64_t min, std::uint64_t max) const {
  return parse([&](std::string_view digits) { return parse_number(digits, min, max); });
}

std::size_t Section::choice(const std::vector<std::string>& words) const {
  const std::string lower = to_lower(text());
  auto found = std::ranges::find(words, text());
  if (found == words.end()) found = std::ranges::find(words, lower);
  for (const auto& [written, meant] : synonyms)
    if (found == words.end() && lower == written) found = std::ranges::find(words, meant);
  if (found == words.end()) {
    refuse("{} is not known{} Choose from: {}", quote(text()), did_you_mean(lower, words), join(words, ", "));
  }
  return static_cast<std::size_t>(found - words.begin());
}

}  // namespace idmint::config
