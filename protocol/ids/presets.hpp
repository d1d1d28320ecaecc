#pragma once

#include <span>
#include <string_view>

#include "protocol/base/time.hpp"

namespace idmint {

// A layout that goes by a name.
struct Preset {
  std::string_view name;
  std::string_view fields;
  Millis tick;
  Millis epoch;

  // The project that defines it counts from a local midnight, and `epoch` is that midnight in UTC.
  bool epoch_is_local = false;
};

// The first is the default.
std::span<const Preset> presets();

// Null if there is none.
const Preset* find_preset(std::string_view name);

}  // namespace idmint
