#include "daemon/stores/etcd_requests.hpp"

#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/binary_from_base64.hpp>
#include <boost/archive/iterators/transform_width.hpp>

#include "daemon/stores/store.hpp"

namespace idmint::stores::etcd {
namespace {

namespace iterators = boost::archive::iterators;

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

// The gateway writes a 64-bit number as a string.
std::uint64_t number_in(const Json& text) { return to_number(text.get_ref<const std::string&>()).value(); }

}  // namespace

std::string Range::text() const {
  return fmt::format(R"({{"key":"{}","range_end":"{}","limit":{},"revision":"{}"}})", to_base64(first),
                     to_base64(end), limit, revision);
}

std::string transaction(const Parts& comparisons, const Parts& on_success, const Parts& on_failure) {
  return fmt::format(R"({{"compare":[{}],"success":[{}],"failure":[{}]}})", fmt::join(comparisons, ","),
                     fmt::join(on_success, ","), fmt::join(on_failure, ","));
}

std::string reading(std::string_view key) {
  return fmt::format(R"({{"request_range":{{"key":"{}"}}}})", to_base64(key));
}

std::string reading(const Range& range) { return fmt::format(R"({{"request_range":{}}})", range.text()); }

std::string putting(std::string_view key, std::string_view value) {
  return fmt::format(R"({{"request_put":{{"key":"{}","value":"{}"}}}})", to_base64(key), to_base64(value));
}

std::string deleting(std::string_view key) {
  return fmt::format(R"({{"request_delete_range":{{"key":"{}"}}}})", to_base64(key));
}

std::string nested(const std::string& transaction) {
  return fmt::format(R"({{"request_txn":{}}})", transaction);
}

std::string touching(std::string_view key) {
  return fmt::format(R"({{"request_put":{{"key":"{}","ignore_value":true}}}})", to_base64(key));
}

// A missing key has revision 0. A comparison that names no `result` is for equality.
std::string is_unchanged(std::string_view key, const std::optional<Entry>& held) {
  return fmt::format(R"({{"key":"{}","target":"MOD","mod_revision":"{}"}})", to_base64(key),
                     held ? held->revision : 0);
}

// A packed record starts with its token and a line break. So two comparisons of the whole value check the
// token, and no read has to come first.
Parts has_token(std::string_view key, const std::string& token) {
  if (token.empty()) return {is_unchanged(key, std::nullopt)};
  const auto value_is = [&](std::string_view order, const std::string& bound) {
    return fmt::format(R"({{"key":"{}","result":"{}","target":"VALUE","value":"{}"}})", to_base64(key), order,
                       to_base64(bound));
  };
  return {value_is("GREATER", token), value_is("LESS", token + static_cast<char>('\n' + 1))};
}

std::span<const Json> responses_in(const Json& transaction) {
  return transaction.at("responses").get_ref<const Json::array_t&>();
}

// The gateway leaves out every field that is false, zero or empty.
std::vector<Entry> entries_of(const Json& range) {
  std::vector<Entry> entries;
  if (!range.contains("kvs")) return entries;
  for (const Json& pair : range.at("kvs")) {
    entries.push_back({from_base64(pair.value("key", "")), from_base64(pair.value("value", "")),
                       number_in(pair.at("mod_revision"))});
  }
  return entries;
}

std::optional<Entry> entry_in(const Json& response) {
  std::vector<Entry> entries = entries_of(response.at("response_range"));
  return entries.empty() ? std::nullopt : std::optional{std::move(entries.front())};
}

// A missing revision must not be read as 0, which would look like a restored cluster.
std::uint64_t revision_in(const Json& reply) {
  const auto revision = to_number(reply.at("header").value("revision", ""));
  if (!revision) throw StoreError::no_answer("etcd's reply has no revision");
  return *revision;
}

}  // namespace idmint::stores::etcd
