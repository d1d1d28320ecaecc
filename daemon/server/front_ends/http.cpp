#include <algorithm>
#include <chrono>

#include <nlohmann/json.hpp>

#include "daemon/server/admin/redaction.hpp"
#include "daemon/server/front_ends/front_end.hpp"
#include "daemon/server/front_ends/http_messages.hpp"
#include "protocol/base/text.hpp"
#include "protocol/ids/text_form.hpp"
#include "protocol/status/metrics.hpp"
#include "protocol/wire/address.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::server {
namespace {

using Json = nlohmann::ordered_json;
using Clock = std::chrono::steady_clock;

constexpr std::string_view ids_path = "/v1/ids/";
constexpr std::uint32_t max_count = 10'000;

// This is a UUID in quotes, and a comma. Longer texts are counted as they come.
constexpr std::size_t max_id_bytes = 39;

// These are answered even at the limit on connections.
constexpr std::array<std::string_view, 3> monitoring_paths{"/healthz", "/readyz", "/metrics"};

// The owner of a public domain can point it at a browser's own machine, and read the replies as the page's
// own. Nobody can do that with an address, or with a name that public DNS does not have.
bool is_private_name(std::string_view name) {
  const std::string host = to_lower(name);
  const HostPort address =
      HostPort::read(host).value_or(HostPort::read(host + ":80").value_or(HostPort{host}));
  return address.is_ip_address() || address.host.find('.') == std::string::npos ||
         std::ranges::any_of(std::array{".localhost", ".local", ".internal"},
                             [&](const char* end) { return address.host.ends_with(end); });
}

// Serves what docs/openapi.json describes.
class HttpFrontEnd final : public FrontEnd {
 public:
  HttpFrontEnd(RequestMeter& meter, const LoginGate& gate) : meter_(meter), gate_(gate) {}

  Step read(std::string_view input, std::string& out) override {
    http::RequestReader::Progress progress = reader_.read(input);
    if (progress.fault) {
      request_ = {};
      return refuse(out, {Code::invalid, progress.fault->message}, progress.fault->status);
    }
    if (progress.awaits_continue) out += http::continue_reply;
    if (!progress.request) return {progress.consumed};
    request_ = *std::move(progress.request);
    Step step = admit(out);
    step.consumed = progress.consumed;
    return step;
  }

  Step on_verdict(const std::optional<Refusal>& refusal, std::string& out) override {
    if (refusal) {
      // Even after `busy`, or the comparison in admit() would judge guess after guess with no pause.
      request_.keeps_alive = false;
      return refuse(out, refusal->code == Code::unsupported ? gate_.refusal() : *refusal);
    }
    accepted_password_ = request_.bearer;
    return route(out);
  }

  std::optional<Ask> write(const core::Reply& reply, std::string& out) override {
    if (const auto* grant = std::get_if<Grant>(&reply)) return add_ids(*grant, out);
    const auto* refusal = std::get_if<Refusal>(&reply);
    if (refusal == nullptr) {
      answer(out, {.body = "{\"state\":\"ready\"}\n"});
    } else if (target_.path == "/readyz") {
      Refusal reason = *refusal;
      if (is_proxied_anonymously()) redact_reason(reason);
      put_error(out, reason);
    } else {
      refuse(out, *refusal);
    }
    return std::nullopt;
  }

  void write_status(std::string_view json, std::string& out) override {
    if (target_.path != "/metrics") {
      answer(out, {.body = json});
    } else {
      answer(out,
             {.body = status_metrics(Json::parse(json)), .type = "text/plain; version=0.0.4; charset=utf-8"});
    }
  }

  void write_last(const Refusal& refusal, std::string& out) override {
    request_ = {};
    refusal.code == Code::timeout ? refuse(out, refusal, 408) : refuse(out, refusal);
  }

  [[nodiscard]] bool has_ended() const override { return has_ended_; }

  [[nodiscard]] bool may_pass_limit(std::string_view input, bool /*from_admin*/) const override {
    if (reader_.memory() > 0) return true;  // Its first line has passed.
    return std::ranges::any_of(monitoring_paths, [input](std::string_view path) {
      const std::string start = fmt::format("{} {}", input.starts_with('H') ? "HEAD" : "GET", path);
      return start.starts_with(input.substr(0, start.size()));
    });
  }

