#include "daemon/server/front_ends/http_messages.hpp"

#include <charconv>
#include <ctime>
#include <iterator>

#include <fmt/chrono.h>
#include <boost/beast/core/string.hpp>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>
#include <nlohmann/json.hpp>

#include "protocol/base/text.hpp"

namespace idmint::server::http {
namespace {

namespace beast = boost::beast;
using Error = beast::error_code;
using Text = beast::string_view;

// Beast's limits leave out the lines that frame a body's chunks, and the fields that follow them.
constexpr std::size_t max_request_bytes = RequestReader::max_header_bytes + 4 * RequestReader::max_body_bytes;

Fault too_large(bool in_body) {
  if (in_body)
    return {413, fmt::format("a body is at most {} bytes; send none", RequestReader::max_body_bytes)};
  return {431, fmt::format("a request's first line and headers are at most {} bytes; send fewer",
                           RequestReader::max_header_bytes)};
}

Fault explain(const Error& error) {
  if (error == beast::http::error::header_limit || error == beast::http::error::body_limit)
    return too_large(error == beast::http::error::body_limit);
  return {400, fmt::format("this is not HTTP/1.1 ({}); this port has no TLS, and Redis clients and libidmint "
                           "need the port of `listen.tcp`",
                           error.message())};
}

std::optional<std::string> decode(std::string_view text, bool plus_is_space) {
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    auto byte = static_cast<unsigned char>(text[at] == '+' && plus_is_space ? ' ' : text[at]);
    if (text[at] == '%') {
      const std::string_view digits = text.substr(at + 1, 2);
      if (std::from_chars(digits.begin(), digits.end(), byte, 16).ptr - digits.begin() != 2)
        return std::nullopt;
      at += 2;
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

// Gives the text before the first `separator`, and leaves what follows that.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view front = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(front.size() + 1, text.size()));
  return front;
}

// The characters of a host and a port in RFC 3986.
bool is_authority(std::string_view text) {
  return std::ranges::all_of(text, [](char c) {
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
           std::string_view{".:-_~%[]!$&'()*+,;="}.find(c) != std::string_view::npos;
  });
}

// Clients of a proxy send a whole URL, whose host then counts and not the Host field (RFC 9112, 3.2.2).
std::optional<Fault> split_absolute_url(Request& request) {
  if (request.target.starts_with('/') || request.target == "*") return std::nullopt;
  std::string_view url = request.target;
  const std::string scheme = to_lower(take_until(url, ':'));
  if ((scheme == "http" || scheme == "https") && url.starts_with("//")) {
    const std::size_t host_end = std::min(url.find_first_of("/?", 2), url.size());
    request.host = url.substr(2, host_end - 2);
    url.remove_prefix(host_end);
    request.target = fmt::format("{}{}", url.starts_with('/') ? "" : "/", url);
    if (!request.host.empty() && is_authority(request.host)) return std::nullopt;
  }
  return Fault{400, "the target must be a path, or an http URL with a host and no user"};
}

int status_of(Code code) {
  if (code == Code::invalid || code == Code::text_only) return 400;
  if (code == Code::unauthorized) return 401;
  return code == Code::unknown_name ? 404 : 503;
}

// A reply to every request has it, so it is formatted only once a second.
std::string_view date_now() {
  thread_local std::time_t formatted_at = -1;
  thread_local std::string text;
  if (const std::time_t now = std::time(nullptr); now != formatted_at) {
    text = fmt::format("{:%a, %d %b %Y %H:%M:%S} GMT", fmt::gmtime(now));
    formatted_at = now;
  }
  return text;
}

}  // namespace

// Keeps only the fields that idmint reads, so that a request of many fields costs no more than its bytes.
class RequestReader::Parser final : public beast::http::basic_parser<true> {
 public:
  Parser() {
    header_limit(max_header_bytes);
    body_limit(max_body_bytes);
  }

  Request request;
  bool expects_continue = false;

  // What RFC 9112 has a server refuse, and Beast lets pass. It is for when the header is whole.
  [[nodiscard]] std::optional<Fault> check_header() const {
    if (host_fields_ > 1 || (host_fields_ == 0 && !request.is_version_1_0) || !is_authority(request.host))
      return Fault{400, "a request needs one Host field, with a name or an address"};
    if (!codings_ || (!request.is_version_1_0 && !has_length_ && beast::iequals(*codings_, "chunked")))
      return std::nullopt;
    // A proxy could see another end of this body than idmint does, and the rest would run as a request.
    const bool is_only_unknown = chunked() && !request.is_version_1_0 && !has_length_;
    return Fault{
        is_only_unknown ? 501 : 400,
        "the only Transfer-Encoding is chunked, in HTTP/1.1 and with no Content-Length; send no body"};
  }

 private:
  void on_request_impl(beast::http::verb /*verb*/, Text method, Text target, int version,
                       Error& /*error*/) override {
    request.method = method;
    request.target = target;
    request.is_version_1_0 = version == 10;
  }

