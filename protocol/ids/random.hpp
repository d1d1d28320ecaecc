#pragma once

#include <cstdint>

#include "protocol/ids/uuid.hpp"
#include "protocol/wire/frame.hpp"

namespace idmint {

// The UUID for one value of a run, completed from the kernel's random source. Safe from any thread and
// across fork. Throws std::system_error if the kernel gives no randomness.
UuidHalves complete_uuid(Kind kind, std::uint64_t value);

}  // namespace idmint