  [[nodiscard]] Memory memory() const override {
    return {.held = reader_.memory() + ids_.capacity(), .request = count_ * max_id_bytes};
  }

  [[nodiscard]] std::string_view first_name() const override {
    return count_ > 0 ? std::string_view{target_.path}.substr(ids_path.size()) : "";
  }

 private:
  [[nodiscard]] bool is_public() const {
    using Topic = LoginGate::Topic;
    if (target_.path == "/healthz" || target_.path == "/readyz") return gate_.is_public(Topic::health);
    return gate_.is_public(target_.path == "/metrics" ? Topic::metrics : Topic::other);
  }

  // With no password only this host is served, and a proxy on it makes all its clients look like that.
  [[nodiscard]] bool is_proxied_anonymously() const { return gate_.is_anonymous() && request_.is_forwarded; }

  Step refuse_without_login(std::string& out, Refusal refusal) {
    if (target_.path == "/metrics")
      refusal.message += "; or open /metrics to all with `listen.public_metrics`";
    return refuse(out, refusal);
  }

  // A proxy may send several clients' requests on one connection, so each must have the password.
  Step admit(std::string& out) {
    std::optional<http::Target> target = http::decode_target(request_.target);
    if (!target)
      return refuse(out, {Code::invalid, "a % in a URL needs two hex digits; write a % itself as %25"});
    target_ = *std::move(target);
    if (target_.path.starts_with(ids_path))
      meter_.note_name(std::string_view{target_.path}.substr(ids_path.size()));

    if (request_.is_from_web_page)
      return refuse(out, {Code::unauthorized, "web pages may not use idmint; take IDs on your server"}, 403);
    if (is_proxied_anonymously() && !is_public()) {
      return refuse_without_login(out,
                                  {Code::unauthorized,
                                   "a proxy forwarded this request, and a daemon with no password serves "
                                   "only its own host; set `listen.password_file`"});
    }
    const bool needs_password = gate_.is_guarded() && !is_public();
    if (gate_.is_trusted_by_address() && !needs_password && !is_private_name(request_.host)) {
      return refuse(
          out,
          {Code::unauthorized, fmt::format("the host name {} could be a web page's; use an IP address or "
                                           "localhost",
                                           quote(request_.host))},
          403);
    }
    if (!needs_password) return route(out);
    if (!request_.bearer) return refuse_without_login(out, gate_.refusal());
    // Only a peer that has sent the password has it to compare with here, and a wrong one ends the
    // connection.
    if (request_.bearer == accepted_password_) return route(out);
    return {.then = Then::log_in, .password = *request_.bearer};
  }

  Step route(std::string& out) {
    const std::string& path = target_.path;
    if (path.starts_with(ids_path)) {
      if (request_.method == "POST") return begin_taking(out);
      return refuse(out,
                    {Code::invalid, "use POST, since a cache or a link's preview would repeat or waste IDs"},
                    405, "Allow: POST\r\n");
    }
    if (std::ranges::count(monitoring_paths, path) == 0 && path != "/v1/status") {
      return refuse(
          out,
          {Code::invalid, fmt::format("there is no {}; use POST /v1/ids/NAME, or GET /v1/status, {}",
                                      quote(path), join(monitoring_paths, ", "))},
          404);
    }
    if (request_.method != "GET" && request_.method != "HEAD")
      return refuse(out, {Code::invalid, fmt::format("{} takes only GET", path)}, 405,
                    "Allow: GET, HEAD\r\n");
    if (path == "/healthz") return answer(out, {.body = "{\"state\":\"up\"}\n"});
    if (path == "/readyz") return ask_if_ready(out);
    return {.then = path == "/metrics" ? Then::send_metrics : Then::send_status};
  }

  Step ask_if_ready(std::string& out) {
    core::Ready ready;
    for (auto& [name, value] : target_.query) {
      if (name != "generator")
        return refuse(out,
                      {Code::invalid, fmt::format("unknown parameter {}; use ?generator=NAME", quote(name))});
      ready.names.push_back(std::move(value));
    }
    return {.ask = Ask{std::move(ready)}};
  }

