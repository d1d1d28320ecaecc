#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "protocol/base/text.hpp"
#include "protocol/wire/errors.hpp"

namespace idmint {

// Each target defines this. It may refuse its input with BadInput; anything else is a finding.
void fuzz(std::string_view input);

inline void require(bool holds) {
  if (!holds) std::abort();
}

}  // namespace idmint

// NOLINTNEXTLINE(misc-definitions-in-headers): each target is one source file
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    idmint::fuzz({reinterpret_cast<const char*>(data), size});
  } catch (const idmint::BadInput& refusal) {
    idmint::require(*refusal.what() != '\0');
  }
  return 0;
}
