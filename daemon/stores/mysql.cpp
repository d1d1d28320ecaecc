#include <algorithm>
#include <deque>
#include <map>
#include <tuple>

#include <boost/algorithm/hex.hpp>

#include "daemon/stores/mysql_connection.hpp"
#include "daemon/stores/sql_store.hpp"

namespace idmint::stores {
namespace {

using Clock = std::chrono::steady_clock;
using Result = MysqlConnection::Result;
using Statements = std::vector<std::string>;

// How long one exchange may spend on transactions that the server turns down.
constexpr Millis most_time_wasted = 200ms;

// No sql_mode and no character set can make hexadecimal digits mean anything but text.
std::string literal(const std::string& text) {
  return fmt::format("_utf8mb4 X'{}'", boost::algorithm::hex(text));
}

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

template <typename Test>
Group those_of(const Group& group, Test test) {
  Group chosen;
  for (Pending* pending : group)
    if (!pending->is_settled && test(*pending)) chosen.push_back(pending);
  return chosen;
}

// MySQL has no UPDATE ... RETURNING, so each add has statements of its own, and many adds share a
// transaction. The first statement that fails ends it. That add then has its result, and the others are sent
// again without it. To keep this rare, a key that has failed rests for a while, and is then sent apart.
class Mysql final : public SqlStore {
 public:
  Mysql(const config::Store& config, config::Mysql server) : SqlStore(config), server_(std::move(server)) {}

 private:
  struct Failure {
    core::AddResult result;
    Clock::time_point retry_at;
  };

  // A read-only server turns these down, which is thrown. A mere refusal is no fault of the store, which
  // needs only one of its tables.
  void probe() override {
    if (connection_.write(probing(server_.table, "step", "biz_tag")).refusal)
      connection_.write(probing(server_.nodes_table, "until_ms", "node"));
  }

  // Once semi-sync has fallen back, only the acknowledgement of a write brings it on again, and the server
  // may have no other writer.
  Statements probing(const std::string& table, std::string_view column, std::string_view key) {
    if (!connection_.settings().has_fallen_back() || config().accept_data_loss)
      return {writing_nothing(table, column)};
    return touching(table, column, fmt::format("ORDER BY {} LIMIT 1", key));
  }

  std::vector<Risk> find_risks() override {
    std::vector<Risk> risks = connection_.check_server().risks();
    const MysqlConnection::Reply tables = connection_.read(
        {fmt::format("SELECT table_name FROM information_schema.tables "
                     "WHERE table_schema = DATABASE() AND table_name IN ('{}', '{}') AND engine <> 'InnoDB'",
                     server_.table, server_.nodes_table)});
    for (const Row& row : tables.value().at(0).rows)
      risks.push_back({row.at(0) + " is not an InnoDB table", use_of(row.at(0), server_)});
    return risks;
  }

  core::Added add_unless_locked(const std::vector<core::Add>& adds) override {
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
    add_group(trusted, false);
    add_group(suspects, false);

    core::Added added;
    for (Pending& pending : all) added.push_back(std::move(pending.result));
    return added;
  }

  core::AddResult add_after_short_wait(const core::Add& add) override {
    if (failures_.contains(add.key) && Clock::now() < failures_.at(add.key).retry_at) return core::Locked{};
    time_wasted_ = {};
    Pending pending{&add};
    add_group({&pending}, true);
    return pending.result;
  }

  // A row that could not be had is looked for, since it may be locked or missing.
  void add_group(const Group& group, bool wait) {
    const Group passed_over =
        transact_each(group, [&](const core::Add& add) { return adding(add, wait); }, settle_if_added);
    const Group unseen = transact_each(
        passed_over, [&](const core::Add& add) { return Statements{reading(add.key)}; }, settle_if_present);
    for (Pending* pending : unseen)
      if (!pending->add->create) pending->settle(core::Missing{});

    // An INSERT would wait for another's of the same key, and only a dirty read shows that one.
    Group to_create = those_of(unseen, [](const Pending& pending) { return pending.add->create; });
    if (!connection_.dialect().is_mariadb) {
      to_create = transact_each(
          to_create, [&](const core::Add& add) { return Statements{reading(add.key)}; }, settle_if_present,
          "READ UNCOMMITTED");
    }
    for (Pending* pending :
         transact_each(to_create, [&](const core::Add& add) { return creating(add, wait); }, settle_if_added))
      pending->settle(row_not_kept(server_.table));

    for (const Pending* pending : group) {
      if (std::holds_alternative<core::Segment>(pending->result) ||
          std::holds_alternative<core::Missing>(pending->result))
        failures_.erase(pending->add->key);
    }
  }

