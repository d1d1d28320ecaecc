#pragma once

#include <cstdint>

#include "protocol/ids/uuid.hpp"

// A generator is a source of numbers and a form that shows them. A number becomes an ID only here and in
// id_style.hpp, so a new form touches no source.
namespace idmint {

// The values go on the wire. A uuid4 run carries only a count, since all of its bits are random.
enum class Form : std::uint8_t { integer = 0, uuid7 = 1, uuid4 = 2 };

// The UUID for one number of a run, completed from the kernel's random source. It is safe from any thread and
// across fork, and throws std::system_error if the kernel gives no randomness.
UuidHalves complete_uuid(Form form, std::uint64_t number);

}  // namespace idmint
