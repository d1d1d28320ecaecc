#include <curl/curl.h>

#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/binary_from_base64.hpp>
#include <boost/archive/iterators/transform_width.hpp>
#include <nlohmann/json.hpp>

#include "daemon/stores/store.hpp"
#include "protocol/base/text.hpp"

namespace idmint::stores {
namespace {

using Json = nlohmann::json;
namespace iterators = boost::archive::iterators;

constexpr std::size_t max_reply_bytes = 64U << 20U;
constexpr int most_lost_races = 50;

std::string to_base64(std::string_view bytes) {
  using Encoder = iterators::base64_from_binary<iterators::transform_width<const char*, 6, 8>>;
  return std::string{Encoder{bytes.begin()}, Encoder{bytes.end()}}.append((3 - bytes.size() % 3) % 3, '=');
}

std::string from_base64(std::string_view text) {
  using Decoder = iterators::transform_width<iterators::binary_from_base64<const char*>, 8, 6>;
  if (text.size() % 4 != 0) throw StoreError::no_answer("etcd's reply holds malformed base64");
  // The decoder reads the padding as zero bytes.
  const std::size_t length = text.substr(0, text.find('=')).size() * 3 / 4;
  return std::string{Decoder{text.begin()}, Decoder{text.end()}}.substr(0, length);
}

struct Entry {
  std::string key;
  std::string value;
  std::string revision;
};

// The gateway leaves out every field that is false, zero or empty.
std::vector<Entry> entries_of(const Json& range) {
  std::vector<Entry> entries;
  for (const Json& pair : range.value("kvs", Json::array())) {
    entries.push_back(
        {from_base64(pair.value("key", "")), from_base64(pair.value("value", "")), pair.at("mod_revision")});
  }
  return entries;
}

std::optional<Entry> only(std::vector<Entry> entries) {
  return entries.empty() ? std::nullopt : std::optional{std::move(entries.front())};
}

// etcd through its JSON gateway. Every write is conditional on the revision that was read, so none can be
// applied twice. A counter's value is the highest one given out: an add gives (old, new].
class Etcd final : public Store {
 public:
  using Store::Store;

 private:
  core::Healthy probe() override {
    get(config().prefix + "probe");
    return {};
  }

  std::optional<core::Segment> add(const core::Add& job) override {
    auto segment = update(job.key, job.create, [&](std::uint64_t held) {
      if (held > max_id - job.amount)
        throw StoreError::refused("its counter would pass 2^63 - 1; move to a new one");
      return held + job.amount;
    });
    if (segment) segment->first = segment->end - job.amount;
    return segment;
  }

  std::optional<core::Segment> raise_counter(const core::RaiseCounter& job) override {
    return update(job.key, job.create, [&](std::uint64_t held) { return std::max(held, job.above); });
  }

  core::Nodes list_nodes() override {
    std::string end = nodes_prefix();
    ++end.back();
    core::Nodes nodes;
    const Json range = call("kv/range", {{"key", to_base64(nodes_prefix())}, {"range_end", to_base64(end)}});
    for (const Entry& entry : entries_of(range)) nodes.push_back(node_record(entry));
    return nodes;
  }

  core::Nodes swap_node(const core::Swap& job) override {
    const core::NodeRecord& record = job.record;
    const std::string key = fmt::format("{}{}", nodes_prefix(), record.node);
    const Json value{{"until", record.until.time_since_epoch().count()},
                     {"owner", record.owner},
                     {"layouts", record.layouts},
                     {"token", record.token}};
    std::optional<Entry> held = get(key);
    const bool as_expected = held ? job.expected == node_record(*held).until : !job.expected;
    if (as_expected && put_if_unchanged(key, value.dump(), held)) return {record};
    return held ? core::Nodes{node_record(*held)} : core::Nodes{};
  }

  [[nodiscard]] std::string nodes_prefix() const { return config().prefix + "nodes/"; }

  [[nodiscard]] core::NodeRecord node_record(const Entry& entry) const {
    const auto node = to_number(std::string_view{entry.key}.substr(nodes_prefix().size()));
    const Json value = Json::parse(entry.value, nullptr, false);
    const bool has_until =
        value.is_object() && value.contains("until") && value["until"].is_number_unsigned();
    if (!node || !has_until || value["until"] > end_of_time.time_since_epoch().count())
      throw StoreError::refused("the record {} is malformed; correct it", quote(entry.key));
    return {*node, UnixMs{Millis{value["until"].get<std::int64_t>()}}, value.value("owner", ""),
            value.value("layouts", ""), value.value("token", "")};
  }

  // Gives what a RaiseCounter does.
  template <typename Change>
  std::optional<core::Segment> update(const std::string& name, bool create, Change change) {
    const std::string key = config().prefix + name;
    if (key.starts_with(nodes_prefix()))
      throw StoreError::refused(
          "that store key is among those of node numbers; start key_format with counters/");
    std::optional<Entry> held = get(key);
    for (int race = 0; race < most_lost_races; ++race) {
      if (!held && !create) return std::nullopt;
      const std::uint64_t before = held ? counter_value(held->value) : 0;
      const std::uint64_t after = change(before);
      if ((held && after == before) || put_if_unchanged(key, std::to_string(after), held))
        return core::Segment{held ? before + 1 : 0, after + 1};
    }
    throw StoreError::no_answer("other hosts kept changing the counter first");
  }

