#include "config/reader/section.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "protocol/base/text.hpp"

namespace idmint::config {

std::string Section::origin() const { return fmt::format("{}:{}", *file_, value_->line); }

void Section::refuse(std::string_view message) const {
  throw BadInput(fmt::format("{}: {}{}", origin(), key().empty() ? "" : printable(key()) + ": ", message));
}

std::vector<Section> Section::entries() const {
  if (value_->is == Value::Is::empty) refuse("the value is empty; fill it in or remove the key");
  if (!is_map()) refuse("expected keys with values here, like `key: value`");
  return children();
}

std::vector<Section> Section::items() const {
  if (value_->is != Value::Is::list) return {*this};
  if (value_->children.empty()) refuse("the list is empty; fill it in");
  return children();
}

std::vector<Section> Section::children() const {
  std::vector<Section> sections;
  sections.reserve(value_->children.size());
  for (const Value& child : value_->children) sections.emplace_back(child, *file_);
  return sections;
}

std::optional<Section> Section::find(std::string_view key) const {
  for (const Section& entry : entries()) {
    if (entry.key() == key) return entry;
  }
  return std::nullopt;
}

Section Section::require(std::string_view key) const {
  if (const auto found = find(key)) return *found;
  refuse(fmt::format("the key {} is missing; add it", quote(key)));
}

void Section::allow_only(const std::vector<std::string>& keys) const {
  for (const Section& entry : entries()) {
    if (std::ranges::find(keys, entry.key()) != keys.end()) continue;
    if (entry.key() == "<<") entry.refuse("merge keys are not supported; write the settings out");
    if (entry.key().find(':') != std::string::npos) {
      throw BadInput(fmt::format(
          "{}: unknown key {}; put a space after a key's colon, and quotes around a value that has commas",
          entry.origin(), quote(entry.key())));
    }
    throw BadInput(fmt::format("{}: unknown key {}{} Known here: {}", entry.origin(), quote(entry.key()),
                               did_you_mean(entry.key(), keys), join(keys, ", ")));
  }
}

const std::string& Section::text() const {
  if (is_map() || value_->is == Value::Is::list) refuse("expected a single value here");
  if (value_->text.empty()) refuse("the value is empty; fill it in or remove the key");
  return value_->text;
}

const std::string& Section::line_of_text() const {
  if (printable(text()) != text())
    refuse(fmt::format("{} has control characters; take them out", quote(text())));
  return text();
}

Millis Section::duration(Millis min, Millis max) const {
  const Millis value = parse(parse_duration);
  if (value < min) refuse(fmt::format("the least is {}", format_duration(min)));
  if (value > max) refuse(fmt::format("the most is {}", format_duration(max)));
  return value;
}

std::uint64_t Section::number(std::uint64_t min, std::uint64_t max) const {
  return parse([&](std::string_view digits) { return parse_number(digits, min, max); });
}

std::size_t Section::choice(const std::vector<std::string>& words) const {
  const auto found = std::ranges::find(words, text());
  if (found == words.end()) {
    refuse(fmt::format("{} is not known{} Choose from: {}", quote(text()), did_you_mean(text(), words),
                       join(words, ", ")));
  }
  return static_cast<std::size_t>(found - words.begin());
}

}  // namespace idmint::config
