#include <fstream>
#include <map>
#include <optional>
#include <sstream>
#include <string>
#include <utility>

#include <idmint/idmint.h>

#include "client-lib/src/batch_size.hpp"
#include "protocol/base/parse.hpp"
#include "protocol/base/text.hpp"
#include "protocol/ids/id_style.hpp"
#include "protocol/ids/layout.hpp"
#include "protocol/ids/presets.hpp"
#include "protocol/wire/errors.hpp"
#include "protocol/wire/loan.hpp"
#include "tests/unit/catch.hpp"

// Holds the C++ code to tests/vectors/vectors.txt, which defines each kind of line.
namespace idmint::vectors {
namespace {

std::string replaced(std::string text, std::string_view from, char to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos;)
    text.replace(at, from.size(), 1, to);
  return text;
}

class Vector {
 public:
  explicit Vector(const std::string& line) {
    std::istringstream fields{line};
    std::getline(fields, kind_, '\t');
    for (std::string field; std::getline(fields, field, '\t');) {
      field = replaced(replaced(replaced(field, "\\t", '\t'), "\\r", '\r'), "\\n", '\n');
      values_[field.substr(0, field.find('='))] = field.substr(field.find('=') + 1);
    }
  }

  [[nodiscard]] const std::string& kind() const { return kind_; }
  [[nodiscard]] bool has(const char* name) const { return values_.contains(name); }
  [[nodiscard]] std::string text(const char* name) const { return has(name) ? values_.at(name) : ""; }
  [[nodiscard]] UuidBytes uuid(const char* name) const { return to_uuid(text(name)).value(); }
  [[nodiscard]] Millis millis(const char* name) const { return Millis{number<std::int64_t>(name)}; }

  template <typename Number = std::uint64_t>
  [[nodiscard]] Number number(const char* name) const {
    return static_cast<Number>(has(name) ? to_number(text(name)).value() : 0);
  }

  [[nodiscard]] IdStyle style() const {
    using Text = IdStyle::Text;
    const std::map<std::string, Form> forms{
        {"integer", Form::integer}, {"uuid7", Form::uuid7}, {"uuid4", Form::uuid4}};
    const std::map<std::string, Text> texts{{"plain", Text::plain},
                                            {"base32", Text::base32},
                                            {"ulid", Text::ulid},
                                            {"type_id", Text::type_id},
                                            {"serial", Text::serial}};
    IdStyle style{.form = forms.at(text("form")),
                  .text = texts.at(text("style")),
                  .width = number<std::uint8_t>("width"),
                  .before = replaced(text("before"), "{key}", IdStyle::key_mark),
                  .after = replaced(text("after"), "{key}", IdStyle::key_mark)};
    REQUIRE(style.is_valid());
    return style;
  }

 private:
  std::string kind_;
  std::map<std::string, std::string> values_;
};

struct ScriptedBorrower {
  const Vector& vector;
  loan::Word& word;
  bool has_been_interrupted = false;

  [[nodiscard]] std::int64_t now_ms(bool /*precise*/) const { return vector.number<std::int64_t>("now_ms"); }
  static auto read(const auto& atomic) { return atomic.load(); }
  [[nodiscard]] std::uint64_t highest() const { return vector.number("highest"); }

