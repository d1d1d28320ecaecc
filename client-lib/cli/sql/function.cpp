#include "client-lib/cli/sql/function.hpp"

#include "protocol/base/text.hpp"

namespace idmint::cli {
namespace {

// The SQL that makes an ID of `word`, and of the argument `field`.
std::string id_expression(const SqlFunction& function) {
  const Layout& layout = function.layout;
  std::string id =
      fmt::format("(word >> {} << {}) | ((word & {}) << {}) | {}", function.count_bits(), layout.time().shift,
                  layout.sequence().max(), layout.sequence().shift, layout.compose(0, function.node, 0));
  if (const Field* field = layout.caller_field())
    id += fmt::format(" | ((field & {}) << {})", field->max(), field->shift);
  return id;
}

}  // namespace

std::string SqlFunction::signature() const {
  return fmt::format("node {}, epoch {}, tick {} ms at bit {}, {} sequence bits at bit {}, @field {}", node,
                     layout.epoch().time_since_epoch().count(), layout.tick().count(), layout.time().shift,
                     layout.sequence().bits, layout.sequence().shift, layout.caller_mask());
}

fmt::dynamic_format_arg_store<fmt::format_context> SqlFunction::terms() const {
  fmt::dynamic_format_arg_store<fmt::format_context> terms;
  const auto add = [&](const char* term, const auto& value) { terms.push_back(fmt::arg(term, value)); };
  add("node", node);
  add("signature", signature());
  add("epoch_ms", layout.epoch().time_since_epoch().count());
  add("tick_ms", layout.tick().count());
  add("end_tick", end_tick());
  add("count_bits", count_bits());
  add("count_mask", (std::uint64_t{1} << count_bits()) - 1);
  add("last_count", layout.sequence().max());
  add("first_word", first_tick << count_bits());
  add("parameters", layout.caller_field() != nullptr ? "field bigint" : "");
  add("id", id_expression(*this));
  return terms;
}

std::string SqlFunction::arguments() const {
  if (layout.caller_field() == nullptr) return "()";
  return key ? fmt::format("({})", *key & layout.caller_field()->max()) : "(KEY)";
}

std::string quote_name(std::string_view name, char mark) {
  std::string quoted{mark};
  for (const char c : name) quoted.append(c == mark ? 2 : 1, c);
  return quoted + mark;
}

}  // namespace idmint::cli