  Step begin_taking(std::string& out) {
    auto& query = target_.query;
    is_raw_ = std::erase(query, std::pair<std::string, std::string>{"raw", "true"}) > 0;
    std::erase(query, std::pair<std::string, std::string>{"raw", "false"});
    const bool has_count = query.size() == 1 && query[0].first == "count";
    const std::uint64_t count = query.empty() ? 1 : has_count ? to_number(query[0].second).value_or(0) : 0;
    if (count == 0 || count > max_count) {
      return refuse(out, {Code::invalid,
                          fmt::format("the query must be count=N, with N from 1 to {}, and may have raw=true",
                                      max_count)});
    }
    if (const std::string_view body = trim(request_.body); !body.empty() && body != "{}")
      return refuse(out, {Code::invalid, "the body would be ignored; send none, and use ?count=N"});

    count_ = missing_ = static_cast<std::uint32_t>(count);
    deadline_ = Clock::now() + default_timeout;
    return {.ask = ask_for_ids(default_timeout)};
  }

  [[nodiscard]] Ask ask_for_ids(Millis timeout) const {
    return {core::Next{target_.path.substr(ids_path.size()), missing_, is_raw_}, timeout};
  }

  std::optional<Ask> add_ids(const Grant& grant, std::string& out) {
    ids_.reserve((count_ + 1) * max_id_bytes);  // or it could double to more than is counted
    const TextForm* text = is_raw_ ? nullptr : grant.text;
    const std::string_view key = split_name(target_.path).key;
    const IdStyle style = style_of(grant.form, text, grant.run.first);
    for (std::uint32_t i = 0; i < grant.run.count; ++i) {
      const std::string id = style.text_of(grant.run.at(i), key);
      ids_ += ids_.empty() ? R"({"ids":[)" : ",";
      // Only a serial has people's own text in it.
      if (text != nullptr && text->format) {
        ids_ += Json(id).dump();
      } else {
        ids_.append("\"").append(id).append("\"");
      }
    }
    missing_ -= grant.run.count;
    if (missing_ == 0) {
      meter_.count(Code::ok);
      answer(out, {.body = ids_.append("]}\n")});
    } else if (const auto left = std::chrono::ceil<Millis>(deadline_ - Clock::now()); left > 0ms) {
      return ask_for_ids(left);
    } else {
      refuse(out, {Code::timeout,
                   fmt::format("only {} of {} IDs came in time; ask for fewer", count_ - missing_, count_)});
    }
    return std::nullopt;
  }

  Step refuse(std::string& out, const Refusal& refusal, int status = 0, std::string_view more_headers = "") {
    meter_.count(refusal.code);
    return put_error(out, refusal, status, more_headers);
  }

  Step put_error(std::string& out, const Refusal& refusal, int status = 0,
                 std::string_view more_headers = "") {
    if (refusal.code == Code::unauthorized || gate_.needs_login()) request_.keeps_alive = false;
    http::put_refusal(out, refusal, request_, status, more_headers);
    return end_request();
  }

  Step answer(std::string& out, const http::Reply& reply) {
    // A connection that has not logged in will soon be closed, so a probe or a scraper must not count on it.
    if (gate_.needs_login()) request_.keeps_alive = false;
    http::put_reply(out, reply, request_);
    return end_request();
  }

  Step end_request() {
    has_ended_ = !request_.keeps_alive;
    count_ = 0;
    std::string{}.swap(ids_);  // which, unlike clear(), frees it
    return {};
  }

  RequestMeter& meter_;
  const LoginGate& gate_;
  std::optional<std::string> accepted_password_;
  http::RequestReader reader_;
  bool has_ended_ = false;

  // The request under way.
  http::Request request_;
  http::Target target_;
  std::uint32_t count_ = 0;
  std::uint32_t missing_ = 0;
  bool is_raw_ = false;
  Clock::time_point deadline_;
  std::string ids_;  // the reply so far, held back since an error must replace all of it
};

}  // namespace

std::unique_ptr<FrontEnd> make_http_front_end(RequestMeter& meter, const LoginGate& gate) {
  return std::make_unique<HttpFrontEnd>(meter, gate);
}

}  // namespace idmint::server