  // Runs some statements for each add, and hands `read` the result of its last. Gives the adds whose
  // statements ran, and left them unsettled.
  template <typename Write>
  Group transact_each(const Group& whole, Write statements_of, void (*read)(Pending&, const Result&),
                      std::string_view isolation = {}) {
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
      const MysqlConnection::Reply reply =
          isolation.empty() ? connection_.write(statements) : connection_.read(statements, isolation);
      if (!reply.refusal) {
        for (std::size_t i = 0; i < group.size(); ++i) {
          read(*group[i], reply.results.at(ends[i] - 1));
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

  // The rest grows with the cost of the failure, so that no key can take much of the store's time.
  void note_failure(Pending& pending, const MysqlConnection::Refusal& refusal, Clock::duration cost) {
    pending.settle(refusal.is_locked ? core::AddResult{core::Locked{}} : refusal.error);
    failures_.insert_or_assign(pending.add->key, Failure{pending.result, Clock::now() + cost * 5});
    time_wasted_ += cost;
  }

  static void settle_if_added(Pending& pending, const Result& update) {
    if (update.matched == 0) return;
    try {
      pending.settle(segment_ending_at(value_after(update, pending.add->amount), pending.add->amount));
    } catch (const StoreError& refusal) {
      pending.settle(refusal);
    }
  }

  static void settle_if_present(Pending& pending, const Result& select) {
    if (select.rows.empty()) return;
    try {
      counter_value(select.rows[0].at(0));
      pending.settle(core::Locked{});
    } catch (const StoreError& refusal) {
      pending.settle(refusal);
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

  // The UPDATE names the row only if the SELECT has locked it. A server without SKIP LOCKED has to wait.
  Statements adding(const core::Add& add, bool wait) {
    const std::string row =
        fmt::format("FROM `{}` WHERE biz_tag = {} FOR UPDATE", server_.table, literal(add.key));
    if (!wait && connection_.dialect().can_skip_locked)
      return then_adding(fmt::format("SET @tag = (SELECT biz_tag {} SKIP LOCKED)", row), "@tag", add.amount);
    return then_adding(
        connection_.dialect().is_mariadb
            ? briefly("SELECT 1 " + row)
            : fmt::format("SELECT /*+ MAX_EXECUTION_TIME({}) */ 1 {}", short_wait.count(), row),
        literal(add.key), add.amount);
  }

  // MySQL can't make an INSERT wait for less than a second.
  Statements creating(const core::Add& add, bool wait) {
    std::string insert = inserting(add.key, add.create_above + 1);
    if (const auto& dialect = connection_.dialect(); dialect.is_mariadb) {
      insert = wait || !dialect.can_skip_locked ? briefly(insert)
                                                : "SET STATEMENT innodb_lock_wait_timeout = 0 FOR " + insert;
    }
    return then_adding(insert, literal(add.key), add.amount);
  }

  // An add of 0 must not show a value that a failover could lose.
  [[nodiscard]] Statements then_adding(std::string first, const std::string& tag,
                                       std::uint64_t amount) const {
    Statements statements{std::move(first)};
    if (amount == 0) std::ranges::move(touching_counter(tag), std::back_inserter(statements));
    statements.push_back(updating(tag, amount));
    return statements;
  }

  // A transaction that changes no value waits for neither the disk nor a replica. These change one and put it
  // back, so that the commit is acknowledged only once all that it has read is safe.
  static Statements touching(const std::string& table, std::string_view column, const std::string& rows) {
    return {fmt::format("UPDATE `{0}` SET {1} = {1} + 1 {2}", table, column, rows),
            fmt::format("UPDATE `{0}` SET {1} = {1} - 1 {2}", table, column, rows)};
  }

  [[nodiscard]] Statements touching_counter(const std::string& tag) const {
    return touching(server_.table, "step", "WHERE biz_tag = " + tag);
  }

  static std::string briefly(const std::string& statement) {
    return fmt::format("SET STATEMENT max_statement_time = {} FOR {}",
                       std::chrono::duration<double>{short_wait}.count(), statement);
  }

  // A negative counter is left alone, or retries would walk it up to 0 and start the sequence again.
  [[nodiscard]] std::string updating(const std::string& tag, std::uint64_t amount) const {
    return fmt::format(
        "UPDATE `{}` SET max_id = LAST_INSERT_ID(max_id + {}) WHERE biz_tag = {} AND max_id >= 0",
        server_.table, amount, tag);
  }

  // `step` is for Leaf, which may share the row.
  [[nodiscard]] std::string inserting(const std::string& key, std::uint64_t first) const {
    return fmt::format(
        "INSERT INTO `{}` (biz_tag, max_id, step) VALUES ({}, {}, 1000) ON DUPLICATE KEY UPDATE max_id = "
        "max_id",
        server_.table, literal(key), first);
  }

  [[nodiscard]] std::string reading(const std::string& key) const {
    return fmt::format("SELECT max_id FROM `{}` WHERE biz_tag = {}", server_.table, literal(key));
  }

  std::optional<core::Segment> raise_counter(const core::RaiseCounter& job) override {
    failures_.erase(job.key);
    const std::vector<Row> before = run(reading(job.key) + " FOR UPDATE").rows;
    if (before.empty() && !job.create) return std::nullopt;
    if (before.empty()) run(inserting(job.key, job.above + 1));
    // The counter may be high enough only by an earlier raise that was never acknowledged.
    Statements statements = touching_counter(literal(job.key));
    statements.push_back(
        fmt::format("UPDATE `{}` SET max_id = LAST_INSERT_ID(GREATEST(max_id, {})) WHERE biz_tag = {}",
                    server_.table, job.above + 1, literal(job.key)));
    const Result update = connection_.write(statements).value().back();
    if (update.matched == 0) throw row_not_kept(server_.table);
    return core::Segment{before.empty() ? 0 : to_number(before[0].at(0)).value_or(0),
                         value_after(update, job.above + 1)};
  }

  // A replica's old records would look like a loss, so this too must be a write.
  core::Nodes list_nodes() override {
    const Statements statements{writing_nothing(server_.nodes_table, "token"), selecting_nodes()};
    return nodes_in(connection_.read(statements).value().at(1).rows, server_.nodes_table);
  }

  core::Nodes swap_node(const core::Swap& job) override {
    const core::NodeRecord& record = job.record;
    const std::string columns =
        fmt::format("until_ms = {}, owner = {}, layouts = {}, token = {}", unix_ms(record.until),
                    literal(record.owner), literal(record.layouts), literal(record.token));
    const std::string same_token =
        job.expected_token.empty() ? "" : " AND token = " + literal(job.expected_token);
    const std::string write =
        job.expected
            ? fmt::format("UPDATE `{}` SET {} WHERE node = {} AND until_ms = {}{}", server_.nodes_table,
                          columns, record.node, unix_ms(*job.expected), same_token)
            : fmt::format("INSERT INTO `{}` SET node = {}, {} ON DUPLICATE KEY UPDATE node = node",
                          server_.nodes_table, record.node, columns);
    const std::string read = fmt::format("{} WHERE node = {} FOR UPDATE", selecting_nodes(), record.node);
    core::Nodes stored = nodes_in(connection_.write({write, read}).value().at(1).rows, server_.nodes_table);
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

  Result run(const std::string& statement) { return connection_.write({statement}).value().at(0); }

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
