#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>

#include "daemon/core/state/snapshot.hpp"

// The bytes of one copy of the state. docs/state.md describes them.
namespace idmint::disk {

inline constexpr std::uint32_t state_version = 1;

struct StateCopy {
  std::uint64_t generation = 0;
  core::Snapshot snapshot;
};

struct Damaged {
  std::string how;
};

// Valid, but written by a later release.
struct TooNew {
  std::uint32_t version = 0;
};

std::string encode_state(const StateCopy& copy);
std::variant<StateCopy, Damaged, TooNew> decode_state(std::string_view bytes);

}  // namespace idmint::disk
