#include "protocol/wire/frame.hpp"

#include <algorithm>

#include "protocol/base/bytes.hpp"
#include "protocol/base/printable.hpp"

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

constexpr unsigned borrows_bit = 1;
constexpr unsigned uses_style_bit = 2;
constexpr unsigned has_any_key_bit = 4;
constexpr std::uint16_t no_borrower = 0xFFFF;
constexpr std::uint32_t no_texts = 0;

void put_short_text(std::string& out, std::string_view text) {
  put<std::uint8_t>(out, static_cast<std::uint8_t>(text.size()));
  out += text;
}

std::string_view get_short_text(ByteReader& in) { return in.take(in.get<std::uint8_t>()); }

void put_grant(std::string& out, const Grant& grant, const std::optional<LoanNote>& loan) {
  put<std::uint64_t>(out, grant.run.first);
  put<std::uint64_t>(out, grant.run.stride);
  put<std::uint32_t>(out, grant.run.count);
  put_millis(out, grant.window);
  put<std::uint8_t>(out, static_cast<std::uint8_t>(grant.form));
  if (!loan) return;
  put<std::uint16_t>(out, loan->borrower);
  put_millis(out, loan->prefetch);
}

// The loan's fields may be missing, and `in` is then no longer ok.
std::optional<Grant> get_grant(ByteReader& in) {
  const Run run{in.get<std::uint64_t>(), in.get<std::uint64_t>(), in.get<std::uint32_t>()};
  Grant grant{run, Millis{in.get<std::uint32_t>()}, static_cast<Form>(in.get<std::uint8_t>())};
  if (!in.ok() || grant.form > Form::uuid7 || run.count == 0 || run.first > max_id) return std::nullopt;
  if (const LoanNote note{in.get<std::uint16_t>(), Millis{in.get<std::uint32_t>()}}; in.ok())
    grant.loan = note;
  const bool rises = run.count == 1 || (run.stride > 0 && (max_id - run.first) / run.stride >= run.count - 1);
  return rises ? std::optional{grant} : std::nullopt;
}

void put_style(std::string& out, const IdStyle& style) {
  put<std::uint8_t>(out, static_cast<std::uint8_t>(style.form));
  put<std::uint8_t>(out, static_cast<std::uint8_t>(style.text));
  put<std::uint8_t>(out, style.width);
  put<std::uint64_t>(out, style.field_mask);
  put_short_text(out, style.before);
  put_short_text(out, style.after);
}

std::optional<IdStyle> get_style(ByteReader& in) {
  IdStyle style{static_cast<Form>(in.get<std::uint8_t>()),
                static_cast<IdStyle::Text>(in.get<std::uint8_t>()),
                in.get<std::uint8_t>(),
                in.get<std::uint64_t>(),
                std::string{get_short_text(in)},
                std::string{get_short_text(in)}};
  return in.ok() && style.is_valid() ? std::optional{std::move(style)} : std::nullopt;
}

}  // namespace

void put_request(std::string& out, Op op, std::string_view body) {
  put_header(out, op, 0, body.size());
  out += body;
}

void put_request(std::string& out, const NextRequest& request) {
  const auto [borrows, uses_style, has_any_key] = request.abilities;
  const unsigned abilities =
      (borrows ? borrows_bit : 0) | (uses_style ? uses_style_bit : 0) | (has_any_key ? has_any_key_bit : 0);
  put_header(out, request.op, 0, 9 + request.name.size() + (abilities != 0 ? 1 : 0));
  put<std::uint32_t>(out, request.count);
  put_millis(out, request.timeout);
  put_short_text(out, request.name);
  if (abilities != 0) put<std::uint8_t>(out, static_cast<std::uint8_t>(abilities));
}

void put_layout_request(std::string& out, std::string_view name) {
  put_header(out, Op::layout, 0, 1 + name.size());
  put_short_text(out, name);
}

void put_reply(std::string& out, std::string_view body) {
  put_header(out, Code::ok, 0, body.size());
  out += body;
}

void put_reply(std::string& out, const Grant& grant) {
  put_header(out, Code::ok, 0, grant.loan ? 31 : 25);
  put_grant(out, grant, grant.loan);
}

