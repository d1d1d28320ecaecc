#include <algorithm>
#include <functional>
#include <map>
#include <span>
#include <utility>

#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/binary_from_base64.hpp>
#include <boost/archive/iterators/transform_width.hpp>
#include <nlohmann/json.hpp>

#include "daemon/stores/etcd_connection.hpp"
#include "daemon/stores/store.hpp"

namespace idmint::stores {
namespace {

using Json = nlohmann::json;
namespace iterators = boost::archive::iterators;

// By default etcd allows 128 operations in a transaction, and each level of nesting takes one of them.
constexpr std::size_t most_per_transaction = 127;

// How often a write is tried when other hosts keep changing the key first. An add that gives up is asked for
// again, and holds up the rest of its job until it does.
constexpr int tries_of_an_add = 4;
constexpr int tries_of_a_raise = 50;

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

std::optional<Entry> entry_in(const Json& response) {
  std::vector<Entry> entries = entries_of(response.at("response_range"));
  return entries.empty() ? std::nullopt : std::optional{std::move(entries.front())};
}

Json reading(const std::string& key) { return {{"request_range", {{"key", to_base64(key)}}}}; }

Json putting(const std::string& key, const std::string& value) {
  return {{"request_put", {{"key", to_base64(key)}, {"value", to_base64(value)}}}};
}

// etcd checks the user's rights and its own quota only for the puts at a transaction's top level, even those
// that it won't make. This one brings those checks on, and would change no value.
Json touching(const std::string& key) {
  return {{"request_put", {{"key", to_base64(key)}, {"ignore_value", true}}}};
}

// A transaction that puts the value if the key is still as it was read, and otherwise reads it again. A
// missing key has revision 0.
Json putting_if_unchanged(const std::string& key, const std::string& value,
                          const std::optional<Entry>& held) {
  const Json compare{{"key", to_base64(key)},
                     {"result", "EQUAL"},
                     {"target", "MOD"},
                     {"mod_revision", held ? held->revision : "0"}};
  return {{"compare", Json::array({compare})},
          {"success", Json::array({putting(key, value)})},
          {"failure", Json::array({reading(key)})}};
}

// Whether such a transaction put its value. If not, `held` becomes what the key is now.
bool was_put(const Json& response, std::optional<Entry>& held) {
  if (response.value("succeeded", false)) return true;
  held = entry_in(response.at("responses").at(0));
  return false;
}

// The adds of one key, since a transaction may put a key only once.
struct Counter {
  std::string key;
  std::vector<std::pair<const core::Add*, core::AddResult*>> adds;
  std::optional<Entry> held;

  void set_results(const core::AddResult& result) const {
    for (const auto& [add, own] : adds) *own = result;
  }

  // Sets the results as they will be once the value that it gives is put. Gives nothing if they need no
  // write.
  [[nodiscard]] std::optional<std::uint64_t> plan() const {
    std::optional<std::uint64_t> before;
    try {
      if (held) before = counter_value(held->value);
    } catch (const StoreError& refusal) {
      set_results(refusal);
      return std::nullopt;
    }
    std::optional<std::uint64_t> value = before;
    for (const auto& [add, result] : adds) {
      if (!value && add->create) value = add->create_above;
      if (!value) {
        *result = core::Missing{};
      } else if (*value > max_id - add->amount) {
        *result = StoreError::refused("its counter would pass 2^63 - 1; move to a new one");
      } else {
        *value += add->amount;
        *result = segment_ending_at(*value + 1, add->amount);
      }
    }
    return value == before ? std::nullopt : value;
  }
};

// Every write is conditional on the revision that was read, so none can be applied twice. A counter's value
// is the highest one given out: an add gives (old, new].
class Etcd final : public Store, public CounterStore, public NodeStore {
 public:
  Etcd(const config::Store& config, config::Etcd server) : Store(config), server_(std::move(server)) {}

 private:
  // With nothing to compare, a transaction never takes its `failure` branch.
  void probe() override {
    const std::string key = server_.prefix + "probe";
    try {
      connection_.call("kv/txn", {{"failure", Json::array({touching(key)})}});
    } catch (const StoreError& error) {
      if (error.kind != StoreError::Kind::refused) throw;
      get(key);  // The user may be allowed to write only a part of the prefix.
    }
  }

  // A majority has every write on its disks before anyone can read it.
  std::vector<Risk> find_risks() override { return {}; }

  core::Added add_many(const std::vector<core::Add>& adds) override {
    core::Added added(adds.size(), core::Locked{});
    std::map<std::string, Counter> counters;
    for (std::size_t i = 0; i < adds.size(); ++i) {
      try {
        const std::string key = counter_key(adds[i].key);
        counters.try_emplace(key, Counter{key}).first->second.adds.emplace_back(&adds[i], &added[i]);
      } catch (const StoreError& refusal) {
        added[i] = refusal;
      }
    }
    std::vector<Counter*> group;
    for (auto& [key, counter] : counters) {
      group.push_back(&counter);
      if (group.size() == most_per_transaction) add_to(std::exchange(group, {}));
    }
    add_to(group);
    return added;
  }

