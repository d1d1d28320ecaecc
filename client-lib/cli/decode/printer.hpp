#pragma once

#include "client-lib/cli/decode/decoder.hpp"

// These append one line. With a zone, the time is that zone's, with its offset.
namespace idmint::cli {

void append_text(const Decoded& decoded, const std::optional<Zone>& zone, std::string& out);
void append_json(const Decoded& decoded, const std::optional<Zone>& zone, std::string& out);

}  // namespace idmint::cli
