#include <algorithm>
#include <functional>
#include <map>
#include <span>
#include <utility>

#include "daemon/stores/etcd_connection.hpp"
#include "daemon/stores/etcd_counter.hpp"

namespace idmint::stores::etcd {
namespace {

// By default etcd allows 128 operations in a transaction. Those of its longest nested one count too, and ours
// have up to two.
constexpr std::size_t most_per_transaction = 126;

constexpr std::size_t records_per_page = 10'000;

// How often a write is tried when other hosts keep changing the key first. An add that gives up is asked for
// again, and holds up the rest of its job until it does.
constexpr int tries_of_an_add = 4;

using Group = std::vector<Counter*>;

std::vector<Group> groups_of(std::map<std::string, Counter>& counters, std::size_t most) {
  std::vector<Group> groups;
  for (auto& [key, counter] : counters) {
    if (groups.empty() || groups.back().size() == most) groups.emplace_back();
    groups.back().push_back(&counter);
  }
  return groups;
}

// Requests that must share a transaction.
struct Operation {
  Parts requests;
  std::vector<std::string> written_keys;
  std::function<void(std::span<const Json>)> read;  // is given the responses
  Counter* counter = nullptr;                       // takes a refusal, which is otherwise thrown
};

// What idmint keeps under the store's prefix:
//
//   KEY             a counter, in decimal; the default key_format starts with "counters/"
//   nodes/N         a node's record: JSON with "until" (Unix milliseconds), "owner", "layouts" and "token"
//   fleet/NAME      one of the fleet's records, in the form that packed() gives
//   fleet/mark/KEY  a counter's mark, in decimal: the first value not given out
//
// The server's identity is its cluster_id, and a revision or Raft index that has fallen shows a restore.
//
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
    // The user may be allowed to write only a part of the prefix, so after a refusal a read must do.
    if (!call_unless_refused("kv/txn", transaction({}, {}, {touching(key)}))) get(key);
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
        if (adds[i].has_mark) counter.mark_key = mark_key(adds[i].key);
      } catch (const StoreError& refusal) {
        added[i] = refusal;
      }
    }
    if (std::cmp_greater_equal(std::ranges::count_if(adds, only_raises), least_bulk_raise) &&
        read_ranges(counters)) {
      for (const Group& group : groups_of(counters, most_per_transaction / 2))
        if (!write_together(group)) write_each(group);
    } else {
      for (const Group& group : groups_of(counters, most_per_transaction)) write_each(read_each(group));
    }
    return added;
  }

  // Reads all the counters and their marks at once, unless too many other keys lie between them.
  bool read_ranges(std::map<std::string, Counter>& counters) {
    if (counters.empty()) return false;
    const std::string& first = counters.begin()->first;
    const std::string end = counters.rbegin()->first + '\0';
    const auto mark_of = [this](const std::string& key) {
      return mark_key(key.substr(server_.prefix.size()));
    };
    const std::size_t limit = counters.size() * 2;
    const auto reply =
        call_unless_refused("kv/txn", transaction({}, {reading(Range{first, end, limit}),
                                                       reading(Range{mark_of(first), mark_of(end), limit})}));
    if (!reply) return false;
    std::map<std::string, Entry> found;
    for (std::size_t index = 0; index < 2; ++index) {
      const Json& range = reply->at("responses").at(index).at("response_range");
      if (range.value("more", false)) return false;
      for (const Entry& entry : entries_of(range)) found.emplace(entry.key, entry);
    }
    for (auto& [key, counter] : counters) {
      if (found.contains(key)) counter.held = found.at(key);
      if (found.contains(counter.mark_key)) counter.held_mark = found.at(counter.mark_key);
    }
    return true;
  }

  // This costs etcd half as much as write_each(), but one key that has changed or is refused fails them all.
  bool write_together(const Group& group) {
    Write all;
    for (const Counter* counter : group) {
      Write write = counter->plan().value_or(Write{});
      std::ranges::move(write.comparisons, std::back_inserter(all.comparisons));
      std::ranges::move(write.puts, std::back_inserter(all.puts));
    }
    if (all.puts.empty()) return true;
    const auto reply = call_unless_refused("kv/txn", transaction(all.comparisons, all.puts));
    return reply && reply->value("succeeded", false);
  }

  // Gives those that were not refused.
  Group read_each(const Group& group) {
    Group open;
    std::vector<Operation> reads;
    for (Counter* counter : group) {
      const auto read = [counter, &open](std::span<const Json> responses) {
        counter->take_reads(responses);
        open.push_back(counter);
      };
      reads.push_back({counter->reads(), {}, read, counter});
    }
    transact(reads);
    return open;
  }

  // Each counter's write is a transaction of its own inside the shared one, so it wins or loses by itself.
  // One that loses reads again.
  void write_each(Group open) {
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
        if (const auto write = counter->plan()) {
          const std::string own = transaction(write->comparisons, write->puts, counter->reads());
          writes.push_back({{nested(own)}, counter->keys(), read, counter});
        }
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
    Parts requests;
    Parts checks;
    for (const Operation& operation : operations) {
      requests.insert(requests.end(), operation.requests.begin(), operation.requests.end());
      for (const std::string& key : operation.written_keys) checks.push_back(touching(key));
    }
    Json reply;
    const std::string request = transaction({}, requests, checks);
    if (const auto refusal = refusal_from([&] { reply = connection_.call("kv/txn", request); })) {
      if (operations.size() == 1 && operations[0].counter == nullptr) throw StoreError{*refusal};
      if (operations.size() == 1) return operations[0].counter->set_results(*refusal);
      transact_or_halve(operations.first(operations.size() / 2));
      transact_or_halve(operations.subspan(operations.size() / 2));
      return;
    }
    std::span<const Json> responses = responses_in(reply);
    if (responses.size() != requests.size()) throw StoreError::no_answer("etcd did not answer each request");
    cluster_id_ = reply.at("header").value("cluster_id", "");
    revision_ = revision_in(reply);
    for (const Operation& operation : operations) {
      if (operation.read) operation.read(responses.first(operation.requests.size()));
      responses = responses.subspan(operation.requests.size());
    }
  }

  void swap_and_read(RecordWork& records) override {
    if (const auto refusal = refusal_from([&] { records.view = view_after_swaps(records); })) {
      throw StoreError::no_answer(
          fmt::format("cannot use the fleet's records under {}: {}", quote(fleet_prefix()), refusal->what()));
    }
  }

  core::View view_after_swaps(RecordWork& records) {
    const core::Exchange& exchange = records.exchange;
    core::View view;
    const auto keep = [&](const Entry& entry) {
      view.records[entry.key.substr(fleet_prefix().size())] = unpacked(entry.value);
    };
    const auto keep_response = [&](std::span<const Json> responses) {
      if (const auto entry = entry_in(responses.front())) keep(*entry);
    };

    std::vector<Operation> operations;
    for (const core::RecordSwap* swap : std::exchange(records.swaps, {}))
      operations.push_back(swapping(*swap));
    for (const std::string& name : exchange.reads)
      operations.push_back({{reading(fleet_prefix() + name)}, {}, keep_response});
    // With nothing to read, a member would answer without asking the leader.
    if (operations.empty()) operations.push_back({{reading(fleet_prefix())}});
    transact(operations);
    if (!exchange.list_prefix.empty())
      std::ranges::for_each(list(fleet_prefix() + exchange.list_prefix), keep);

    view.server.identity = cluster_id_;
    view.revision = revision_;
    if (!exchange.list_prefix.empty() || position_connection_ != connection_.connections_made()) {
      view.server.position = position();
      position_connection_ = connection_.connections_made();
    }
    return view;
  }

  [[nodiscard]] Operation swapping(const core::RecordSwap& swap) const {
    const std::string key = fleet_prefix() + swap.name;
    const std::string write = swap.record ? putting(key, packed(*swap.record)) : deleting(key);
    return {{nested(transaction(has_token(key, swap.expected_token), {write}))}, {key}};
  }

  // All pages are read at the revision of the first. No UTF-8 text has the byte FF.
  std::vector<Entry> list(const std::string& prefix) {
    std::vector<Entry> entries;
    for (Range range{prefix, prefix + '\xff', records_per_page};;
         range.first = entries.at(entries.size() - 1).key + '\0') {
      const Json page = connection_.call("kv/range", range.text());
      std::ranges::move(entries_of(page), std::back_inserter(entries));
      if (!page.value("more", false)) return entries;
      if (range.revision == 0) range.revision = revision_in(page);
    }
  }

  // The index of the log's last committed entry. It starts again when a snapshot is restored. A member that
  // has just served a linearizable read has all that any other had before. Some versions show it only to
  // root.
  std::optional<std::uint64_t> position() {
    const auto reply = call_unless_refused("maintenance/status", "{}");
    return reply ? to_number(reply->value("raftIndex", "")) : std::nullopt;
  }

  core::Nodes list_nodes(RecordWork& /*records*/) override {
    core::Nodes nodes;
    for (const Entry& entry : list(nodes_prefix())) nodes.push_back(node_record(entry));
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
  [[nodiscard]] std::string mark_key(const std::string& key) const {
    return fleet_prefix() + core::mark_name(key);
  }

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

  std::optional<Json> call_unless_refused(std::string_view method, const std::string& request) {
    std::optional<Json> reply;
    refusal_from([&] { reply = connection_.call(method, request); });
    return reply;
  }

  std::optional<Entry> get(const std::string& key) {
    return entry_in(connection_.call("kv/txn", transaction({}, {reading(key)})).at("responses").at(0));
  }

  // If the key has changed, `held` becomes what it is now.
  bool put_if_unchanged(const std::string& key, const std::string& value, std::optional<Entry>& held) {
    const Json reply = connection_.call(
        "kv/txn", transaction({is_unchanged(key, held)}, {putting(key, value)}, {reading(key)}));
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
}  // namespace idmint::stores::etcd

namespace idmint::stores {

std::unique_ptr<Store> make_of_type(const config::Store& config, const config::Etcd& server) {
  if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) throw BadInput("libcurl cannot start");
  const bool wants_tls =
      std::ranges::any_of(server.endpoints, [](const std::string& url) { return url.starts_with("https"); });
  if (wants_tls && (curl_version_info(CURLVERSION_NOW)->features & CURL_VERSION_SSL) == 0)
    throw BadInput("this libcurl has no TLS; install one that has");
  return std::make_unique<etcd::Etcd>(config, server);
}

}  // namespace idmint::stores