  // Each counter's write is a transaction of its own inside the shared one, so it wins or loses by itself.
  void add_to(const std::vector<Counter*>& group) {
    std::vector<Operation> reads;
    reads.reserve(group.size());
    for (Counter* counter : group) reads.push_back({counter, reading(counter->key)});
    std::vector<Counter*> open;
    transact(reads, [&](Counter& counter, const Json& response) {
      counter.held = entry_in(response);
      open.push_back(&counter);
    });

    for (int tries = 0; tries < tries_of_an_add && !open.empty(); ++tries) {
      std::vector<Operation> writes;
      for (Counter* counter : std::exchange(open, {})) {
        if (const auto value = counter->plan()) {
          writes.push_back(
              {counter,
               {{"request_txn", putting_if_unchanged(counter->key, std::to_string(*value), counter->held)}}});
        }
      }
      transact(writes, [&](Counter& counter, const Json& response) {
        if (was_put(response.at("response_txn"), counter.held)) return;
        counter.set_results(core::Locked{});
        open.push_back(&counter);
      });
    }
  }

  struct Operation {
    Counter* counter;
    Json request;
  };

  // A transaction that is refused, for one of its keys or for its size, is halved until the cause is found.
  void transact(std::span<const Operation> operations,
                const std::function<void(Counter&, const Json&)>& read) {
    if (operations.empty()) return;
    Json requests = Json::array();
    Json checks = Json::array();
    for (const Operation& operation : operations) {
      requests.push_back(operation.request);
      if (operation.request.contains("request_txn")) checks.push_back(touching(operation.counter->key));
    }
    Json reply;
    try {
      reply = connection_.call("kv/txn", {{"success", std::move(requests)}, {"failure", std::move(checks)}});
    } catch (const StoreError& error) {
      if (error.kind != StoreError::Kind::refused) throw;
      if (operations.size() == 1) return operations[0].counter->set_results(error);
      transact(operations.first(operations.size() / 2), read);
      transact(operations.subspan(operations.size() / 2), read);
      return;
    }
    for (std::size_t i = 0; i < operations.size(); ++i)
      read(*operations[i].counter, reply.at("responses").at(i));
  }

  std::optional<core::Segment> raise_counter(const core::RaiseCounter& job) override {
    const std::string key = counter_key(job.key);
    std::optional<Entry> held = get(key);
    for (int tries = 0; tries < tries_of_a_raise; ++tries) {
      if (!held && !job.create) return std::nullopt;
      const std::uint64_t before = held ? counter_value(held->value) : 0;
      const std::uint64_t after = std::max(before, job.above);
      if (put_if_unchanged(key, std::to_string(after), held))
        return core::Segment{held ? before + 1 : 0, after + 1};
    }
    throw StoreError::no_answer("other hosts kept changing the counter first");
  }

  core::Nodes list_nodes() override {
    std::string end = nodes_prefix();
    ++end.back();
    core::Nodes nodes;
    const Json range =
        connection_.call("kv/range", {{"key", to_base64(nodes_prefix())}, {"range_end", to_base64(end)}});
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
    const bool as_expected = held ? job.applies_to(node_record(*held)) : !job.expected;
    if (as_expected && put_if_unchanged(key, value.dump(), held)) return {record};
    if (!held) return {};
    // libcurl sends a request again if its connection dies, and the second copy then reads what the first
    // put.
    core::NodeRecord stored = node_record(*held);
    if (stored.token == record.token) throw StoreError::no_answer("the reply to a claim was lost");
    return {std::move(stored)};
  }

  [[nodiscard]] std::string nodes_prefix() const { return server_.prefix + "nodes/"; }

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

  [[nodiscard]] std::string counter_key(const std::string& name) const {
    std::string key = server_.prefix + name;
    if (key.starts_with(nodes_prefix()))
      throw StoreError::refused(
          "that store key is among those of node numbers; start key_format with counters/");
    return key;
  }

  std::optional<Entry> get(const std::string& key) {
    return entry_in(
        connection_.call("kv/txn", {{"success", Json::array({reading(key)})}}).at("responses").at(0));
  }

  bool put_if_unchanged(const std::string& key, const std::string& value, std::optional<Entry>& held) {
    return was_put(connection_.call("kv/txn", putting_if_unchanged(key, value, held)), held);
  }

  config::Etcd server_;
  EtcdConnection connection_{*this, server_};
};

}  // namespace

std::unique_ptr<Store> make_of_type(const config::Store& config, const config::Etcd& server) {
  if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) throw BadInput("libcurl cannot start");
  const bool wants_tls =
      std::ranges::any_of(server.endpoints, [](const std::string& url) { return url.starts_with("https"); });
  if (wants_tls && (curl_version_info(CURLVERSION_NOW)->features & CURL_VERSION_SSL) == 0)
    throw BadInput("this libcurl has no TLS; install one that has");
  return std::make_unique<Etcd>(config, server);
}

}  // namespace idmint::stores
