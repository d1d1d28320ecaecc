#pragma once

#include <string_view>

#include "daemon/core/base/report.hpp"

namespace idmint::runtime {

// Writes one line to standard error. Control characters in `text` are escaped.
void log(core::Severity severity, std::string_view text);

}  // namespace idmint::runtime
