#pragma once

#include <optional>
#include <string_view>
#include <variant>

#include "daemon/core/base/now.hpp"
#include "protocol/wire/frame.hpp"

namespace idmint::core {

// Not yet: ask again at `until`, or when a job is done.
struct Wait {
  BootMs until = never;
  std::string_view reason;  // a literal that completes "still waiting for ..."
  Code on_timeout = Code::unavailable;
};

// Why a request can't be answered now.
using Obstacle = std::variant<Wait, Refusal>;

template <typename Value>
using Outcome = std::variant<Value, Obstacle>;

using Take = Outcome<Run>;

}  // namespace idmint::core
