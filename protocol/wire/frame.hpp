#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/base/time.hpp"
#include "protocol/ids/id_style.hpp"
#include "protocol/ids/run.hpp"
#include "protocol/wire/errors.hpp"

// The binary protocol. A client sends one frame and the daemon answers with one, in order:
//
//   u8 magic 0xD1 | u8 code | u16 flags | u32 body_bytes | body
//
// Integers are little-endian. A request's code is an Op, and a reply's is a Code. A refusal's body is its
// message. The bodies below are binary, LOG_IN's is the password, and all others are JSON (admin.hpp). A
// binary body may gain fields at its end, so readers ignore bytes after those they know. docs/protocol.md has
// the requests' meanings.
namespace idmint {

inline constexpr std::string_view default_socket = "/run/idmint/idmint.sock";
inline constexpr Millis default_timeout = 5s;

inline constexpr std::uint8_t frame_magic = 0xD1;
inline constexpr std::size_t header_bytes = 8;
inline constexpr std::size_t max_request_body_bytes = 4096;
inline constexpr std::uint16_t flag_try_again = 1;
inline constexpr std::uint16_t flag_development = 2;  // on a development daemon's replies to requests for IDs
inline constexpr std::uint32_t max_run_count = 1U << 20U;
inline constexpr std::uint32_t max_text_count = 1000;  // in one reply

enum class Op : std::uint8_t {
  next = 1,
  status = 2,
  nodes = 3,
  ping = 4,
  ready = 5,
  log_in = 6,
  next_text = 7,
  set_aside = 8,
  store_hosts = 9,
  layout = 10,
  accept_clock = 16,
  raise = 17,
  adopt = 18,
  acknowledge = 19,
  reload = 20,
  pause = 21,
  resume = 22,
  preview_raise = 23,
  // These two have codes of their own, since an older daemon would ignore a field and pause only itself.
  pause_fleet = 24,
  resume_fleet = 25,
  store_init = 26,
  store_recover = 27
};

struct Header {
  std::uint8_t code = 0;
  std::uint16_t flags = 0;
  std::uint32_t body_bytes = 0;
};

// What a client can do for itself. On the wire these are the bits 1, 2 and 4 of one byte.
struct Abilities {
  bool borrows = false;      // It takes IDs from shared memory (loan.hpp).
  bool uses_style = false;   // It finishes numbers by an IdStyle, and so wants a StyledGrant.
  bool has_any_key = false;  // The key was named in a call. So its loan is to be the whole generator's.
};

// u32 count | u32 timeout_ms | u8 name_bytes | name | [u8 abilities]
struct NextRequest {
  std::uint32_t count = 1;
  Millis timeout = default_timeout;
  std::string_view name;
  Op op = Op::next;  // or next_text
  Abilities abilities;
};

// Says that the descriptors of a loan's pages (loan.hpp) come with the reply.
struct LoanNote {
  std::uint16_t borrower = 0;  // its index in loan::Cursor::taken_by
  Millis prefetch{};           // the window for runs that it takes
  std::uint64_t pages = 0;     // the daemon's own number for the pages; not sent
};

// Where the name that was asked for is in the table of the connection's loan.
struct PlaceNote {
  std::uint16_t index = 0;
  std::uint64_t tenancy = 0;  // as in loan::Place; 0 if it has no place
};

struct TextForm;

// The reply to NEXT:
// u64 first | u64 stride | u32 count | u32 window_ms | u8 form | [u16 borrower | u32 prefetch_ms, for a loan]
struct Grant {
  Run run;
  Millis window{};  // how long the run may be kept, counted from when it was asked for
  Form form = Form::integer;
  std::optional<LoanNote> loan;

  // These are sent only as parts of a StyledGrant.
  PlaceNote place;
  const TextForm* text = nullptr;  // the generator's, if it has one
  std::uint64_t field_mask = 0;
};

// The reply to a NEXT with `uses_style`. The run's numbers have any @field filled in already.
// u64 first | u64 stride | u32 count | u32 window_ms | u8 form | u16 borrower, or 0xFFFF for no new loan |
// u32 prefetch_ms | u16 place | u64 tenancy | style
//
// A style is:
// u8 form | u8 text | u8 width | u64 field_mask | u8 before_bytes | before | u8 after_bytes | after
//
// A NEXT_TEXT with `uses_style` gets the same after a u32 of 0, which stands for no texts. Release 0.1.0's
// daemon ignores `uses_style`, and lends nothing to a client that has it.
struct StyledGrant {
  Grant grant;
  IdStyle style;
};

// The reply to NEXT_TEXT:
// u32 count | u32 window_ms | count × (u8 text_bytes | text) | [u64 first, for a client that can borrow]
struct TextGrant {
  std::vector<std::string> texts;
  Millis window{};
  std::optional<std::uint64_t> first;  // the first text's number, by which a borrower checks the order
};

// LAYOUT asks what a client needs to decode a generator's IDs. Its body is `u8 name_bytes | name`, in which
// any ":key" is ignored. This is the reply:
// i64 epoch_ms | i64 tick_ms | u8 type_bytes | type | u32 fields_bytes | fields | style
//
// Only a snowflake or a daily has a layout. For another type, `fields` is empty and the numbers are 0.
struct LayoutReply {
  UnixMs epoch;  // when the time field is 0; a daily's utc_offset is already taken off
  Millis tick{};
  std::string type;    // as in the config
  std::string fields;  // from high bits to low, like "time:41,node:10,sequence:12"
  IdStyle style;       // A serial's is that of no period in particular.
};

void put_request(std::string& out, Op op, std::string_view body);
void put_request(std::string& out, const NextRequest& request);
void put_layout_request(std::string& out, std::string_view name);
void put_reply(std::string& out, std::string_view body);
void put_reply(std::string& out, const Grant& grant);
void put_reply(std::string& out, const StyledGrant& styled, Op asked);
void put_reply(std::string& out, const TextGrant& grant);
void put_reply(std::string& out, const LayoutReply& layout);
void put_reply(std::string& out, const Refusal& refusal);

// Sets flag_development on the reply that starts at `start`.
void mark_as_development(std::string& out, std::size_t start);

// These give nothing for malformed bytes, and ignore bytes after those they know.
std::optional<Header> read_header(std::string_view bytes);
std::optional<NextRequest> read_next_request(std::string_view body);
std::optional<Grant> read_grant(std::string_view body);
std::optional<StyledGrant> read_styled_grant(std::string_view body, Op asked);  // also takes a plain Grant
std::optional<TextGrant> read_text_grant(std::string_view body);
std::optional<std::string_view> read_layout_request(std::string_view body);  // gives the name
std::optional<LayoutReply> read_layout_reply(std::string_view body);

}  // namespace idmint
