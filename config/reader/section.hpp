#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/reader/yaml_tree.hpp"
#include "protocol/base/time.hpp"
#include "protocol/wire/errors.hpp"

namespace idmint::config {

// A value together with its file, so that every fault is reported with file, line and key.
// It refers to the tree, which must outlive it. All faults are BadInput.
class Section {
 public:
  Section(const Value& value, const std::string& file) : value_(&value), file_(&file) {}

  [[nodiscard]] const std::string& key() const { return value_->key; }
  [[nodiscard]] std::string origin() const;
  [[nodiscard]] bool is_map() const { return value_->is == Value::Is::map; }
  [[noreturn]] void refuse(std::string_view message) const;

  // As a map.
  [[nodiscard]] std::vector<Section> entries() const;
  [[nodiscard]] std::optional<Section> find(std::string_view key) const;
  [[nodiscard]] Section require(std::string_view key) const;
  void allow_only(const std::vector<std::string>& keys) const;

  // As a list. A single value is a list of one.
  [[nodiscard]] std::vector<Section> items() const;

  // As a scalar.
  [[nodiscard]] const std::string& line_of_text() const;  // without control characters
  [[nodiscard]] bool flag() const { return choice({"false", "true"}) == 1; }
  [[nodiscard]] Millis duration(Millis min, Millis max) const;
  [[nodiscard]] const std::string& text() const;
  [[nodiscard]] std::uint64_t number(std::uint64_t min, std::uint64_t max) const;
  [[nodiscard]] std::size_t choice(const std::vector<std::string>& words) const;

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
  [[nodiscard]] std::vector<Section> children() const;

  const Value* value_;
  const std::string* file_;
};

}  // namespace idmint::config
