#include <algorithm>
#include <deque>
#include <map>
#include <span>
#include <tuple>

#include <boost/algorithm/string/replace.hpp>
#include <shipped_sql.hpp>

#include "daemon/stores/mysql_bulk_raise.hpp"
#include "daemon/stores/mysql_connection.hpp"
#include "daemon/stores/mysql_statements.hpp"
#include "daemon/stores/sql_store.hpp"

namespace idmint::stores {
namespace {

using Clock = std::chrono::steady_clock;
using Reply = MysqlConnection::Reply;
using Result = MysqlConnection::Result;
using Results = std::span<const Result>;
using Statements = std::vector<std::string>;

// How long one exchange may spend on transactions that the server turns down.
constexpr Millis most_time_wasted = 200ms;

// Whether a job's own statements may change anything.
enum class Access : std::uint8_t { reads, writes };

// An add on its way. It stays Locked unless the server shows otherwise, so that it is asked for again.
struct Pending {
  const core::Add* add = nullptr;
  core::AddResult result = core::Locked{};
  bool is_settled = false;

  void settle(core::AddResult outcome) {
    result = std::move(outcome);
    is_settled = true;
  }
};
using Group = std::vector<Pending*>;

// MySQL has no UPDATE ... RETURNING, so each add has statements of its own, and many adds share a
// transaction. The first statement that fails ends it. That add then has its result, and the others are sent
// again without it. To keep this rare, a key that has failed is left out for a while, and is then sent
// separately.
class Mysql final : public SqlStore {
 public:
  Mysql(const config::Store& config, config::Mysql server)
      : SqlStore(config, server, shipped_mysql_sql, '`'), server_(std::move(server)) {}

 private:
  struct Failure {
    core::AddResult result;
    Clock::time_point retry_at;
  };

  // A read-only server turns these down, which is thrown. A mere refusal is no fault of the store, which
  // needs only one of its tables.
  void probe() override {
    if (connection_.settings().has_fallen_back() && !config().accept_data_loss) wake_semi_sync();
    if (connection_.write({writing_nothing(server_.table, "step")}).refusal)
      connection_.write({writing_nothing(server_.nodes_table, "until_ms")});
  }

  // Once semi-sync has fallen back, only the acknowledgement of a write brings it on again, and the server
  // may have no other writer.
  void wake_semi_sync() {
    const std::string name = "CONCAT('probe/', CONNECTION_ID())";
    connection_.write(
        {fmt::format("INSERT INTO `{}` SET fleet = '{}', name = {}, token = '', value = ''",
                     server_.fleet_table, server_.table, name),
         fmt::format("DELETE FROM `{}` WHERE {}", server_.fleet_table, record_named(server_, name))});
  }

  std::vector<Risk> find_risks() override {
    std::vector<Risk> risks = connection_.check_server().risks();
    const MysqlConnection::Reply tables = connection_.read({fmt::format(
        "SELECT table_name FROM information_schema.tables "
        "WHERE table_schema = DATABASE() AND table_name IN ('{}', '{}', '{}') AND engine <> 'InnoDB'",
        server_.table, server_.nodes_table, server_.fleet_table)});
    for (const Row& row : tables.value().at(0).rows)
      risks.push_back({row.at(0) + " is not an InnoDB table", use_of(row.at(0))});
    return risks;
  }

  void define(const std::string& statement) override {
    static_cast<void>(connection_.define(statement).value());
  }

  // A table on which the user has no right at all is not shown.
  bool has_table(const std::string& name) override {
    return !query("SELECT 1 " + from_catalog(name)).empty();
  }

  std::string grantee() override {
    const std::string account = query("SELECT CURRENT_USER()").at(0).at(0);
    const auto quoted = [](const std::string& name) {
      return fmt::format("`{}`", boost::replace_all_copy(name, "`", "``"));
    };
    const std::size_t at = account.rfind('@');
    return fmt::format("{}@{}", quoted(account.substr(0, at)), quoted(account.substr(at + 1)));
  }

  static std::string from_catalog(const std::string& table) {
    return fmt::format("FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = '{}'",
                       table);
  }

  void swap_and_read(RecordWork& records) override { transact({}, Access::reads, records); }

