#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/reader/reader.hpp"

// The files that a config is made of: the main one, and the drop-ins in the folder "<main file>.d".
namespace idmint::config {

inline constexpr std::size_t max_file_bytes = 1U << 20U;

struct File {
  std::string name;  // printable; empty for a main file that is not there
  std::string bytes;
};

// The main file, and then the drop-ins in name order. With no `main`, it is the default one, which may be
// missing. Throws BadInput for any that can't be read, since a config with a part left out is another config.
std::vector<File> read_files(const std::optional<std::string>& main);

// Takes what read_files() gave. Throws BadInput, naming the file and line.
Config parse_files(const std::vector<File>& files, const Overrides& overrides = {});

// Files in the folder of drop-ins that look meant to be read, but are not, such as "orders.conf".
std::vector<std::string> misnamed_drop_ins(const Config& config);

}  // namespace idmint::config
