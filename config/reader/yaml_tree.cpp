#include "config/reader/yaml_tree.hpp"

#include <map>
#include <optional>
#include <sstream>
#include <utility>

#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include "config/reader/encoding.hpp"
#include "protocol/base/text.hpp"
#include "protocol/wire/errors.hpp"

namespace idmint::config {
namespace {

constexpr std::size_t max_depth = 16;
constexpr std::size_t max_values = 100'000;
constexpr std::size_t max_scalar_bytes = 1024;

[[noreturn]] void refuse(const std::string& file, int line, std::string_view message) {
  throw BadInput(fmt::format("{}:{}: {}", file, line, message));
}

// The position of the quote that closes the one at `open`, or npos.
std::size_t closing_quote(std::string_view line, std::size_t open) {
  const char mark = line[open];
  for (std::size_t i = open + 1; i < line.size(); ++i) {
    const bool escape = mark == '"' ? line[i] == '\\' : line.substr(i, 2) == "''";
    if (escape) {
      ++i;
    } else if (line[i] == mark) {
      return i;
    }
  }
  return std::string_view::npos;
}

// Two faults are caught before yaml-cpp sees the text: it lets an unclosed quote swallow the keys after
// it, and it holds every token of a deeply bracketed line in memory before it reports the first.
void check_line(std::string_view line, const std::string& file, int number) {
  bool at_value_start = true;
  std::size_t depth = 0;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const char letter = line[i];
    const bool after_space = i == 0 || line[i - 1] == ' ' || line[i - 1] == '\t';
    if (letter == '#' && after_space) return;
    if (at_value_start && (letter == '"' || letter == '\'')) {
      i = closing_quote(line, i);
      if (i == std::string_view::npos) refuse(file, number, "unclosed quote; close it on the same line");
    }
    if (line.substr(i).starts_with("\u00A0"))
      refuse(file, number, "a non-breaking space; replace it with a plain one");
    if (letter == '[' || letter == '{') ++depth;
    if ((letter == ']' || letter == '}') && depth > 0) --depth;
    if (depth > max_depth) refuse(file, number, "nested too deeply; no setting needs that");
    if (letter == ' ' || letter == '\t') continue;
    at_value_start =
        std::string_view{":,[{"}.find(letter) != std::string_view::npos || (at_value_start && letter == '-');
  }
}

// Builds the tree from the parser's events, which bounds the work whatever the input.
class TreeBuilder final : public YAML::EventHandler {
 public:
  explicit TreeBuilder(std::string file) : file_(std::move(file)) {}

  Value take_root() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (++documents_ > 2) refuse_second_document(line_of(mark));
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    add({{.line = line_of(mark)}}, anchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& text) override {
    if (text.size() > max_scalar_bytes) {
      refuse(file_, line_of(mark), fmt::format("a value is at most {} bytes long", max_scalar_bytes));
    }
    add({{.is = Value::Is::scalar, .line = line_of(mark), .text = text}}, anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end())
      refuse(file_, line_of(mark), "this alias contains itself; write the value out");
    add(found->second, YAML::NullAnchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Value::Is::list, mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Value::Is::map, mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Subtree {
    Value value;
    std::size_t size = 1;
  };
  struct Open {
    Subtree tree;
    YAML::anchor_t anchor = YAML::NullAnchor;
    std::optional<Value> key;  // read, and waiting for its value
    std::map<std::string, int> key_lines;
  };

  static int line_of(const YAML::Mark& mark) { return mark.line + 1; }

  [[noreturn]] void refuse_second_document(int line) const {
    refuse(file_, line, "a second YAML document starts here; keep all settings in one");
  }

  void open(Value::Is is, const YAML::Mark& mark, YAML::anchor_t anchor) {
    if (open_.size() == max_depth) refuse(file_, line_of(mark), "nested too deeply; no setting needs that");
    open_.push_back({.tree = {{.is = is, .line = line_of(mark)}}, .anchor = anchor});
  }

  void close() {
    Open closed = std::move(open_.back());
    open_.pop_back();
    values_ -= closed.tree.size - 1;  // add() counts its children again
    add(std::move(closed.tree), closed.anchor);
  }

  void add(Subtree tree, YAML::anchor_t anchor) {
    values_ += tree.size * (anchor == YAML::NullAnchor ? 1 : 2);
    if (values_ > max_values) {
      refuse(file_, tree.value.line,
             fmt::format("more than {} values, counting those of aliases", max_values));
    }
    if (anchor != YAML::NullAnchor) anchors_[anchor] = tree;
    if (!open_.empty()) {
      open_.back().tree.size += tree.size;
      add_child(open_.back(), std::move(tree.value));
    } else if (documents_ == 1) {
      root_ = std::move(tree.value);
    } else if (tree.value.is != Value::Is::empty) {
      refuse_second_document(tree.value.line);
    }
  }

  void add_child(Open& parent, Value child) {
    if (parent.tree.value.is == Value::Is::map && !parent.key) {
      if (child.is != Value::Is::scalar) refuse(file_, child.line, "a key must be plain text");
      const auto [first, fresh] = parent.key_lines.emplace(child.text, child.line);
      if (!fresh) {
        refuse(
            file_, child.line,
            fmt::format("the key {} is repeated from line {}; keep one", quote(child.text), first->second));
      }
      parent.key = std::move(child);
      return;
    }
    if (const auto key = std::exchange(parent.key, std::nullopt)) {
      child.key = key->text;
      child.line = key->line;
    }
    parent.tree.value.children.push_back(std::move(child));
  }

  std::string file_;
  Value root_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Subtree> anchors_;
  std::size_t values_ = 0;
  int documents_ = 0;
};

}  // namespace

Value parse_yaml(std::string_view bytes, const std::string& file) {
  const std::string text = to_clean_utf8(bytes, file);
  std::istringstream lines{text};
  int number = 0;
  for (std::string line; std::getline(lines, line);) check_line(line, file, ++number);

  std::istringstream stream{text};
  TreeBuilder builder{file};
  try {
    YAML::Parser parser{stream};
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    refuse(
        file, std::max(error.mark.line, 0) + 1,
        fmt::format("not valid YAML ({}); check the brackets, and indent with spaces", printable(error.msg)));
  }
  return builder.take_root();
}

}  // namespace idmint::config