  // Runs the statements, and then the work on the records, as one transaction. A refusal is about one of the
  // statements, and leaves that work undone.
  //
  // A lost race for a record undoes the whole transaction, and a cluster may report it at any later point.
  // The record has a new token by then, so a second try is likely to pass. After that a locked swap is given
  // up.
  Reply transact(const Statements& own, Access access, RecordWork& records) {
    for (bool is_first_try = true;; is_first_try = false) {
      Statements all = own;
      for (const core::RecordSwap* swap : records.swaps) all.push_back(swapping(*swap));
      std::ranges::move(viewing(records.exchange), std::back_inserter(all));
      Reply reply =
          access == Access::reads && records.swaps.empty() ? connection_.read(all) : connection_.write(all);
      if (!reply.refusal) {
        records.swaps.clear();
        records.view = view_in(Results{reply.results}.last(2));
        return reply;
      }

      MysqlConnection::Refusal& refusal = *reply.refusal;
      if (refusal.statement < own.size()) return reply;
      if (!refusal.is_locked) throw fleet_table_fault(refusal.error, false);
      if (is_first_try) continue;
      const std::size_t place = refusal.statement - own.size();
      const bool is_at_a_swap = place < records.swaps.size();
      if (!is_at_a_swap && !own.empty()) {
        refusal.statement = own.size() - 1;
        return reply;
      }
      if (records.swaps.empty()) throw fleet_table_fault(refusal.error, true);
      records.swaps.erase(records.swaps.begin() + static_cast<std::ptrdiff_t>(is_at_a_swap ? place : 0));
    }
  }

  std::string swapping(const core::RecordSwap& swap) {
    const std::string& table = server_.fleet_table;
    const std::string name = bytes_literal(swap.name);
    const std::string row =
        fmt::format("{} AND token = {}", record_named(server_, name), text_literal(swap.expected_token));
    std::string statement = fmt::format("DELETE FROM `{}` WHERE {}", table, row);
    if (swap.record) {
      const std::string columns = fmt::format("token = {}, value = {}", text_literal(swap.record->token),
                                              text_literal(swap.record->value));
      statement =
          swap.expected_token.empty()
              ? fmt::format(
                    "INSERT INTO `{}` SET fleet = '{}', name = {}, {} ON DUPLICATE KEY UPDATE token = token",
                    table, server_.table, name, columns)
              : fmt::format("UPDATE `{}` SET {} WHERE {}", table, columns, row);
    }
    return connection_.dialect().is_mariadb ? MysqlStatements::briefly(statement) : statement;
  }

  // The DELETE fails on a read-only replica, whose old records would look like a loss. It also shows at once
  // if the user lacks that right, which is seldom used.
  Statements viewing(const core::Exchange& exchange) {
    std::string wanted =
        exchange.reads.empty()
            ? "0"
            : fmt::format("name IN ({})", join(texts_of(exchange.reads, bytes_literal), ", "));
    if (const std::string& prefix = exchange.list_prefix; !prefix.empty())
      wanted +=
          fmt::format(" OR name BETWEEN {} AND {}", bytes_literal(prefix), bytes_literal(prefix + '\xff'));

    // The server's identity is its own ID, or its cluster's. A restored dump changes a table's create_time,
    // which differs between a cluster's members. Uptime is counted up to the statement's own timestamp, so
    // the start comes out the same each time.
    const MysqlConnection::Dialect& dialect = connection_.dialect();
    const auto made_at = [](const std::string& table) {
      return fmt::format("(SELECT UNIX_TIMESTAMP(create_time) {})", from_catalog(table));
    };
    const std::string server =
        dialect.cluster_id.empty()
            ? fmt::format("{}, UNIX_TIMESTAMP() - CAST({} AS SIGNED), CONCAT_WS('/', {}, {})",
                          dialect.server_id, dialect.status("Uptime"), made_at(server_.fleet_table),
                          made_at(server_.nodes_table))
            : dialect.cluster_id + ", '', ''";
    return {fmt::format("DELETE FROM `{}` WHERE 0", server_.fleet_table),
            fmt::format("SELECT name, token, value FROM `{}` WHERE fleet = '{}' AND ({})",
                        server_.fleet_table, server_.table, wanted),
            fmt::format("SELECT {}, @@read_only", server)};
  }

  core::View view_in(Results results) {
    const Row& server = results[1].rows.at(0);
    // read_only doesn't apply to a user with enough rights.
    if (server.at(3) != "0" && server.at(3) != "OFF") connection_.fail_as_read_only();
    return {{server.at(0), server.at(1), {}, server.at(2)}, records_in(results[0].rows)};
  }

  core::Added add_unless_locked(const std::vector<core::Add>& adds, RecordWork& records) override {
    const Clock::time_point now = Clock::now();
    std::erase_if(failures_, [&](const auto& entry) { return entry.second.retry_at + 1min < now; });
    time_wasted_ = {};

    std::vector<Pending> all(adds.size());
    Group trusted;
    Group suspects;
    for (std::size_t i = 0; i < adds.size(); ++i) {
      const auto failure = failures_.find(adds[i].key);
      all[i].add = &adds[i];
      if (failure == failures_.end()) {
        trusted.push_back(&all[i]);
        continue;
      }
      all[i].result = failure->second.result;
      if (failure->second.retry_at <= now) suspects.push_back(&all[i]);
    }
    // The keys that a table is most likely to refuse come last, so that the others don't wait while they are
    // found out. All hosts lock rows in the same order.
    std::ranges::sort(trusted, {}, [](const Pending* pending) {
      const std::string& key = pending->add->key;
      const bool is_ascii = std::ranges::all_of(key, [](unsigned char c) { return c < 0x80; });
      return std::tuple{!is_ascii, key.size(), std::string_view{key}};
    });
    std::ranges::sort(suspects, {},
                      [this](const Pending* pending) { return failures_.at(pending->add->key).retry_at; });
    raise_in_bulk(trusted, records);
    add_group(trusted, false, records);
    add_group(suspects, false, records);

    core::Added added;
    for (Pending& pending : all) added.push_back(std::move(pending.result));
    return added;
  }

