#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "protocol/ids/serial_format.hpp"

// The file of `idmint store recover --highest`: lines like "tickets:acme,5120", as databases export them.
namespace idmint::cli {

// The generators that a file may name, each with its format if it is a serial.
using StoredGenerators = std::map<std::string, std::optional<SerialFormat>, std::less<>>;

struct HighestId {
  std::string name;  // "generator" or "generator:key"
  std::string id;    // decimal digits, or a serial's text
};

// Reads a file, or standard input for "-". A line that is left out could mean a duplicate, so it reports each
// bad one, and then throws BadInput.
std::vector<HighestId> read_highest_ids(const std::string& path, const StoredGenerators& generators);

}  // namespace idmint::cli
