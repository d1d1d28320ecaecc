#pragma once

#include "config/config.hpp"
#include "daemon/core/state/snapshot.hpp"

// What keeps a serial's texts apart when its format changes. The state remembers every format that has issued
// a text, with how far it got. A new one must be unable to write their texts, or mean the same by them and go
// on above them.
namespace idmint::core {

// Notes the generator's format in the state, whose settings for it must still be the old ones. Throws
// BadInput if the format could repeat a text.
void record_format(const config::Generator& generator, Snapshot& state);

// Has the serial forget its counters and its floor. Its present format then counts as an earlier one.
void retire_format(const std::string& name, Snapshot& state);

}  // namespace idmint::core