  // Does a large group of raises in bulk, and removes those that succeed from the group.
  void raise_in_bulk(Group& group, RecordWork& records) {
    std::vector<const core::Add*> adds;
    for (const Pending* pending : group)
      if (only_raises(*pending->add)) adds.push_back(pending->add);
    if (adds.size() < least_bulk_raise || !connection_.dialect().can_skip_locked) return;

    MysqlBulkRaise bulk{server_, connection_.dialect().is_mariadb, adds};
    const Reply read = connection_.read(bulk.reading());
    Statements statements = read.refusal ? Statements{} : bulk.writing(read.results);
    if (statements.empty()) return;
    std::ranges::move(sql().touching("WHERE biz_tag = " + text_literal(bulk.first_key())),
                      std::back_inserter(statements));
    const Reply written = transact(statements, Access::writes, records);
    if (written.refusal || written.results.at(statements.size() - 1).matched == 0) return;

    const MysqlBulkRaise::Done done = bulk.done(written.results);
    std::erase_if(group, [&done](Pending* pending) {
      if (done.contains(pending->add)) pending->settle(done.at(pending->add));
      return pending->is_settled;
    });
  }

  core::AddResult add_after_short_wait(const core::Add& add, RecordWork& records) override {
    if (failures_.contains(add.key) && Clock::now() < failures_.at(add.key).retry_at) return core::Locked{};
    time_wasted_ = {};
    Pending pending{&add};
    add_group({&pending}, true, records);
    return pending.result;
  }

  // A row that could not be had is looked for, since it may be locked or missing.
  void add_group(const Group& group, bool wait, RecordWork& records) {
    const auto write = [&](const Statements& statements) {
      return transact(statements, Access::writes, records);
    };
    const auto look_for = [&](const Group& some, std::string_view isolation) {
      return transact_each(
          some, [&](const core::Add& add) { return Statements{sql().reading(add)}; },
          [&](const Statements& statements) { return connection_.read(statements, isolation); },
          settle_unless_to_create);
    };
    const Group passed_over = transact_each(
        group, [&](const core::Add& add) { return sql().adding(add, wait); }, write, settle_if_added);
    Group to_create = look_for(passed_over, {});
    // An INSERT would wait for another's of the same key, and only a dirty read shows that one.
    if (!connection_.dialect().is_mariadb) to_create = look_for(to_create, "READ UNCOMMITTED");
    for (Pending* pending : transact_each(
             to_create, [&](const core::Add& add) { return sql().creating(add, wait); }, write,
             settle_if_added))
      pending->settle(row_not_kept(server_.table));

    for (const Pending* pending : group) {
      if (std::holds_alternative<core::Counted>(pending->result) ||
          std::holds_alternative<core::Missing>(pending->result))
        failures_.erase(pending->add->key);
    }
  }

  // Sends some statements for each add, and hands `read` their results. Gives the adds whose statements ran,
  // and left them unsettled.
  template <typename Write, typename Send>
  Group transact_each(const Group& whole, Write statements_of, Send send, void (*read)(Pending&, Results)) {
    Group unsettled;
    std::deque<Group> groups{whole};
    for (; !groups.empty(); groups.pop_front()) {
      const Group& group = groups.front();
      if (group.empty()) continue;
      Statements statements;
      std::vector<std::size_t> ends;  // of each add's statements
      for (const Pending* pending : group) {
        std::ranges::move(statements_of(*pending->add), std::back_inserter(statements));
        ends.push_back(statements.size());
      }

      const Clock::time_point started = Clock::now();
      const Reply reply = send(statements);
      if (!reply.refusal) {
        for (std::size_t i = 0; i < group.size(); ++i) {
          try {
            read(*group[i], Results{reply.results}.first(ends[i]).subspan(i == 0 ? 0 : ends[i - 1]));
          } catch (const StoreError& refusal) {
            group[i]->settle(refusal);
          }
          if (!group[i]->is_settled) unsettled.push_back(group[i]);
        }
        continue;
      }
      if (reply.refusal->is_about_table) throw StoreError{reply.refusal->error};
      const auto culprit =
          group.begin() + (std::ranges::upper_bound(ends, reply.refusal->statement) - ends.begin());
      note_failure(**culprit, *reply.refusal, Clock::now() - started);
      groups.emplace_back(group.begin(), culprit);
      if (time_wasted_ < most_time_wasted) groups.emplace_back(culprit + 1, group.end());
    }
    return unsettled;
  }