  void on_field_impl(beast::http::field field, Text name, Text value, Error& /*error*/) override {
    if (is_header_done()) return;  // A proxy that checks the headers may not see what follows the body.
    constexpr std::string_view scheme = "Bearer ";
    if (field == beast::http::field::host) {
      request.host = value;
      ++host_fields_;
    }
    if (field == beast::http::field::content_length) has_length_ = true;
    if (field == beast::http::field::transfer_encoding)
      codings_ = (codings_ ? *codings_ + ',' : "").append(value);
    if (field == beast::http::field::expect && beast::iequals(value, "100-continue"))
      expects_continue = !request.is_version_1_0;
    if (field == beast::http::field::forwarded || field == beast::http::field::via ||
        beast::iequals(name, "X-Forwarded-For") || beast::iequals(name, "X-Real-IP"))
      request.is_forwarded = true;
    if (field == beast::http::field::authorization && beast::iequals(value.substr(0, scheme.size()), scheme))
      request.bearer = trim(value.substr(scheme.size()));
    // Browsers put Origin on every POST, and a page can remove neither of these.
    if (field == beast::http::field::origin || (beast::iequals(name, "Sec-Fetch-Site") && value != "none"))
      request.is_from_web_page = true;
  }

  std::size_t on_body_impl(Text part, Error& /*error*/) override {
    request.body += part;
    return part.size();
  }
  std::size_t on_chunk_body_impl(std::uint64_t /*left*/, Text part, Error& error) override {
    return on_body_impl(part, error);
  }

  void on_response_impl(int /*status*/, Text /*reason*/, int /*version*/, Error& /*error*/) override {}
  void on_header_impl(Error& /*error*/) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>& /*length*/, Error& /*error*/) override {}
  void on_chunk_header_impl(std::uint64_t /*length*/, Text /*extensions*/, Error& /*error*/) override {}
  void on_finish_impl(Error& /*error*/) override {}

  int host_fields_ = 0;
  bool has_length_ = false;
  std::optional<std::string> codings_;  // of all Transfer-Encoding fields
};

RequestReader::RequestReader() = default;
RequestReader::~RequestReader() = default;

RequestReader::Progress RequestReader::read(std::string_view input) {
  if (!parser_) {
    // Some clients end a request with one line end too many.
    if (input.front() == '\r' || input.front() == '\n') return {1};
    // A client of another protocol may never send the empty line that Beast would wait for.
    if (input.front() < 'A' || input.front() > 'Z') return {.fault = explain(beast::http::error::bad_method)};
    parser_ = std::make_unique<Parser>();
  }
  const bool in_body = parser_->is_header_done();
  const std::size_t room = (in_body ? max_request_bytes : max_header_bytes) - consumed_;
  // Beast 1.81 fails an assertion on a last chunk that comes in parts, so it gets chunks only with their end.
  if (in_body && parser_->chunked() && input.substr(0, room).find("\r\n\r\n") == std::string_view::npos)
    return input.size() < room ? Progress{} : Progress{.fault = too_large(true)};
  Error error;
  const std::size_t consumed =
      parser_->put(boost::asio::buffer(input.data(), std::min(input.size(), room)), error);
  consumed_ += consumed;
  const bool is_line_too_long = consumed_ == 0 && input.size() >= room && input.find('\n') >= room;
  if (is_line_too_long)
    return {.fault = Fault{414, fmt::format("a URL is at most {} bytes; shorten it", max_header_bytes)}};
  const bool needs_more = error == beast::http::error::need_more;
  if (error && !needs_more) return {.fault = explain(error)};
  if (needs_more && input.size() >= room) return {.fault = too_large(in_body)};
  const bool header_has_ended = !in_body && parser_->is_header_done();
  if (header_has_ended) {
    if (auto fault = parser_->check_header()) return {.fault = std::move(fault)};
    if (auto fault = split_absolute_url(parser_->request)) return {.fault = std::move(fault)};
  }
  if (!parser_->is_done())
    return {.consumed = consumed, .awaits_continue = header_has_ended && parser_->expects_continue};

  parser_->request.keeps_alive = parser_->keep_alive();
  consumed_ = 0;
  return {consumed, std::move(std::exchange(parser_, nullptr)->request)};
}

std::optional<Target> decode_target(std::string_view target) {
  std::optional<std::string> path = decode(take_until(target, '?'), false);
  if (!path) return std::nullopt;
  Target decoded{*std::move(path)};
  while (!target.empty()) {
    std::string_view pair = take_until(target, '&');
    if (pair.empty()) continue;
    const std::optional<std::string> name = decode(take_until(pair, '='), true);
    const std::optional<std::string> value = decode(pair, true);
    if (!name || !value) return std::nullopt;
    decoded.query.emplace_back(*name, *value);
  }
  return decoded;
}

void put_reply(std::string& out, const Reply& reply, const Request& request) {
  const std::string_view reason = obsolete_reason(static_cast<beast::http::status>(reply.status));
  const char* connection = !request.keeps_alive     ? "Connection: close\r\n"
                           : request.is_version_1_0 ? "Connection: keep-alive\r\n"
                                                    : "";
  fmt::format_to(std::back_inserter(out),
                 "HTTP/1.1 {} {}\r\nDate: {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nCache-Control: "
                 "no-store\r\n{}{}\r\n",
                 reply.status, reason, date_now(), reply.type, reply.body.size(), reply.more_headers,
                 connection);
  if (request.method != "HEAD") out += reply.body;
}

void put_refusal(std::string& out, const Refusal& refusal, const Request& request, int status,
                 std::string_view more_headers) {
  using Json = nlohmann::ordered_json;
  if (status == 0) status = status_of(refusal.code);
  if (status == 401) more_headers = "WWW-Authenticate: Bearer\r\n";
  if (status == 503) more_headers = "Retry-After: 1\r\n";
  const Json json{{"code", name_of(refusal.code)}, {"message", refusal.message}};
  const std::string body = json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
  put_reply(out, {.status = status, .body = body, .more_headers = more_headers}, request);
}

}  // namespace idmint::server::http
