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

// By default etcd allows 128 operations in a transaction. Those of its longest nested one count too, and ours
// have up to two.
constexpr std::size_t most_per_transaction = 126;

constexpr int records_per_page = 10'000;

// How often a write is tried when other hosts keep changing the key first. An add that gives up is asked for
// again, and holds up the rest of its job until it does.
constexpr int tries_of_an_add = 4;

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

// No UTF-8 text has the byte FF.
Json range_of(const std::string& prefix) {
  return {{"key", to_base64(prefix)}, {"range_end", to_base64(prefix + '\xff')}};
}

// A missing key has revision 0.
Json is_unchanged(const std::string& key, const std::optional<Entry>& held) {
  return {{"key", to_base64(key)},
          {"result", "EQUAL"},
          {"target", "MOD"},
          {"mod_revision", held ? held->revision : "0"}};
}

// A packed record starts with its token and a line break. So two comparisons of the whole value check the
// token, and no read has to come first.
Json has_token(const std::string& key, const std::string& token) {
  if (token.empty()) return Json::array({is_unchanged(key, std::nullopt)});
  const auto value_is = [&](std::string_view order, const std::string& bound) {
    return Json{{"key", to_base64(key)}, {"result", order}, {"target", "VALUE"}, {"value", to_base64(bound)}};
  };
  return Json::array({value_is("GREATER", token), value_is("LESS", token + static_cast<char>('\n' + 1))});
}

// The adds of one key, since a transaction may put a key only once.
struct Counter {
  std::string key;
  std::string mark_key;  // empty unless an add has a mark
  std::vector<std::pair<const core::Add*, core::AddResult*>> adds;
  std::optional<Entry> held;
  std::optional<Entry> held_mark;

  void set_results(const core::AddResult& result) const {
    for (const auto& [add, own] : adds) *own = result;
  }

  [[nodiscard]] std::vector<std::string> keys() const {
    return mark_key.empty() ? std::vector{key} : std::vector{key, mark_key};
  }

  [[nodiscard]] std::vector<Json> reads() const {
    std::vector<Json> requests;
    for (const std::string& one : keys()) requests.push_back(reading(one));
    return requests;
  }

  void take_reads(std::span<const Json> responses) {
    if (responses.size() != keys().size()) throw StoreError::no_answer("etcd's reply lacks a read");
    held = entry_in(responses.front());
    if (!mark_key.empty()) held_mark = entry_in(responses.back());
  }

  // Sets the results as they will be once the transaction that it gives has succeeded. If that fails, it
  // reads again. Gives nothing if the adds need no write.
  [[nodiscard]] std::optional<Json> plan() const try {
    const std::uint64_t before = held ? counter_value(held->value) + 1 : 0;
    const std::uint64_t mark = held_mark ? mark_value(held_mark->value) : 0;
    std::uint64_t next = before;
    for (const auto& [add, result] : adds) {
      const std::uint64_t own_mark = add->has_mark ? mark : 0;
      const std::uint64_t first = std::max({next, own_mark, add->above + 1});
      if (next == 0 && own_mark == 0 && !add->create) {
        *result = core::Missing{};
      } else if (add->amount > max_id || first - 1 > max_id - add->amount) {
        *result = StoreError::refused("its counter would pass 2^63 - 1; move to a new one");
      } else {
        next = first + add->amount;
        *result = core::Counted{{first, next}, before, own_mark};
      }
    }

    Json puts = Json::array();
    if (next != before) puts.push_back(putting(key, std::to_string(next - 1)));
    if (!mark_key.empty() && next > mark) puts.push_back(putting(mark_key, std::to_string(next)));
    if (puts.empty()) return std::nullopt;
    Json compares = Json::array({is_unchanged(key, held)});
    if (!mark_key.empty()) compares.push_back(is_unchanged(mark_key, held_mark));
    return Json{{"compare", std::move(compares)}, {"success", std::move(puts)}, {"failure", reads()}};
  } catch (const StoreError& refusal) {
    set_results(refusal);
    return std::nullopt;
  }
};

// Requests that must share a transaction.
struct Operation {
  std::vector<Json> requests;
  std::vector<std::string> written_keys;
  std::function<void(std::span<const Json>)> read;  // is given the responses
  Counter* counter = nullptr;                       // takes a refusal, which is otherwise thrown
};

