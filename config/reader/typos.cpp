#include "config/reader/typos.hpp"

#include <array>
#include <sstream>

#include "protocol/base/text.hpp"

namespace idmint::config {
namespace {

// Web pages, word processors and input methods put these in place of YAML's own characters.
struct Lookalike {
  enum class Kind : std::uint8_t { never_text, space, quote, punctuation };

  std::string_view character;
  Kind kind;
  std::string_view message;
};

constexpr auto lookalikes = std::to_array<Lookalike>({
    {"\u00A0", Lookalike::Kind::never_text, "a non-breaking space (U+00A0); replace it with a plain one"},
    {"\u202F", Lookalike::Kind::space, "a narrow non-breaking space (U+202F); replace it with a plain one"},
    {"\u2002", Lookalike::Kind::space, "an en space (U+2002); replace it with a plain one"},
    {"\u2003", Lookalike::Kind::space, "an em space (U+2003); replace it with a plain one"},
    {"\u2007", Lookalike::Kind::space, "a figure space (U+2007); replace it with a plain one"},
    {"\u2009", Lookalike::Kind::space, "a thin space (U+2009); replace it with a plain one"},
    {"\u3000", Lookalike::Kind::space, "a full-width space (U+3000); replace it with a plain one"},
    {"\u200B", Lookalike::Kind::space, "a zero-width space (U+200B); delete it"},
    {"\u2060", Lookalike::Kind::space, "a word joiner (U+2060), which is invisible; delete it"},
    {"\uFEFF", Lookalike::Kind::space, "a byte order mark (U+FEFF), which is invisible; delete it"},
    {"\u201C", Lookalike::Kind::quote, "a curly quote (U+201C); put straight quotes around the value"},
    {"\u201E", Lookalike::Kind::quote, "a low quote (U+201E); put straight quotes around the value"},
    {"\u2018", Lookalike::Kind::quote, "a curly quote (U+2018); put straight quotes around the value"},
    {"\uFF1A", Lookalike::Kind::punctuation, "a full-width colon (U+FF1A); write a plain one, and a space"},
    {"\uFF0C", Lookalike::Kind::punctuation, "a full-width comma (U+FF0C); write a plain one"},
});

// A line without its comment, and without what is between its quotes.
std::string syntax_of(std::string_view line) {
  std::string syntax;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const bool starts_word =
        at == 0 || std::string_view{" \t[{,"}.find(line[at - 1]) != std::string_view::npos;
    if (starts_word && line[at] == '#') break;
    syntax += line[at];
    if (starts_word && (line[at] == '"' || line[at] == '\''))
      at = std::min(line.find(line[at], at + 1), line.size());
  }
  return syntax;
}

// Such as "node:39" or "node = 39", which YAML joins to the next line's key.
bool lacks_colon(std::string_view syntax) {
  return syntax.find(": ") == std::string_view::npos && syntax.find(":\t") == std::string_view::npos &&
         syntax.find_first_of("[]{},") == std::string_view::npos && !syntax.ends_with(':') &&
         syntax.front() >= 'a' && syntax.front() <= 'z';
}

}  // namespace

std::optional<std::string> lookalike_in_value(std::string_view value) {
  using Kind = Lookalike::Kind;
  for (const auto& [character, kind, message] : lookalikes) {
    const std::size_t at = value.find(character);
    if (at == std::string_view::npos || kind == Kind::punctuation) continue;
    // In the middle of a name it is a part of someone's text.
    const bool is_at_edge = at == 0 || value[at - 1] == ':' || value.ends_with(character);
    if (kind == Kind::never_text || (kind == Kind::space ? is_at_edge : at == 0)) return std::string{message};
  }
  return std::nullopt;
}

std::optional<Typo> find_typo(std::string_view text, int error_line) {
  if (text.starts_with("\uFEFF")) text.remove_prefix(3);
  std::istringstream lines{std::string{text}};
  std::optional<Typo> on_error_line;
  std::optional<Typo> on_line_before;  // the last that is not empty
  std::string line;
  for (int number = 0; number <= error_line && std::getline(lines, line); ++number) {
    const std::string syntax{trim(syntax_of(line))};
    if (syntax.empty()) continue;
    std::optional<Typo>& typo = number == error_line ? on_error_line : on_line_before;
    typo.reset();
    if (lacks_colon(syntax)) typo = {number, "expected `key: value`, with a space after the colon"};
    if (syntax.starts_with("```")) typo = {number, "a Markdown fence (```); delete the lines that have one"};
    if (line.find('\t') < line.find_first_not_of(" \t")) typo = {number, "a tab; indent with spaces"};
    for (const auto& [character, kind, message] : lookalikes) {
      if (syntax.find(character) == std::string::npos) continue;
      typo = {number, std::string{message}};
      if (kind == Lookalike::Kind::never_text) return typo;
    }
  }
  return on_line_before ? on_line_before : on_error_line;
}

}  // namespace idmint::config
