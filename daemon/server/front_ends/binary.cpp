#include <nlohmann/json.hpp>

#include "daemon/server/admin/status.hpp"
#include "daemon/server/front_ends/front_end.hpp"
#include "protocol/base/overloaded.hpp"
#include "protocol/base/text.hpp"
#include "protocol/ids/text_form.hpp"
#include "protocol/wire/admin.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::server {
namespace {

using Json = nlohmann::ordered_json;

std::optional<Ask> ask_for_ids(const NextRequest& request) {
  const bool wants_numbers = request.op == Op::next;
  const bool gets_texts = !wants_numbers && !request.abilities.uses_style;
  return std::make_optional<Ask>(
      core::Next{std::string{request.name},
                 gets_texts ? std::min(request.count, max_text_count) : request.count, wants_numbers,
                 gets_texts ? Abilities{} : request.abilities},
      request.timeout == 0ms ? default_timeout : request.timeout);
}

// The body of a request that is not for IDs. A field that is missing or of another type counts as empty.
class JsonBody {
 public:
  explicit JsonBody(std::string_view body) : json_(Json::parse(body, nullptr, false)) {}

  [[nodiscard]] std::string text(const char* key) const {
    return field(key).is_string() ? field(key).get<std::string>() : "";
  }

  [[nodiscard]] bool has_text_or_lacks(const char* key) const {
    return json_.is_object() && (!json_.contains(key) || !text(key).empty());
  }

  [[nodiscard]] std::optional<std::vector<std::string>> texts(const char* key) const {
    const Json list = field(key);
    if (list.is_null()) return std::vector<std::string>{};
    if (!list.is_array() || !std::ranges::all_of(list, &Json::is_string)) return std::nullopt;
    return list.get<std::vector<std::string>>();
  }

  [[nodiscard]] bool is_true(const char* key) const { return field(key) == true; }