  // Back off for five times as long as the failure took, so that no key can take much of the store's time.
  void note_failure(Pending& pending, const MysqlConnection::Refusal& refusal, Clock::duration cost) {
    pending.settle(refusal.is_locked ? core::AddResult{core::Locked{}} : refusal.error);
    failures_.insert_or_assign(pending.add->key, Failure{pending.result, Clock::now() + cost * 5});
    time_wasted_ += cost;
  }

  // Of the statements that adding() and creating() give.
  static void settle_if_added(Pending& pending, Results results) {
    const core::Add& add = *pending.add;
    if (add.has_mark) results = results.first(results.size() - 1);
    const Result& update = results.back();
    if (update.matched == 0) return;
    const std::uint64_t end = value_after(update, raise_target(add) + add.amount);
    // In a table with no row locks, another host may have made the row between the two statements.
    const std::vector<Row>& before = results[results.size() - 2].rows;
    pending.settle(before.empty() ? core::AddResult{core::Locked{}}
                                  : counted(add, before[0].at(0), before[0].at(1), end));
  }

  static void settle_unless_to_create(Pending& pending, Results results) {
    const Row& row = results.back().rows.at(0);
    if (const std::string& counter = row.at(0); !counter.empty()) {
      counter_value(counter);
      pending.settle(core::Locked{});
    } else if (!pending.add->create && row.at(1).empty()) {
      pending.settle(core::Missing{});
    }
  }

  static std::uint64_t value_after(const Result& update, std::uint64_t least) {
    if (update.matched > 1)
      throw StoreError::refused("several rows match it; make biz_tag the table's primary key");
    // Once a trigger has run, the server reports 0 in place of what LAST_INSERT_ID was given.
    if (update.insert_id < least)
      throw StoreError::refused("the server hid the counter's new value; remove the table's UPDATE trigger");
    return counter_value(std::to_string(update.insert_id));
  }

  core::Nodes list_nodes(RecordWork& records) override {
    const Statements statements{writing_nothing(server_.nodes_table, "token"), selecting_nodes()};
    return nodes_in(transact(statements, Access::reads, records).value().at(1).rows, server_.nodes_table);
  }

  core::Nodes swap_node(const core::Swap& job, RecordWork& records) override {
    const core::NodeRecord& record = job.record;
    const std::string columns =
        fmt::format("until_ms = {}, owner = {}, layouts = {}, token = {}", unix_ms(record.until),
                    text_literal(record.owner), text_literal(record.layouts), text_literal(record.token));
    const std::string same_token =
        job.expected_token.empty() ? "" : " AND token = " + text_literal(job.expected_token);
    const std::string write =
        job.expected
            ? fmt::format("UPDATE `{}` SET {} WHERE node = {} AND until_ms = {}{}", server_.nodes_table,
                          columns, record.node, unix_ms(*job.expected), same_token)
            : fmt::format("INSERT INTO `{}` SET node = {}, {} ON DUPLICATE KEY UPDATE node = node",
                          server_.nodes_table, record.node, columns);
    const std::string read = fmt::format("{} WHERE node = {} FOR UPDATE", selecting_nodes(), record.node);
    core::Nodes stored =
        nodes_in(transact({write, read}, Access::writes, records).value().at(1).rows, server_.nodes_table);
    // In a table without its primary key, two hosts' inserts would both succeed.
    if (stored.size() > 1)
      throw StoreError::refused("make `node` the primary key of {}", server_.nodes_table);
    return stored;
  }

  [[nodiscard]] std::string selecting_nodes() const {
    return fmt::format("SELECT node, until_ms, owner, layouts, token FROM `{}`", server_.nodes_table);
  }

  static std::string writing_nothing(const std::string& table, std::string_view column) {
    return fmt::format("UPDATE `{0}` SET {1} = {1} WHERE 0", table, column);
  }

  MysqlStatements sql() { return {server_, connection_.dialect()}; }
  std::vector<Row> query(const std::string& select) { return connection_.read({select}).value().at(0).rows; }

  config::Mysql server_;
  MysqlConnection connection_{*this, server_};
  std::map<std::string, Failure> failures_;  // by key
  Clock::duration time_wasted_{};            // in this exchange
};

}  // namespace

std::unique_ptr<Store> make_of_type(const config::Store& config, const config::Mysql& server) {
  if (mysql_library_init(0, nullptr, nullptr) != 0) throw BadInput("libmariadb cannot start");
  return std::make_unique<Mysql>(config, server);
}

}  // namespace idmint::stores
