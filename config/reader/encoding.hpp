#pragma once

#include <string>
#include <string_view>

namespace idmint::config {

// A file's bytes, in UTF-8 or UTF-16, as UTF-8 with "\n" line ends and no byte order mark.
// Throws BadInput, naming `file` and the line.
std::string to_clean_utf8(std::string_view bytes, const std::string& file);

}  // namespace idmint::config
