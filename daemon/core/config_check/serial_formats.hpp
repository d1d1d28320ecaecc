#pragma once

#include "config/config.hpp"
#include "daemon/core/state/snapshot.hpp"

// What keeps a serial's texts apart when its format, `reset` or `year_starts` changes. The state remembers
// every such format that has issued a text, with a number that none of its texts was above, under any key.
// For each of them, one of these holds, or the new format is refused:
//
//  - No text fits both.
//  - Both put their texts in the same order, by date and then by count, and the floor is moved up to that
//    number's text (SerialFormat::translate). Every old text is then at or below the floor, and every new one
//    above it. Neither the clock nor the lengths of the periods come into that.
//
// This is all that a local counter needs. In a store, other hosts' texts count too; see
// SettingsChange::check.
namespace idmint::core {

inline constexpr std::string_view ways_to_change_format =
    "set the new texts apart, as with another prefix, or another suffix if it starts with {key}";

[[nodiscard]] bool is_recorded_format(const config::Generator& generator, const Snapshot& state);

// Notes the generator's format in the state, whose settings for it must still be the old ones. Throws
// BadInput if the format could repeat a text.
void record_format(const config::Generator& generator, Snapshot& state);

// Has the serial forget its counters and its floor. Its present format then counts as an earlier one.
void retire_format(const std::string& name, Snapshot& state);

}  // namespace idmint::core