  // Nothing unless the field is missing or a list like [["tickets:acme", "5120"]].
  [[nodiscard]] std::optional<std::vector<core::Recover::Highest>> highest_ids() const {
    const Json list = field(admin_key::highest);
    if (!list.is_null() && !list.is_array()) return std::nullopt;
    std::vector<core::Recover::Highest> ids;
    for (const Json& pair : list) {
      if (!pair.is_array() || pair.size() != 2 || !std::ranges::all_of(pair, &Json::is_string))
        return std::nullopt;
      ids.push_back({pair.front().get<std::string>(), pair.back().get<std::string>()});
    }
    return ids;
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

std::variant<Ask, Refusal> read_raise(const JsonBody& body, bool is_preview) {
  const auto above = to_number(body.text(admin_key::above));
  if (!above && body.text(admin_key::text).empty())
    return Refusal{Code::invalid, R"(the RAISE body must be like {"name": "orders", "above": "1000"})"};
  const std::string text = body.text(body.text(admin_key::text).empty() ? admin_key::above : admin_key::text);
  const core::Raise raise{body.text(admin_key::name), above, text};
  return is_preview ? body.ask(core::PreviewRaise{raise}) : body.ask(raise);
}

// A body that can't be read must not be taken for one that means all generators.
template <typename Request>
std::variant<Ask, Refusal> read_pause_or_resume(const JsonBody& body, bool is_for_fleet) {
  if (!body.has_text_or_lacks(admin_key::name))
    return Refusal{Code::invalid,
                   R"(the body of PAUSE or RESUME must be like {"name": "orders"}, or {} for all)"};
  return body.ask(Request{body.text(admin_key::name), is_for_fleet});
}

std::variant<Ask, Refusal> ask_about_store(const JsonBody& body, core::Request request) {
  if (body.text(admin_key::store).empty())
    return Refusal{Code::invalid, R"(the body must name a store, like {"store": "db"})"};
  return body.ask(std::move(request));
}

std::variant<Ask, Refusal> read_store_init(const JsonBody& body) {
  return ask_about_store(body,
                         core::StoreInit{body.text(admin_key::store), body.is_true(admin_key::sole_writer)});
}

std::variant<Ask, Refusal> read_store_hosts(const JsonBody& body) {
  return ask_about_store(body, core::StoreHosts{body.text(admin_key::store)});
}

std::optional<core::Recover::How> read_recover_how(std::string_view how) {
  using How = core::Recover::How;
  if (how == recover_how::explain) return How::explain;
  if (how == recover_how::no_loss) return How::no_loss;
  if (how == recover_how::skip) return How::skip;
  if (how == recover_how::highest_part) return How::highest_part;
  if (how == recover_how::highest_last) return How::highest_last;
  return std::nullopt;
}

std::variant<Ask, Refusal> read_store_recover(const JsonBody& body) {
  const auto how = read_recover_how(body.text(admin_key::how));
  const std::uint64_t skip = to_number(body.text(admin_key::skip)).value_or(0);
  auto highest = body.highest_ids();
  auto generators = body.texts(admin_key::generators);
  if (!how || !highest || !generators || (how == core::Recover::How::skip && (skip == 0 || skip > max_id))) {
    return Refusal{
        Code::invalid,
        R"(the STORE_RECOVER body must be like {"store": "db", "how": "skip", "incident": "CODE", )"
        R"("skip": "1000"}; see protocol.md)"};
  }
  for (const core::Recover::Highest& row : *highest)
    if (auto refusal = check_name(row.name)) return *std::move(refusal);
  return ask_about_store(
      body, core::Recover{body.text(admin_key::store), *how, body.text(admin_key::incident), skip,
                          *std::move(highest), *std::move(generators)});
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

std::variant<Ask, Refusal> read_set_aside(const JsonBody& body) try {
  core::SetAside request{.node = parse_number(body.text(admin_key::node), 0, max_id),
                         .extended = parse_runs(body.text(admin_key::extended))};
  if (const BackfillRuns runs = parse_runs(body.text(admin_key::run)); !runs.empty()) {
    request.run = *runs.begin();
    if (runs.size() > 1 || request.run->node != request.node) throw BadInput("not one run of that node");
  }
  return body.ask(std::move(request));
} catch (const BadInput&) {
  return Refusal{
      Code::invalid,
      R"(the SET_ASIDE body must be like {"node": "1023", "run": "1023 LOWEST HIGHEST ROWS DIGEST"})"};
}

std::variant<Ask, Refusal> read_request(Header header, std::string_view body) {
  if (header.flags != 0)
    return Refusal{Code::unsupported,
                   fmt::format("unknown flags {}; send 0, or upgrade idmintd", header.flags)};
  switch (static_cast<Op>(header.code)) {
    case Op::raise: return read_raise(JsonBody{body}, false);
    case Op::preview_raise: return read_raise(JsonBody{body}, true);
    case Op::pause: return read_pause_or_resume<core::Pause>(JsonBody{body}, false);
    case Op::resume: return read_pause_or_resume<core::Resume>(JsonBody{body}, false);
    case Op::pause_fleet: return read_pause_or_resume<core::Pause>(JsonBody{body}, true);
    case Op::resume_fleet: return read_pause_or_resume<core::Resume>(JsonBody{body}, true);
    case Op::store_init: return read_store_init(JsonBody{body});
    case Op::store_hosts: return read_store_hosts(JsonBody{body});
    case Op::store_recover: return read_store_recover(JsonBody{body});
    case Op::adopt: return read_adopt(JsonBody{body});
    case Op::acknowledge: return JsonBody{body}.ask(core::Acknowledge{});
    case Op::accept_clock: return JsonBody{body}.ask(core::AcceptClock{});
    case Op::reload: return JsonBody{body}.ask(core::Reload{});
    case Op::nodes: return JsonBody{body}.ask(core::ListNodeHolders{});
    case Op::set_aside: return read_set_aside(JsonBody{body});
    case Op::ready: return read_ready(JsonBody{body});
    case Op::next:
    case Op::next_text:
    case Op::layout:
    case Op::ping:
    case Op::log_in:
    case Op::status: break;  // read by the caller
  }
  return Refusal{Code::unsupported, fmt::format("unknown request code {}; upgrade idmintd", header.code)};
}

std::variant<LayoutReply, Refusal> layout_of(const config::Config& config, std::string_view name) {
  const config::Generator* generator = config.find_generator(name);
  if (generator == nullptr) {
    return Refusal{Code::unknown_name,
                   fmt::format("unknown generator {}{} `idmint status` lists them all", quote(name),
                               did_you_mean(name, texts_of(config.generators, &config::Generator::name)))};
  }
  const config::TypeTraits& traits = generator->traits();
  const Layout& layout = generator->layout;
  LayoutReply reply{.type = std::string{traits.name},
                    .style = style_of(traits.form, generator->text ? &*generator->text : nullptr, 0)};
  if (!traits.has_timestamp() || traits.form != Form::integer) return reply;
  reply.epoch = layout.epoch();
  reply.tick = layout.tick();
  reply.fields = layout.spec();
  reply.style.field_mask = layout.caller_mask();
  return reply;
}

class BinaryFrontEnd final : public FrontEnd {
 public:
  BinaryFrontEnd(RequestMeter& meter, const LoginGate& gate, const config::Config& config)
      : meter_(meter), gate_(gate), config_(config) {}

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
    if (is(Op::next) || is(Op::next_text))
      return {length, read_next(static_cast<Op>(header->code), body, output)};
    if (is(Op::status)) return {length, {}, Then::send_status};
    if (is(Op::log_in)) return {length, {}, Then::log_in, std::string{body}};
    if (is(Op::ping)) {
      put_reply(output, "{}");
      return {length};
    }
    if (is(Op::layout)) {
      put_layout(body, output);
      return {length};
    }

    auto request = read_request(*header, body);
    if (auto* ask = std::get_if<Ask>(&request)) return {length, std::move(*ask)};
    refuse(output, std::get<Refusal>(request));
    return {length};
  }

  Step on_verdict(const std::optional<Refusal>& refusal, std::string& output) override {
    refusal ? refuse(output, *refusal) : put_reply(output, "{}");
    return {};
  }

  void write_status(std::string_view json, std::string& output) override { put_reply(output, json); }

  std::optional<Ask> write(const core::Reply& reply, std::string& output) override {
    const Code code = std::holds_alternative<Refusal>(reply) ? std::get<Refusal>(reply).code : Code::ok;
    const bool is_for_ids = meter_.is_for_ids();
    if (is_for_ids || code == Code::unauthorized) meter_.count(code);
    const std::size_t start = output.size();
    std::visit(Overloaded{
                   [&](const Grant& grant) { put_ids(grant, output); },
                   [&](const Refusal& refusal) { put_reply(output, refusal); },
                   [&](const core::Confirmation& done) { put_reply(output, confirmation_json(done)); },
                   [&](const core::NodeList& list) { put_reply(output, nodes_json(list)); },
                   [&](const core::HostList& list) { put_reply(output, hosts_json(list)); },
               },
               reply);
    if (is_for_ids && config_.development) mark_as_development(output, start);
    return std::nullopt;
  }

  void write_last(const Refusal& refusal, std::string& output) override { refuse(output, refusal); }

  [[nodiscard]] bool may_pass_limit(std::string_view input, bool from_admin) const override {
    if (input.size() < 2) return true;
    const auto op = static_cast<Op>(input[1]);
    // A client that has a password sends it first, even for a health check.
    return from_admin ? op != Op::next && op != Op::next_text
                      : op == Op::ping || op == Op::ready || op == Op::log_in;
  }

  [[nodiscard]] Memory memory() const override { return {}; }

 private:
  void put_layout(std::string_view body, std::string& output) {
    if (const auto refusal = gate_.check(LoginGate::Topic::other)) return refuse(output, *refusal);
    const std::optional<std::string_view> name = read_layout_request(body);
    if (!name)
      return refuse(output, {Code::invalid, "the LAYOUT body is too short; send name length and name"});
    std::visit([&](const auto& reply) { put_reply(output, reply); },
               layout_of(config_, split_name(*name).generator));
  }

  std::optional<Ask> read_next(Op op, std::string_view body, std::string& output) {
    std::optional<NextRequest> request = read_next_request(body);
    if (!request) {
      refuse(output,
             {Code::invalid, "the NEXT body is too short; send count, timeout, name length and name"});
      return std::nullopt;
    }
    request->op = asked_op_ = op;
    abilities_ = request->abilities;
    if (op == Op::next_text) text_key_ = split_name(request->name).key;
    return ask_for_ids(*request);
  }

  void put_ids(const Grant& grant, std::string& output) const {
    if (asked_op_ == Op::next_text && !abilities_.uses_style) return put_texts(grant, output);
    if (grant.form == Form::uuid4) {
      return put_reply(
          output, Refusal{Code::made_by_client, "this name means random UUIDs; make them in the client"});
    }
    if (!abilities_.uses_style) return put_reply(output, grant);
    StyledGrant styled{grant, style_of(grant.form, grant.text, grant.run.first)};
    styled.style.field_mask = grant.field_mask;
    put_reply(output, styled, asked_op_);
  }

  void put_texts(const Grant& grant, std::string& output) const {
    const IdStyle style = style_of(grant.form, grant.text, grant.run.first);
    TextGrant written{.window = grant.window};
    if (abilities_.borrows) written.first = grant.run.first;
    for (std::uint32_t i = 0; i < grant.run.count; ++i)
      written.texts.push_back(style.text_of(grant.run.at(i), text_key_));
    put_reply(output, written);
  }

  void refuse(std::string& output, const Refusal& refusal) {
    meter_.count(refusal.code);
    put_reply(output, refusal);
  }

  Step hang_up(std::string& output, std::string message) {
    refuse(output, Refusal{Code::invalid, std::move(message)});
    return {.then = Then::close};
  }

  RequestMeter& meter_;
  const LoginGate& gate_;
  const config::Config& config_;

  // These are of the latest request for IDs.
  Op asked_op_ = Op::next;
  Abilities abilities_;
  std::string text_key_;
};

}  // namespace

std::unique_ptr<FrontEnd> make_binary_front_end(RequestMeter& meter, const LoginGate& gate,
                                                const config::Config& config) {
  return std::make_unique<BinaryFrontEnd>(meter, gate, config);
}

}  // namespace idmint::server
