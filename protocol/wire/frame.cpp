#include "protocol/wire/frame.hpp"

#include <algorithm>

#include "protocol/base/bytes.hpp"
#include "protocol/base/printable.hpp"
#include "protocol/wire/loan.hpp"

namespace idmint {
namespace {

template <typename CodeEnum>
void put_header(std::string& out, CodeEnum code, std::uint16_t flags, std::size_t body_bytes) {
  put<std::uint8_t>(out, frame_magic);
  put<std::uint8_t>(out, static_cast<std::uint8_t>(code));
  put<std::uint16_t>(out, flags);
  put<std::uint32_t>(out, static_cast<std::uint32_t>(body_bytes));
}

void put_millis(std::string& out, Millis duration) {
  put<std::uint32_t>(out, static_cast<std::uint32_t>(std::clamp(duration, 0ms, Millis{UINT32_MAX}).count()));
}

}  // namespace

void put_request(std::string& out, Op op, std::string_view body) {
  put_header(out, op, 0, body.size());
  out += body;
}

void put_request(std::string& out, const NextRequest& request) {
  put_header(out, request.op, 0, 9 + request.name.size() + (request.can_borrow ? 1 : 0));
  put<std::uint32_t>(out, request.count);
  put_millis(out, request.timeout);
  put<std::uint8_t>(out, static_cast<std::uint8_t>(request.name.size()));
  out += request.name;
  if (request.can_borrow) put<std::uint8_t>(out, loan::version);
}

void put_reply(std::string& out, std::string_view body) {
  put_header(out, Code::ok, 0, body.size());
  out += body;
}

void put_reply(std::string& out, const Grant& grant) {
  put_header(out, Code::ok, 0, grant.loan ? 31 : 25);
  put<std::uint64_t>(out, grant.run.first);
  put<std::uint64_t>(out, grant.run.stride);
  put<std::uint32_t>(out, grant.run.count);
  put_millis(out, grant.window);
  put<std::uint8_t>(out, static_cast<std::uint8_t>(grant.form));
  if (!grant.loan) return;
  put<std::uint16_t>(out, grant.loan->borrower);
  put_millis(out, grant.loan->prefetch);
}

void put_reply(std::string& out, const TextGrant& grant) {
  std::string body;
  put<std::uint32_t>(body, static_cast<std::uint32_t>(grant.texts.size()));
  put_millis(body, grant.window);
  for (const std::string& text : grant.texts) {
    put<std::uint8_t>(body, static_cast<std::uint8_t>(text.size()));
    body += text;
  }
  if (grant.first) put<std::uint64_t>(body, *grant.first);
  put_reply(out, body);
}

void put_reply(std::string& out, const LayoutReply& layout) {
  std::string body;
  put<std::int64_t>(body, layout.epoch.time_since_epoch().count());
  put<std::int64_t>(body, layout.tick.count());
  put<std::uint8_t>(body, static_cast<std::uint8_t>(layout.type.size()));
  body += layout.type;
  put<std::uint32_t>(body, static_cast<std::uint32_t>(layout.fields.size()));
  body += layout.fields;
  put_reply(out, body);
}

void put_reply(std::string& out, const Refusal& refusal) {
  put_header(out, refusal.code, is_transient(refusal.code) ? flag_try_again : 0, refusal.message.size());
  out += refusal.message;
}

void mark_as_development(std::string& out, std::size_t start) {
  char& low_flags = out.at(start + 2);
  low_flags = static_cast<char>(low_flags | flag_development);
}

std::optional<Header> read_header(std::string_view bytes) {
  ByteReader in{bytes};
  if (in.get<std::uint8_t>() != frame_magic) return std::nullopt;
  const Header header{in.get<std::uint8_t>(), in.get<std::uint16_t>(), in.get<std::uint32_t>()};
  return in.ok() ? std::optional{header} : std::nullopt;
}

std::optional<NextRequest> read_next_request(std::string_view body) {
  ByteReader in{body};
  NextRequest request{in.get<std::uint32_t>(), Millis{in.get<std::uint32_t>()},
                      in.take(in.get<std::uint8_t>())};
  if (!in.ok()) return std::nullopt;
  request.can_borrow = in.get<std::uint8_t>() == loan::version;
  return request;
}

std::optional<Grant> read_grant(std::string_view body) {
  ByteReader in{body};
  const Run run{in.get<std::uint64_t>(), in.get<std::uint64_t>(), in.get<std::uint32_t>()};
  Grant grant{run, Millis{in.get<std::uint32_t>()}, static_cast<Form>(in.get<std::uint8_t>())};
  if (!in.ok() || grant.form > Form::uuid7 || run.count == 0 || run.first > max_id) return std::nullopt;
  if (const LoanNote note{in.get<std::uint16_t>(), Millis{in.get<std::uint32_t>()}}; in.ok())
    grant.loan = note;
  const bool rises = run.count == 1 || (run.stride > 0 && (max_id - run.first) / run.stride >= run.count - 1);
  return rises ? std::optional{grant} : std::nullopt;
}

std::optional<TextGrant> read_text_grant(std::string_view body) {
  ByteReader in{body};
  const auto count = in.get<std::uint32_t>();
  TextGrant grant{.window = Millis{in.get<std::uint32_t>()}};
  if (count == 0 || count > max_text_count) return std::nullopt;
  while (grant.texts.size() < count) {
    const std::string& text = grant.texts.emplace_back(in.take(in.get<std::uint8_t>()));
    if (!in.ok() || text.empty() || !is_printable(text)) return std::nullopt;
  }
  if (const auto first = in.get<std::uint64_t>(); in.ok()) grant.first = first;
  return grant;
}

std::optional<std::string_view> read_layout_request(std::string_view body) {
  ByteReader in{body};
  const std::string_view name = in.take(in.get<std::uint8_t>());
  return in.ok() ? std::optional{name} : std::nullopt;
}

}  // namespace idmint
