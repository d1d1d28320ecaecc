#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace idmint::config {

// A YAML value. Scalars stay text, since yaml-cpp's conversions read "010" as eight.
struct Value {  // NOLINT(misc-no-recursion): the depth is bounded when the tree is built
  enum class Is : std::uint8_t { empty, scalar, list, map };

  Is is = Is::empty;
  int line = 1;
  std::string key;  // set in a map's children
  std::string text;
  std::vector<Value> children;
};

// Reads one YAML document of bounded size and depth, with no repeated key. Throws BadInput.
Value parse_yaml(std::string_view bytes, const std::string& file);

}  // namespace idmint::config
