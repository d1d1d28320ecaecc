#pragma once

// The keys of the JSON in admin requests and their replies. docs/protocol.md describes them.
namespace idmint::admin_key {

inline constexpr const char* name = "name";
inline constexpr const char* names = "names";
inline constexpr const char* above = "above";  // a string of digits, since JSON's numbers may be rounded
inline constexpr const char* text = "text";    // `above` as it was written, which is what counts for a serial
inline constexpr const char* how = "how";      // of ADOPT and STORE_RECOVER
inline constexpr const char* node = "node";    // a string of digits
inline constexpr const char* run = "run";      // as format_runs() writes it, like the next
inline constexpr const char* extended = "extended";
inline constexpr const char* store = "store";
inline constexpr const char* sole_writer = "sole_writer";
inline constexpr const char* incident = "incident";
inline constexpr const char* skip = "skip";        // a string of digits
inline constexpr const char* highest = "highest";  // pairs of strings: a name and an ID
inline constexpr const char* generators = "generators";
inline constexpr const char* timeout_ms = "timeout_ms";
inline constexpr const char* message = "message";
inline constexpr const char* warnings = "warnings";

}  // namespace idmint::admin_key

// The values of `how` in STORE_RECOVER.
namespace idmint::recover_how {

inline constexpr const char* explain = "explain";
inline constexpr const char* no_loss = "no_loss";
inline constexpr const char* skip = "skip";
inline constexpr const char* highest_part = "highest_part";
inline constexpr const char* highest_last = "highest_last";

}  // namespace idmint::recover_how
