#include "client-lib/cli/sql/function.hpp"

#include <boost/crc.hpp>

namespace idmint::cli {
namespace {

// The SQL that makes an ID of `word`, and of the argument `field`.
std::string id_expression(const SqlFunction& function) {
  const Layout& layout = function.layout;
  // PostgreSQL sets each operator up again in each transaction, so the usual layouts are spared these.
  std::string id = function.count_bits() == layout.time().shift && layout.sequence().shift == 0
                       ? "word"
                       : fmt::format("(word >> {} << {}) | ((word & {}) << {})", function.count_bits(),
                                     layout.time().shift, layout.sequence().max(), layout.sequence().shift);
  id += fmt::format(" | {}", layout.compose(0, function.node, 0));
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

SqlTerms SqlFunction::terms() const {
  SqlTerms terms;
  terms.add("node", node);
  terms.add("signature", signature());
  terms.add("epoch_ms", layout.epoch().time_since_epoch().count());
  terms.add("tick_ms", layout.tick().count());
  terms.add("end_tick", end_tick());
  terms.add("count_bits", count_bits());
  terms.add("count_mask", (std::uint64_t{1} << count_bits()) - 1);
  terms.add("last_count", layout.sequence().max());
  terms.add("first_tick", first_tick);
  terms.add("parameters", layout.caller_field() != nullptr ? "field bigint" : "");
  terms.add("id", id_expression(*this));
  return terms;
}

std::string SqlFunction::arguments() const {
  if (layout.caller_field() == nullptr) return "()";
  return key ? fmt::format("({})", *key & layout.caller_field()->max()) : "(KEY)";
}

std::uint32_t checksum_of(std::string_view text) {
  boost::crc_32_type crc;
  crc.process_bytes(text.data(), text.size());
  return crc.checksum();
}

}  // namespace idmint::cli
