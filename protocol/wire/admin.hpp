#pragma once

// The keys of the JSON in admin requests and their replies. docs/protocol.md describes them.
namespace idmint::admin_key {

inline constexpr const char* name = "name";
inline constexpr const char* names = "names";
inline constexpr const char* above = "above";  // a string of digits, since JSON's numbers may be rounded
inline constexpr const char* text = "text";    // `above` as it was written, which is what counts for a serial
inline constexpr const char* how = "how";      // "moved" or "restored"
inline constexpr const char* node = "node";    // a string of digits
inline constexpr const char* run = "run";      // as format_runs() writes it, like the next
inline constexpr const char* extended = "extended";
inline constexpr const char* timeout_ms = "timeout_ms";
inline constexpr const char* message = "message";
inline constexpr const char* warnings = "warnings";

}  // namespace idmint::admin_key
