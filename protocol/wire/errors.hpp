#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace idmint {

// Reply codes on the wire. The C API returns the same numbers, so they never change.
enum class Code : std::uint8_t {
  ok = 0,
  invalid = 1,
  unsupported = 2,
  unknown_name = 3,
  no_node = 4,
  exhausted = 5,
  clock_rollback = 6,
  unavailable = 7,
  timeout = 8,
  not_admin = 9,
  too_many_keys = 10,
  busy = 11,
  made_by_client = 12,  // the name means uuid4; libidmint then makes it, and returns no error
  unauthorized = 13,    // a password is missing or wrong
  text_only = 14,       // the generator has no numbers to give; libidmint returns wrong_kind
  // Found by the client; never sent.
  no_daemon = 64,
  no_permission = 65,
  wrong_kind = 66,
  bad_reply = 67,
  system = 68,
  would_block = 69,
  interrupted = 70,  // only in the C API, for a caller that has asked for it
};

// The name of a code that the daemon sends, as HTTP shows it.
constexpr std::string_view name_of(Code code) {
  constexpr auto names = std::to_array<std::string_view>(
      {"ok", "invalid", "unsupported", "unknown_name", "no_node", "exhausted", "clock_rollback",
       "unavailable", "timeout", "not_admin", "too_many_keys", "busy", "made_by_client", "unauthorized",
       "text_only"});
  return names.at(static_cast<std::size_t>(code));
}

// Whether the same request may succeed later with nobody's help.
constexpr bool is_transient(Code code) {
  return code == Code::clock_rollback || code == Code::unavailable || code == Code::timeout ||
         code == Code::busy || code == Code::no_daemon || code == Code::would_block;
}

// A request that was turned down. The message gives the cause and the fix.
struct Refusal {
  Code code = Code::invalid;
  std::string message;
};

}  // namespace idmint