  bool may_take() {
    if (vector.has("other_word") && !std::exchange(has_been_interrupted, true))
      word = vector.number("other_word");
    return !vector.number<bool>("is_stopped");
  }
};

void check_take(const Vector& vector) {
  loan::Terms terms{.lender = vector.number<std::uint32_t>("lender"),
                    .written_at_ms = vector.number<std::int64_t>("written_at_ms"),
                    .shape = {.increment = vector.number("increment"),
                              .epoch_ms = vector.number<std::int64_t>("epoch_ms"),
                              .tick_ms = vector.number<std::int64_t>("tick_ms"),
                              .max_lead_ms = vector.number<std::int64_t>("max_lead_ms"),
                              .seed = vector.number("seed"),
                              .count_bits = vector.number<std::uint8_t>("count_bits"),
                              .tick_shift = vector.number<std::uint8_t>("tick_shift"),
                              .count_shift = vector.number<std::uint8_t>("count_shift"),
                              .counts_each_tick = vector.number<bool>("counts_each_tick"),
                              .form = vector.number<Form>("form")}};
  loan::Place place{.bias = vector.number("bias"), .tenancy = vector.number("tenancy")};
  const bool is_placed = vector.number<bool>("place");
  loan::Limits& limits = is_placed ? place.limits : terms.limits;
  limits.floor = vector.number("floor");
  limits.tick_limit = vector.number("tick_limit");
  limits.count_limit = vector.number("count_limit");
  limits.node_bits = vector.number("node_bits");
  loan::Word word = vector.number("word");

  ScriptedBorrower borrower{vector, word};
  const Run run = loan::take({terms, word, is_placed ? &place : nullptr, vector.number("told_tenancy")},
                             vector.number<std::uint32_t>("n"), borrower);
  CHECK(word == vector.number("word_after"));
  CHECK(run.count == vector.number("count"));
  if (run.count == 0) return;
  CHECK(run.first == vector.number("first"));
  CHECK(run.stride == vector.number("stride"));
}

void check_is_preset(const std::string& name, const Vector& vector) {
  const Layout layout{name};
  CHECK(layout.spec() == vector.text("fields"));
  CHECK(layout.epoch() == UnixMs{vector.millis("epoch_ms")});
  CHECK(layout.tick() == vector.millis("tick_ms"));
}

void check_preset(const Vector& vector) { check_is_preset(vector.text("name"), vector); }

void check_layout(const Vector& vector) {
  if (vector.has("preset")) check_is_preset(vector.text("preset"), vector);
  const Layout layout{vector.text("fields"), UnixMs{vector.millis("epoch_ms")}, vector.millis("tick_ms")};
  const auto value_of = [&](const Field& field) { return std::to_string(field.of(vector.number("id"))); };
  CHECK(join(texts_of(layout.fields(), value_of), ",") == vector.text("values"));
  CHECK(layout.time_of(vector.number("id")) == UnixMs{vector.millis("unix_ms")});
}

void check_field(const Vector& vector) {
  CHECK(field_bits(vector.number("mask"), vector.number("value")) == vector.number("bits"));
}

// Nothing if it is refused.
std::optional<std::string> id_in_text(const Vector& vector) {
  const IdStyle style = vector.style();
  if (style.form == Form::integer) {
    const auto number = style.read_number(vector.text("text"));
    return number ? std::optional{std::to_string(*number)} : std::nullopt;
  }
  const auto uuid = style.read_uuid(vector.text("text"));
  return uuid ? std::optional{format_uuid(*uuid)} : std::nullopt;
}

void check_read(const Vector& vector) { CHECK(id_in_text(vector) == vector.text("id")); }

void check_refused(const Vector& vector) { CHECK(!id_in_text(vector)); }

void check_written(const Vector& vector) {
  const IdStyle style = vector.style();
  CHECK((style.form == Form::integer ? style.text_of(vector.number("id"), vector.text("key"))
                                     : style.text_of(vector.uuid("id"))) == vector.text("text"));
}

void check_text(const Vector& vector) {
  check_written(vector);
  check_read(vector);
}

void check_uuid7(const Vector& vector) {
  const UuidBytes uuid = make_uuid7(vector.number("number"), vector.number("random")).bytes();
  CHECK(format_uuid(uuid) == vector.text("uuid"));
  CHECK(uuid7_time(uuid) == UnixMs{vector.millis("unix_ms")});
}

void check_batch(const Vector& vector) {
  const client::Instant elapsed{vector.number<std::int64_t>("elapsed_ns")};
  CHECK(client::batch_size(vector.number<std::uint32_t>("used"), elapsed, vector.millis("window_ms")) ==
        vector.number("size"));
}

void check_error(const Vector& vector) {
  const std::map<Code, std::string> found_by_clients{
      {Code::no_daemon, "no_daemon"},   {Code::no_permission, "no_permission"},
      {Code::wrong_kind, "wrong_kind"}, {Code::bad_reply, "bad_reply"},
      {Code::system, "system"},         {Code::would_block, "would_block"}};
  const auto code = vector.number<Code>("code");
  CHECK((code < Code::no_daemon ? std::string{name_of(code)} : found_by_clients.at(code)) ==
        vector.text("name"));
  CHECK(idmint_error_is_transient(vector.number<int>("code")) == vector.number<int>("transient"));
}

TEST_CASE("every test vector holds") {
  const std::map<std::string, void (*)(const Vector&)> checks{
      {"take", check_take},     {"interrupted_take", check_take}, {"preset", check_preset},
      {"layout", check_layout}, {"field", check_field},           {"text", check_text},
      {"read", check_read},     {"refused", check_refused},       {"serial", check_written},
      {"uuid7", check_uuid7},   {"batch", check_batch},           {"error", check_error}};
  std::ifstream file{VECTORS_FILE};
  std::map<std::string, std::size_t> counts;
  for (std::string line; std::getline(file, line);) {
    if (line.empty() || line.starts_with('#')) continue;
    INFO(line);
    const Vector vector{line};
    REQUIRE(checks.contains(vector.kind()));
    checks.at(vector.kind())(vector);
    ++counts[vector.kind()];
  }
  CHECK(counts.size() == checks.size());
  CHECK(counts["preset"] == presets().size());
}

}  // namespace
}  // namespace idmint::vectors
