#include "daemon/stores/etcd_connection.hpp"

namespace idmint::stores {
namespace {

using Json = nlohmann::json;
using core::Retry;

constexpr std::size_t max_reply_bytes = 64U << 20U;

std::size_t collect(const char* bytes, std::size_t /*one*/, std::size_t count, std::string* body) {
  if (body->size() + count > max_reply_bytes) return 0;
  body->append(bytes, count);
  return count;
}

Retry retry_after(CURLcode code) {
  const bool is_about_certificates = code == CURLE_PEER_FAILED_VERIFICATION ||
                                     code == CURLE_SSL_CERTPROBLEM || code == CURLE_SSL_CACERT_BADFILE;
  return is_about_certificates ? Retry::rarely : Retry::soon;
}

}  // namespace

// The gateway's own errors are plain text, and etcd's are JSON.
std::string EtcdConnection::Response::text() const {
  const Json json = Json::parse(body, nullptr, false);
  const std::string message = json.is_object() ? json.value("message", "") : body.substr(0, body.find('\n'));
  return fmt::format("etcd answered HTTP {}{}{}", status, message.empty() ? "" : ": ",
                     message.substr(0, 300));
}

Json EtcdConnection::call(std::string_view method, const std::string& request) {
  const bool has_user = !store_.config().user.empty();
  if (has_user && !token_) log_in();
  Response response = post(method, request);
  // The token has expired, is from before a change of roles, or has become necessary. Nothing was applied.
  if (has_user &&
      (response.status == 401 || (response.status == 400 && (response.says("revision of auth store is old") ||
                                                             response.says("user name is empty"))))) {
    log_in();
    response = post(method, request);
  }
  if (response.status == 200) {
    Json reply = Json::parse(response.body, nullptr, false);
    if (reply.contains("header")) return reply;
  }
  if (response.status == 403) throw StoreError::refused("{}; check the user's role", response.text());
  if (response.says("too many operations") || response.says("request is too large"))
    throw StoreError::refused("{}; raise that limit of etcd's", response.text());
  fail_with(response);
}

void EtcdConnection::log_in() {
  token_.reset();
  const Json login{{"name", store_.config().user}, {"password", store_.read_password()}};
  const Response response =
      post("auth/authenticate", login.dump(-1, ' ', false, Json::error_handler_t::replace));
  if (response.status == 200) {
    token_ = Json::parse(response.body).at("token").get<std::string>();
  } else if (response.says("authentication is not enabled")) {
    token_ = "";
  } else {
    fail_with(response);
  }
}

void EtcdConnection::fail_with(const Response& response) {
  const auto fail_with_fix = [&](std::string_view fix) {
    fail(fmt::format("{}; {}", response.text(), fix), Retry::rarely);
  };
  if (response.status == 404) fail_with_fix("start etcd with enable-grpc-gateway: true");
  if (response.says("CommonName")) fail_with_fix("use a client certificate that has no CommonName");
  if (response.says("space exceeded")) fail_with_fix("compact and defragment it, and disarm the alarm");
  if (response.says("authentication failed") || response.says("user name is empty"))
    fail(fmt::format("{}{}", response.text(), check_login), Retry::rarely);
  // The rest may be this member's alone, as is a 429 for its load.
  fail(response.text(), Retry::soon);
}

EtcdConnection::Response EtcdConnection::post(std::string_view method, const std::string& request) {
  if (!curl_) open();
  const std::string url = fmt::format("{}/v3/{}", server_.endpoints[endpoint_], method);
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers{
      curl_slist_append(nullptr, "Content-Type: application/json"), curl_slist_free_all};
  if (headers && token_ && !token_->empty())
    curl_slist_append(headers.get(), fmt::format("Authorization: {}", *token_).c_str());

  // Without this, libcurl spends a round trip on asking whether a large request may be sent.
  if (headers) curl_slist_append(headers.get(), "Expect:");

  Response response;
  error_.front() = '\0';
  CURL* curl = curl_.get();
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &response.body);
  const CURLcode code = curl_easy_perform(curl);
  if (code != CURLE_OK)
    fail(error_.front() == '\0' ? curl_easy_strerror(code) : error_.data(), retry_after(code));
  // libcurl connects again by itself, and may then reach a cluster that was restored meanwhile.
  long connections = 0;
  curl_easy_getinfo(curl, CURLINFO_NUM_CONNECTS, &connections);
  if (connections > 0) ++connections_made_;
  if (connections > 0 && is_in_exchange_)
    fail("the connection was closed between two requests; a proxy in front of etcd must keep it open",
         Retry::soon);
  is_in_exchange_ = true;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
  return response;
}

void EtcdConnection::open() {
  curl_.reset(curl_easy_init());
  CURL* curl = curl_.get();
  if (curl == nullptr) throw StoreError::no_answer("libcurl cannot start");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_PROXY, "");  // whatever the environment says
  curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, static_cast<long>(store_.config().timeout.count()));
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &collect);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, error_.data());
  // libcurl passes over an address that takes no connection, but not one that takes it and is then silent.
  curl_easy_setopt(curl, CURLOPT_DNS_SHUFFLE_ADDRESSES, 1L);
  const config::Tls tls = store_.config().tls.value_or(config::Tls{});
  if (!tls.ca_file.empty()) {
    curl_easy_setopt(curl, CURLOPT_CAINFO, tls.ca_file.c_str());
    curl_easy_setopt(curl, CURLOPT_CAPATH, static_cast<const char*>(nullptr));
  }
  if (tls.verify == config::TlsVerify::ca) curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, 0L);
  if (!tls.cert_file.empty()) {
    curl_easy_setopt(curl, CURLOPT_SSLCERT, tls.cert_file.c_str());
    curl_easy_setopt(curl, CURLOPT_SSLKEY, tls.key_file.c_str());
  }
}

// The next job goes to the next endpoint. This one is not sent again: it may have been applied.
void EtcdConnection::fail(const std::string& reason, Retry retry) {
  // A cluster that was restored from a snapshot doesn't refuse a later token, but hangs on it.
  token_.reset();
  curl_.reset();  // It would remember the order of the name's addresses.
  const std::string& endpoint = server_.endpoints[endpoint_];
  endpoint_ = (endpoint_ + 1) % server_.endpoints.size();
  throw StoreError::no_answer(server_.endpoints.size() > 1 ? fmt::format("{}: {}", endpoint, reason) : reason,
                              retry);
}

}  // namespace idmint::stores