std::span<const Json> responses_in(const Json& transaction) {
  return transaction.at("responses").get_ref<const Json::array_t&>();
}

Json nested(Json transaction) { return {{"request_txn", std::move(transaction)}}; }

// Every write is conditional on the revision that was read, so none can be applied twice. A counter's value
// is the highest one given out: an add gives (old, new].
//
// Only the reply to a write shows whether it was the job's last. So the records follow in a request of their
// own.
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

  void begin(const core::Exchange& /*exchange*/) override { connection_.start_exchange(); }

  core::Added add_many(const std::vector<core::Add>& adds, RecordWork& /*records*/) override {
    core::Added added(adds.size(), core::Locked{});
    std::map<std::string, Counter> counters;
    for (std::size_t i = 0; i < adds.size(); ++i) {
      try {
        const std::string key = counter_key(adds[i].key);
        Counter& counter = counters.try_emplace(key, Counter{key}).first->second;
        counter.adds.emplace_back(&adds[i], &added[i]);
        if (adds[i].has_mark) counter.mark_key = fleet_prefix() + mark_name(adds[i].key);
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
    std::vector<Counter*> open;
    std::vector<Operation> reads;
    for (Counter* counter : group) {
      const auto read = [counter, &open](std::span<const Json> responses) {
        counter->take_reads(responses);
        open.push_back(counter);
      };
      reads.push_back({counter->reads(), {}, read, counter});
    }
    transact(reads);

    for (int tries = 0; tries < tries_of_an_add && !open.empty(); ++tries) {
      std::vector<Operation> writes;
      for (Counter* counter : std::exchange(open, {})) {
        const auto read = [counter, &open](std::span<const Json> responses) {
          const Json& outcome = responses.front().at("response_txn");
          if (outcome.value("succeeded", false)) return;
          counter->take_reads(responses_in(outcome));
          counter->set_results(core::Locked{});
          open.push_back(counter);
        };
        if (auto write = counter->plan())
          writes.push_back({std::vector<Json>(1, nested(std::move(*write))), counter->keys(), read, counter});
      }
      transact(writes);
    }
  }

  // Uses as few transactions as etcd's usual limit allows, in the operations' order.
  void transact(std::span<const Operation> operations) {
    while (!operations.empty()) {
      std::size_t count = 0;
      for (std::size_t requests = 0, keys = 0; count < operations.size(); ++count) {
        requests += operations[count].requests.size();
        keys += operations[count].written_keys.size();
        if (std::max(requests, keys) > most_per_transaction) break;
      }
      transact_or_halve(operations.first(count));
      operations = operations.subspan(count);
    }
  }

  // A transaction that is refused, for one of its keys or for its size, is halved until the cause is found.
  void transact_or_halve(std::span<const Operation> operations) {
    Json requests = Json::array();
    Json checks = Json::array();
    for (const Operation& operation : operations) {
      for (const Json& request : operation.requests) requests.push_back(request);
      for (const std::string& key : operation.written_keys) checks.push_back(touching(key));
    }
    Json reply;
    try {
      reply = connection_.call("kv/txn", {{"success", requests}, {"failure", std::move(checks)}});
    } catch (const StoreError& error) {
      if (error.kind != StoreError::Kind::refused) throw;
      if (operations.size() == 1 && operations[0].counter == nullptr) throw;
      if (operations.size() == 1) return operations[0].counter->set_results(error);
      transact_or_halve(operations.first(operations.size() / 2));
      transact_or_halve(operations.subspan(operations.size() / 2));
      return;
    }
    std::span<const Json> responses = responses_in(reply);
    if (responses.size() != requests.size()) throw StoreError::no_answer("etcd did not answer each request");
    cluster_id_ = reply.at("header").value("cluster_id", "");
    revision_ = to_number(reply.at("header").value("revision", "")).value_or(0);
    for (const Operation& operation : operations) {
      if (operation.read) operation.read(responses.first(operation.requests.size()));
      responses = responses.subspan(operation.requests.size());
    }
  }

  void swap_and_read(RecordWork& records) override try {
    const core::Exchange& exchange = records.exchange;
    core::View view;
    const auto keep = [&](const Json& range) {
      for (const Entry& entry : entries_of(range))
        view.records[entry.key.substr(fleet_prefix().size())] = unpacked(entry.value);
    };
    const auto keep_response = [&](std::span<const Json> responses) {
      keep(responses.front().at("response_range"));
    };

    std::vector<Operation> operations;
    for (const core::RecordSwap* swap : std::exchange(records.swaps, {}))
      operations.push_back(swapping(*swap));
    for (const std::string& name : exchange.reads)
      operations.push_back({std::vector<Json>(1, reading(fleet_prefix() + name)), {}, keep_response});
    // With nothing to read, a member would answer without asking the leader.
    if (operations.empty()) operations.push_back({std::vector<Json>(1, reading(fleet_prefix()))});
    transact(operations);
    if (!exchange.list_prefix.empty()) list(fleet_prefix() + exchange.list_prefix, keep);

    view.server.identity = cluster_id_;
    view.revision = revision_;
    if (!exchange.list_prefix.empty() || position_connection_ != connection_.connections_made()) {
      view.server.position = position();
      position_connection_ = connection_.connections_made();
    }
    records.view = std::move(view);
  } catch (const StoreError& error) {
    if (error.kind != StoreError::Kind::refused) throw;
    throw StoreError::no_answer(
        fmt::format("cannot use the fleet's records under {}: {}", quote(fleet_prefix()), error.what()));
  }

  [[nodiscard]] Operation swapping(const core::RecordSwap& swap) const {
    const std::string key = fleet_prefix() + swap.name;
    const Json write = swap.record ? putting(key, packed(*swap.record))
                                   : Json{{"request_delete_range", {{"key", to_base64(key)}}}};
    return {std::vector<Json>(1, nested({{"compare", has_token(key, swap.expected_token)},
                                         {"success", Json::array({write})}})),
            {key}};
  }

  // All pages are read at the revision of the first.
  void list(const std::string& prefix, const std::function<void(const Json&)>& take_page) {
    Json request = range_of(prefix);
    request["limit"] = records_per_page;
    while (true) {
      const Json page = connection_.call("kv/range", request);
      take_page(page);
      if (!page.value("more", false)) return;
      request["key"] = to_base64(from_base64(page.at("kvs").back().value("key", "")) + '\0');
      request.emplace("revision", page.at("header").at("revision"));
    }
  }

  // The index of the log's last committed entry. It starts again when a snapshot is restored. A member that
  // has just served a linearizable read has all that any other had before. Some versions show it only to
  // root.
  std::optional<std::uint64_t> position() try {
    return to_number(connection_.call("maintenance/status", Json::object()).value("raftIndex", ""));
  } catch (const StoreError& error) {
    if (error.kind != StoreError::Kind::refused) throw;
    return std::nullopt;
  }

  core::Nodes list_nodes(RecordWork& /*records*/) override {
    core::Nodes nodes;
    list(nodes_prefix(), [&](const Json& page) {
      for (const Entry& entry : entries_of(page)) nodes.push_back(node_record(entry));
    });
    return nodes;
  }

  core::Nodes swap_node(const core::Swap& job, RecordWork& /*records*/) override {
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
  [[nodiscard]] std::string fleet_prefix() const { return server_.prefix + "fleet/"; }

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
    if (key.starts_with(fleet_prefix()))
      throw StoreError::refused(
          "that store key is among the fleet's records; start key_format with counters/");
    return key;
  }

  std::optional<Entry> get(const std::string& key) {
    return entry_in(
        connection_.call("kv/txn", {{"success", Json::array({reading(key)})}}).at("responses").at(0));
  }

  // If the key has changed, `held` becomes what it is now.
  bool put_if_unchanged(const std::string& key, const std::string& value, std::optional<Entry>& held) {
    const Json reply = connection_.call("kv/txn", {{"compare", Json::array({is_unchanged(key, held)})},
                                                   {"success", Json::array({putting(key, value)})},
                                                   {"failure", Json::array({reading(key)})}});
    if (reply.value("succeeded", false)) return true;
    held = entry_in(reply.at("responses").at(0));
    return false;
  }

  config::Etcd server_;
  EtcdConnection connection_{*this, server_};
  std::string cluster_id_;  // These two are of the last transaction.
  std::uint64_t revision_ = 0;
  std::uint64_t position_connection_ = 0;  // the last one on which a position was given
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
