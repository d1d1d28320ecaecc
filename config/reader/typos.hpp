#pragma once

#include <optional>
#include <string>
#include <string_view>

// Mistakes that YAML reads as plain text, so that a parser stumbles only on a later line, or not at all.
namespace idmint::config {

struct Typo {
  int line = 0;  // from 0, as yaml-cpp's are
  std::string message;
};

// Why a value that has no quotes is not what it looks like: it has an invisible character, or curly quotes.
std::optional<std::string> lookalike_in_value(std::string_view value);

// The mistake that is the likely cause of a syntax error at `error_line`.
std::optional<Typo> find_typo(std::string_view text, int error_line);

}  // namespace idmint::config
