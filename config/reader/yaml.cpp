#include "config/reader/yaml.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <sstream>

#include <yaml-cpp/eventhandler.h>

#include "config/reader/typos.hpp"
#include "protocol/base/text.hpp"

namespace idmint::config {
namespace {

constexpr std::size_t max_depth = 16;
constexpr std::size_t max_values = 100'000;
constexpr std::size_t max_scalar_bytes = 1024;

// `line` counts from 0, as yaml-cpp's do.
[[noreturn]] void refuse(const std::string& file, std::ptrdiff_t line, std::string_view message) {
  throw BadInput("{}:{}: {}", file, std::max<std::ptrdiff_t>(line, 0) + 1, message);
}

// Watches the parser's events for what YAML::Load would silently take: a second document, an unclosed quote,
// and aliases that are circular or expand without bound.
class Checker final : public YAML::EventHandler {
 public:
  explicit Checker(const std::string& file) : file_(file) {}

  // An unclosed quote swallows the lines after it, and their last break becomes a space at the value's end.
  void refuse_if_quote_is_open() const {
    if (open_quote_line_) refuse(file_, *open_quote_line_, "unclosed quote; close it on the same line");
  }

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (++documents_ > 2) add(mark, 1);  // The parser finds empty documents without end in ",".
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& /*mark*/, YAML::anchor_t anchor) override { anchor_sizes_[anchor] = 1; }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    const bool quoted = tag == "!";
    if (const auto lookalike = quoted ? std::nullopt : lookalike_in_value(text))
      refuse(file_, mark.line, *lookalike);
    open_quote_line_ =
        quoted && (text.ends_with(' ') || text.ends_with('\n')) ? std::optional{mark.line} : std::nullopt;
    if (text.size() > max_scalar_bytes && !open_quote_line_)
      refuse(file_, mark.line, fmt::format("a value is at most {} bytes long", max_scalar_bytes));
    add(mark, anchor_sizes_[anchor] = 1);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (!anchor_sizes_.contains(anchor))
      refuse(file_, mark.line, "this alias contains itself; write the value out");
    add(mark, anchor_sizes_[anchor]);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value style) override {
    OnMapStart(mark, tag, anchor, style);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    if (open_.size() == max_depth) refuse(file_, mark.line, "nested too deeply; no setting needs that");
    open_.emplace_back(anchor, values_);
    add(mark, 1);
  }
  void OnSequenceEnd() override { OnMapEnd(); }
  void OnMapEnd() override {
    anchor_sizes_[open_.back().first] = values_ - open_.back().second;
    open_.pop_back();
  }

 private:
  void add(const YAML::Mark& mark, std::size_t values) {
    if (documents_ > 1)
      refuse(file_, mark.line, "a second YAML document starts here; keep all settings in one");
    values_ += values;
    if (values_ > max_values)
      refuse(file_, mark.line, fmt::format("more than {} values, counting those of aliases", max_values));
  }

  const std::string& file_;
  int documents_ = 0;
  std::size_t values_ = 0;
  std::vector<std::pair<YAML::anchor_t, std::size_t>> open_;  // with the count of values before each
  std::map<YAML::anchor_t, std::size_t> anchor_sizes_;
  std::optional<int> open_quote_line_;
};

// yaml-cpp converts UTF-16, which always has zero bytes. Other text it takes unchecked, and before version
// 0.8 it doesn't end a line at a lone CR.
std::string checked_text(std::string_view bytes, const std::string& file) {
  std::string text{bytes};
  if (bytes.substr(0, 4).find('\0') != std::string_view::npos) return text;
  for (std::size_t i = 0; i < text.size(); ++i)
    text[i] = text[i] == '\r' && text[i + 1] != '\n' ? '\n' : text[i];
  const std::string_view valid{text.data(), std::min(valid_utf8_length(text), text.find('\0'))};
  if (valid.size() == text.size()) return text;
  refuse(file, std::ranges::count(valid, '\n'),
         fmt::format("the byte {} is not UTF-8 text; save the file as UTF-8",
                     printable(text.substr(valid.size(), 1))));
}

}  // namespace

YAML::Node parse_yaml(std::string_view bytes, const std::string& file) {
  const std::string text = checked_text(bytes, file);
  Checker checker{file};
  try {
    std::istringstream stream{text};
    for (YAML::Parser parser{stream}; parser.HandleNextDocument(checker);) checker.refuse_if_quote_is_open();
    return YAML::Load(text);
  } catch (const YAML::Exception& error) {
    checker.refuse_if_quote_is_open();
    if (const auto typo = find_typo(text, error.mark.line)) refuse(file, typo->line, typo->message);
    refuse(file, error.mark.line,
           fmt::format("not valid YAML ({}); check the brackets and quotes, put quotes around any value that "
                       "has braces, and indent with spaces",
                       printable(error.msg)));
  }
}

}  // namespace idmint::config
