#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "protocol/base/text.hpp"
#include "protocol/base/time.hpp"

namespace idmint::config {

// How one generator names its counters in a store, such as "icr:{key}:{yyyy}:{MM}:{dd}". The config reader
// has checked its placeholders.
struct KeyFormat {
  std::string text;
  std::string generator;
  bool is_default = true;

  // The store key of one counter. `key` is empty for the generator's own. It is put in as plain text, so
  // braces in it mean nothing.
  [[nodiscard]] std::string render(std::string_view key, std::chrono::sys_days day = {}) const {
    const std::chrono::year_month_day date{day};
    return fmt::format(fmt::runtime(text), fmt::arg("generator", generator),
                       fmt::arg("key", key.empty() ? generator : key),
                       fmt::arg("name", key.empty() ? generator : fmt::format("{}:{}", generator, key)),
                       fmt::arg("yyyy", static_cast<int>(date.year())),
                       fmt::arg("MM", fmt::format("{:02}", static_cast<unsigned>(date.month()))),
                       fmt::arg("dd", fmt::format("{:02}", static_cast<unsigned>(date.day()))));
  }
};

}  // namespace idmint::config
