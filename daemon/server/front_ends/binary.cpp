#include <nlohmann/json.hpp>

#include "daemon/server/front_ends/front_end.hpp"
#include "daemon/server/status.hpp"
#include "protocol/base/overloaded.hpp"
#include "protocol/base/text.hpp"
#include "protocol/ids/text_form.hpp"
#include "protocol/wire/admin.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::server {
namespace {

using Json = nlohmann::ordered_json;

std::variant<Ask, Refusal> read_next(std::string_view body, bool as_text) {
  const auto request = read_next_request(body);
  if (!request)
    return Refusal{Code::invalid, "the NEXT body is too short; send count, timeout, name length and name"};
  return Ask{core::Next{std::string{request->name},
                        as_text ? std::min(request->count, max_text_count) : request->count, !as_text},
             request->timeout == 0ms ? default_timeout : request->timeout};
}

// The body of a request that is not for IDs. A field that is missing or of another type counts as empty.
class JsonBody {
 public:
  explicit JsonBody(std::string_view body) : json_(Json::parse(body, nullptr, false)) {}

  [[nodiscard]] std::string text(const char* key) const {
    return field(key).is_string() ? field(key).get<std::string>() : "";
  }

  [[nodiscard]] std::optional<std::vector<std::string>> texts(const char* key) const {
    const Json list = field(key);
    if (list.is_null()) return std::vector<std::string>{};
    if (!list.is_array() || !std::ranges::all_of(list, &Json::is_string)) return std::nullopt;
    return list.get<std::vector<std::string>>();
  }

  [[nodiscard]] Ask ask(core::Request request) const {
    const Json given = field(admin_key::timeout_ms);
    const Millis timeout{
        given.is_number_unsigned() ? std::min<std::uint64_t>(given.get<std::uint64_t>(), UINT32_MAX) : 0};
    return {std::move(request), timeout == 0ms ? default_timeout : timeout};
  }

 private:
  [[nodiscard]] Json field(const char* key) const {
    return json_.is_object() ? json_.value(key, Json{}) : Json{};
  }

  Json json_;
};

std::variant<Ask, Refusal> read_raise(const JsonBody& body) {
  const auto above = to_number(body.text(admin_key::above));
  if (!above && body.text(admin_key::text).empty())
    return Refusal{Code::invalid, R"(the RAISE body must be like {"name": "orders", "above": "1000"})"};
  const std::string text = body.text(body.text(admin_key::text).empty() ? admin_key::above : admin_key::text);
  return body.ask(core::Raise{body.text(admin_key::name), above, text});
}

std::variant<Ask, Refusal> read_adopt(const JsonBody& body) {
  const std::string how = body.text(admin_key::how);
  if (how != "moved" && how != "restored")
    return Refusal{Code::invalid, R"(the ADOPT body must be {"how": "moved"} or {"how": "restored"})"};
  return body.ask(core::Adopt{how == "restored"});
}

std::variant<Ask, Refusal> read_ready(const JsonBody& body) {
  auto names = body.texts(admin_key::names);
  if (!names) return Refusal{Code::invalid, R"(the READY body must be like {"names": ["orders"]})"};
  return body.ask(core::Ready{*std::move(names)});
}

std::variant<Ask, Refusal> read_request(Header header, std::string_view body) {
  if (header.flags != 0)
    return Refusal{Code::unsupported,
                   fmt::format("unknown flags {}; send 0, or upgrade idmintd", header.flags)};
  switch (static_cast<Op>(header.code)) {
    case Op::next: return read_next(body, false);
    case Op::next_text: return read_next(body, true);
    case Op::raise: return read_raise(JsonBody{body});
    case Op::adopt: return read_adopt(JsonBody{body});
    case Op::acknowledge: return JsonBody{body}.ask(core::Acknowledge{});
    case Op::accept_clock: return JsonBody{body}.ask(core::AcceptClock{});
    case Op::nodes: return JsonBody{body}.ask(core::ListNodeHolders{});
    case Op::ready: return read_ready(JsonBody{body});
    case Op::ping:
    case Op::log_in:
    case Op::status: break;  // answered without the engine
  }
  return Refusal{Code::unsupported, fmt::format("unknown request code {}; upgrade idmintd", header.code)};
}

class BinaryFrontEnd final : public FrontEnd {
 public:
  Step read(std::string_view input, std::string& output) override {
    if (input.size() < header_bytes) return {};
    const std::optional<Header> header = read_header(input);
    if (!header)
      return hang_up(output, "a frame must start with the byte 0xD1; check the last frame's length");
    if (header->body_bytes > max_request_body_bytes) {
      return hang_up(output, fmt::format("a request body is at most {} bytes, and this one has {}",
                                         max_request_body_bytes, header->body_bytes));
    }
    const std::size_t length = header_bytes + header->body_bytes;
    if (input.size() < length) return {};
    const std::string_view body = input.substr(header_bytes, header->body_bytes);
    const auto is = [&](Op op) { return static_cast<Op>(header->code) == op && header->flags == 0; };
    if (is(Op::status)) return {length, {}, Then::send_status};
    if (is(Op::log_in)) return {length, {}, Then::log_in, std::string{body}};
    if (is(Op::ping)) {
      put_reply(output, "{}");
      return {length};
    }

    auto request = read_request(*header, body);
    if (auto* ask = std::get_if<Ask>(&request)) {
      if (is(Op::next_text)) text_key_ = split_name(std::get<core::Next>(ask->request).name).key;
      return {length, std::move(*ask)};
    }
    put_reply(output, std::get<Refusal>(request));
    return {length};
  }

