#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/reader/yaml.hpp"
#include "config/words.hpp"
#include "protocol/base/text.hpp"
#include "protocol/base/time.hpp"

namespace idmint::config {

// A YAML value together with its key and place, so that every fault is reported with file, line and key.
// Scalars are read as text, since yaml-cpp's own conversions take "010" for eight. All faults are BadInput.
class Section {
 public:
  // `file` must outlive it.
  Section(const YAML::Node& value, const std::string& file, std::string key = {}, int line = 1)
      : value_(value), file_(&file), key_(std::move(key)), line_(line) {}

  [[nodiscard]] const std::string& key() const { return key_; }
  [[nodiscard]] std::string origin() const;
  [[nodiscard]] bool is_map() const { return value_.IsMap(); }
  [[nodiscard]] bool is_scalar() const { return value_.IsScalar(); }
  [[noreturn]] void refuse(std::string_view message) const;
  template <typename First, typename... Rest>
  [[noreturn]] void refuse(fmt::format_string<const First&, const Rest&...> message, const First& first,
                           const Rest&... rest) const {
    refuse(fmt::format(message, first, rest...));
  }

  // As a map.
  [[nodiscard]] std::vector<Section> entries() const;
  [[nodiscard]] std::optional<Section> find(std::string_view key) const;
  [[nodiscard]] Section require(std::string_view key) const;
  void allow_only(const std::vector<std::string>& keys) const;

  // The same map with these entries in place of its own. They may come from several files.
  [[nodiscard]] Section with_entries(std::vector<Section> entries) const;

  // As a list. A single value is a list of one.
  [[nodiscard]] std::vector<Section> items() const;
  [[nodiscard]] bool is_empty_list() const { return value_.IsSequence() && value_.size() == 0; }

  // As a scalar.
  [[nodiscard]] const std::string& line_of_text() const;  // without control characters
  [[nodiscard]] bool flag() const { return choice({"false", "true"}) == 1; }
  [[nodiscard]] Millis duration(Millis min, Millis max) const;
  [[nodiscard]] const std::string& text() const;
  [[nodiscard]] std::uint64_t number(std::uint64_t min, std::uint64_t max) const;
  [[nodiscard]] std::size_t choice(const std::vector<std::string>& words) const;  // in upper or lower case
  template <typename Enum>
  [[nodiscard]] Enum choice() const {
    return static_cast<Enum>(choice(words_of<Enum>()));
  }

  template <typename Parser>
  [[nodiscard]] auto parse(Parser parser) const {
    const std::string& scalar = text();
    try {
      return parser(scalar);
    } catch (const BadInput& error) {
      refuse(error.what());
    }
  }

 private:
  const YAML::Node value_;  // Assigning to a node would overwrite it in the tree.
  const std::string* file_;
  std::string key_;
  int line_;
  std::shared_ptr<const std::vector<Section>> entries_;  // null unless with_entries() gave them
};

}  // namespace idmint::config