  std::optional<Entry> get(const std::string& key) {
    return only(entries_of(call("kv/range", {{"key", to_base64(key)}})));
  }

  // When the key has changed, `held` becomes what it is now. A missing key has revision 0.
  bool put_if_unchanged(const std::string& key, const std::string& value, std::optional<Entry>& held) {
    const std::string name = to_base64(key);
    const Json compare{
        {"key", name}, {"result", "EQUAL"}, {"target", "MOD"}, {"mod_revision", held ? held->revision : "0"}};
    const Json put{{"request_put", {{"key", name}, {"value", to_base64(value)}}}};
    const Json read{{"request_range", {{"key", name}}}};
    const Json reply = call("kv/txn", {{"compare", Json::array({compare})},
                                       {"success", Json::array({put})},
                                       {"failure", Json::array({read})}});
    if (reply.value("succeeded", false)) return true;
    held = only(entries_of(reply.at("responses").at(0).at("response_range")));
    return false;
  }

  struct Response {
    long status = 0;
    Json body;
  };

  Json call(std::string_view method, const Json& request) {
    if (!config().user.empty() && token_.empty()) log_in();
    Response response = post(method, request);
    if (response.status == 401 && !config().user.empty()) {  // the token has expired, and nothing was applied
      log_in();
      response = post(method, request);
    }
    if (response.status == 200 && response.body.contains("header")) return std::move(response.body);
    token_.clear();
    // Permission denied, or out of space: another member would say the same.
    if (response.status == 403 || response.status == 429)
      throw StoreError::refused("{}; check the user's role, and the cluster's alarms", describe(response));
    fail(describe(response));
  }

  void log_in() {
    token_.clear();
    const Response response =
        post("auth/authenticate", {{"name", config().user}, {"password", read_password()}});
    if (response.status != 200)
      fail(fmt::format("{}{}", describe(response), response.status < 500 ? check_login : ""));
    token_ = response.body.at("token");
  }

  static std::string describe(const Response& response) {
    if (response.status == 404) return "HTTP 404; start etcd with enable-grpc-gateway: true";
    const std::string message = response.body.is_object() ? response.body.value("message", "") : "";
    return fmt::format("etcd answered HTTP {}{}{}", response.status, message.empty() ? "" : ": ", message);
  }

  static std::size_t collect(const char* bytes, std::size_t /*one*/, std::size_t count, std::string* body) {
    if (body->size() + count > max_reply_bytes) return 0;
    body->append(bytes, count);
    return count;
  }

  Response post(std::string_view method, const Json& request) {
    if (!curl_) open();
    const std::string url = fmt::format("{}/v3/{}", config().endpoints[endpoint_], method);
    const std::string sent = request.dump(-1, ' ', false, Json::error_handler_t::replace);
    const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers{
        curl_slist_append(nullptr, "Content-Type: application/json"), curl_slist_free_all};
    if (headers && !token_.empty())
      curl_slist_append(headers.get(), fmt::format("Authorization: {}", token_).c_str());

    std::string received;
    error_.front() = '\0';
    CURL* curl = curl_.get();
    curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, sent.c_str());
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &received);
    const CURLcode code = curl_easy_perform(curl);
    if (code != CURLE_OK) fail(error_.front() == '\0' ? curl_easy_strerror(code) : error_.data());

    Response response{.body = Json::parse(received, nullptr, false)};
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
    return response;
  }

  void open() {
    curl_.reset(curl_easy_init());
    CURL* curl = curl_.get();
    if (curl == nullptr) throw StoreError::no_answer("libcurl cannot start");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");  // whatever the environment says
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, static_cast<long>(config().timeout.count()));
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &collect);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, error_.data());
    const config::Tls tls = config().tls.value_or(config::Tls{});
    if (!tls.ca_file.empty()) {
      curl_easy_setopt(curl, CURLOPT_CAINFO, tls.ca_file.c_str());
      curl_easy_setopt(curl, CURLOPT_CAPATH, static_cast<const char*>(nullptr));
    }
    if (!tls.cert_file.empty()) {
      curl_easy_setopt(curl, CURLOPT_SSLCERT, tls.cert_file.c_str());
      curl_easy_setopt(curl, CURLOPT_SSLKEY, tls.key_file.c_str());
    }
  }

  // The next job goes to the next endpoint. This one is not sent again: it may have been applied.
  [[noreturn]] void fail(const std::string& reason) {
    const std::string& endpoint = config().endpoints[endpoint_];
    endpoint_ = (endpoint_ + 1) % config().endpoints.size();
    throw StoreError::no_answer(config().endpoints.size() > 1 ? fmt::format("{}: {}", endpoint, reason)
                                                              : reason);
  }

  std::array<char, CURL_ERROR_SIZE> error_{};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl_{nullptr, curl_easy_cleanup};
  std::size_t endpoint_ = 0;
  std::string token_;
};

}  // namespace

std::unique_ptr<Store> make_etcd(const config::Store& config) {
  // Done here, as it is not safe from several stores' threads at once.
  if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) throw BadInput("libcurl cannot start");
  const bool wants_tls =
      std::ranges::any_of(config.endpoints, [](const std::string& url) { return url.starts_with("https"); });
  if (wants_tls && (curl_version_info(CURLVERSION_NOW)->features & CURL_VERSION_SSL) == 0)
    throw BadInput("this libcurl has no TLS; install one that has");
  return std::make_unique<Etcd>(config);
}

}  // namespace idmint::stores
