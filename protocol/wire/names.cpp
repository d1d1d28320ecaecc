#include "protocol/wire/names.hpp"

#include "protocol/base/text.hpp"

namespace idmint {

std::optional<Refusal> check_name(std::string_view name) {
  const auto invalid = [](std::string message) { return Refusal{Code::invalid, std::move(message)}; };
  if (name.size() > max_name_bytes) {
    return invalid("a name is at most " + std::to_string(max_name_bytes) +
                   " bytes with its key, and this one has " + std::to_string(name.size()) + "; shorten it");
  }
  if (!is_printable(name))
    return invalid("the name " + quote(name) + " must be UTF-8 without control characters");
  const auto [generator, key] = split_name(name);
  if (generator.empty() || (key.empty() && generator != name))
    return invalid("the name " + quote(name) + " has an empty part; write GENERATOR or GENERATOR:KEY");
  return std::nullopt;
}

}  // namespace idmint
