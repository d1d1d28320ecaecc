#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "config/reader/files.hpp"
#include "config/reader/section.hpp"

namespace idmint::config {

// The top level of the main file and its drop-ins, read as one. No file overrides another: whatever two of
// them set is refused, with both places. So the order of the files can't change what a generator issues.
class Documents {
 public:
  // `files` must outlive it.
  explicit Documents(const std::vector<File>& files);

  [[nodiscard]] const Section& main() const { return roots_.front(); }
  void allow_only(const std::vector<std::string>& keys) const;

  // A setting that is given whole in one file.
  [[nodiscard]] std::optional<Section> find(std::string_view key) const;

  // A map to which each file may add entries.
  [[nodiscard]] std::optional<Section> find_map(std::string_view key) const;

  // A setting as each file has it.
  [[nodiscard]] std::vector<Section> find_all(std::string_view key) const;

 private:
  std::vector<Section> roots_;
};

[[noreturn]] void refuse_set_twice(std::string_view what, const Section& first, const Section& second);

}  // namespace idmint::config
