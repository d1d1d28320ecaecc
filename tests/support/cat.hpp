#pragma once

#include <string>
#include <type_traits>

namespace idmint {

// Joins strings and integers. The tests build YAML with it, whose braces a format string would need doubled.
template <typename... Parts>
std::string cat(const Parts&... parts) {
  std::string text;
  const auto append = [&text]<typename Part>(const Part& part) {
    if constexpr (std::is_integral_v<Part> && !std::is_same_v<Part, char>) {
      text += std::to_string(part);
    } else {
      text += part;
    }
  };
  (append(parts), ...);
  return text;
}

}  // namespace idmint