void put_reply(std::string& out, const StyledGrant& styled, Op asked) {
  const auto& [grant, style] = styled;
  put_header(out, Code::ok, 0, (asked == Op::next_text ? 58 : 54) + style.before.size() + style.after.size());
  if (asked == Op::next_text) put<std::uint32_t>(out, no_texts);
  put_grant(out, grant, grant.loan.value_or(LoanNote{no_borrower}));
  put<std::uint16_t>(out, grant.place.index);
  put<std::uint64_t>(out, grant.place.tenancy);
  put_style(out, style);
}

void put_reply(std::string& out, const TextGrant& grant) {
  std::string body;
  put<std::uint32_t>(body, static_cast<std::uint32_t>(grant.texts.size()));
  put_millis(body, grant.window);
  for (const std::string& text : grant.texts) put_short_text(body, text);
  if (grant.first) put<std::uint64_t>(body, *grant.first);
  put_reply(out, body);
}

void put_reply(std::string& out, const LayoutReply& layout) {
  std::string body;
  put<std::int64_t>(body, layout.epoch.time_since_epoch().count());
  put<std::int64_t>(body, layout.tick.count());
  put_short_text(body, layout.type);
  put<std::uint32_t>(body, static_cast<std::uint32_t>(layout.fields.size()));
  body += layout.fields;
  put_style(body, layout.style);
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
  NextRequest request{in.get<std::uint32_t>(), Millis{in.get<std::uint32_t>()}, get_short_text(in)};
  if (!in.ok()) return std::nullopt;
  // A client with abilities of a later release may mean something else by these.
  if (const unsigned bits = in.get<std::uint8_t>(); bits <= (borrows_bit | uses_style_bit | has_any_key_bit))
    request.abilities = {(bits & borrows_bit) != 0, (bits & uses_style_bit) != 0,
                         (bits & has_any_key_bit) != 0};
  return request;
}

std::optional<Grant> read_grant(std::string_view body) {
  ByteReader in{body};
  return get_grant(in);
}

std::optional<StyledGrant> read_styled_grant(std::string_view body, Op asked) {
  ByteReader in{body};
  if (asked == Op::next_text && in.get<std::uint32_t>() != no_texts) return std::nullopt;
  std::optional<Grant> grant = get_grant(in);
  if (!grant) return std::nullopt;
  if (grant->loan && grant->loan->borrower == no_borrower) grant->loan.reset();
  grant->place = {in.get<std::uint16_t>(), in.get<std::uint64_t>()};
  std::optional<IdStyle> style = get_style(in);
  if (!in.ok() && asked == Op::next)
    return StyledGrant{{grant->run, grant->window, grant->form}, {grant->form, IdStyle::Text::unknown}};
  if (!style || style->form != grant->form) return std::nullopt;
  return StyledGrant{*grant, *std::move(style)};
}

std::optional<TextGrant> read_text_grant(std::string_view body) {
  ByteReader in{body};
  const auto count = in.get<std::uint32_t>();
  TextGrant grant{.window = Millis{in.get<std::uint32_t>()}};
  if (count == 0 || count > max_text_count) return std::nullopt;
  while (grant.texts.size() < count) {
    const std::string& text = grant.texts.emplace_back(get_short_text(in));
    if (!in.ok() || text.empty() || !is_printable(text)) return std::nullopt;
  }
  if (const auto first = in.get<std::uint64_t>(); in.ok()) grant.first = first;
  return grant;
}

std::optional<std::string_view> read_layout_request(std::string_view body) {
  ByteReader in{body};
  const std::string_view name = get_short_text(in);
  return in.ok() ? std::optional{name} : std::nullopt;
}

std::optional<LayoutReply> read_layout_reply(std::string_view body) {
  ByteReader in{body};
  LayoutReply layout{UnixMs{Millis{in.get<std::int64_t>()}}, Millis{in.get<std::int64_t>()},
                     std::string{get_short_text(in)}, std::string{in.take(in.get<std::uint32_t>())}};
  std::optional<IdStyle> style = get_style(in);
  if (!style) return std::nullopt;
  layout.style = *std::move(style);
  return layout;
}

}  // namespace idmint