  Step on_verdict(const std::optional<Refusal>& refusal, std::string& output) override {
    refusal ? put_reply(output, *refusal) : put_reply(output, "{}");
    return {};
  }

  void write_status(std::string_view json, std::string& output) override { put_reply(output, json); }

  std::optional<Ask> write(const core::Reply& reply, std::string& output) override {
    std::visit(Overloaded{
                   [&](const Grant& grant) {
                     if (text_key_) return put_texts(grant, output);
                     if (grant.form != Form::uuid4) return put_reply(output, grant);
                     put_reply(output, Refusal{Code::made_by_client,
                                               "this name means random UUIDs; make them in the client"});
                   },
                   [&](const Refusal& refusal) { put_reply(output, refusal); },
                   [&](const core::Confirmation& done) {
                     put_reply(output, Json{{admin_key::message, done.message}}.dump());
                   },
                   [&](const core::NodeList& list) { put_reply(output, nodes_json(list)); },
               },
               reply);
    text_key_.reset();
    return std::nullopt;
  }

  [[nodiscard]] bool may_pass_limit(std::string_view input, bool from_admin) const override {
    if (input.size() < 2) return true;
    const auto op = static_cast<Op>(input[1]);
    // A client that has a password sends it first, even for a health check.
    return from_admin ? op != Op::next && op != Op::next_text
                      : op == Op::ping || op == Op::ready || op == Op::log_in;
  }

  [[nodiscard]] Memory memory() const override { return {}; }

 private:
  void put_texts(const Grant& grant, std::string& output) const {
    TextGrant written{.window = grant.window};
    for (std::uint32_t i = 0; i < grant.run.count; ++i)
      written.texts.push_back(format_id(grant.form, grant.text, grant.run.at(i), *text_key_));
    put_reply(output, written);
  }

  static Step hang_up(std::string& output, std::string message) {
    put_reply(output, Refusal{Code::invalid, std::move(message)});
    return {.then = Then::close};
  }

  std::optional<std::string> text_key_;  // that of the request under way, if it is for text
};

}  // namespace

std::unique_ptr<FrontEnd> make_binary_front_end() { return std::make_unique<BinaryFrontEnd>(); }

}  // namespace idmint::server
