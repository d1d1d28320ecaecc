#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

#include <boost/algorithm/string/replace.hpp>
#include <shipped_sql.hpp>

#include "daemon/stores/postgres_connection.hpp"
#include "daemon/stores/sql_store.hpp"

namespace idmint::stores {
namespace {

using Reply = PostgresConnection::Reply;
using Statement = PostgresConnection::Statement;
using Statements = PostgresConnection::Statements;
using Results = std::vector<std::vector<Row>>;

// Adds that share statements, by their places in the job.
using Group = std::span<const std::size_t>;

// Two splits take the largest job down to single adds.
constexpr std::size_t parts_of_a_split = 45;
static_assert(parts_of_a_split * parts_of_a_split >= core::AddMany::most);

// An INSERT can't skip a key that another transaction is inserting, so it gives up at once instead.
constexpr Millis no_wait = 1ms;

// The three statements of a group of adds, on the counters' table {0} and the fleet's table {1}. The first
// may have further columns, so within its scope all other names are qualified. `step` is for Leaf, which may
// share the row.
constexpr std::string_view create_missing = R"(
INSERT INTO "{0}" (biz_tag, max_id, step)
SELECT tag, 0, 1000 FROM unnest($1::text[], $2::bool[], $3::text[]) AS wanted (tag, creates, mark_name)
WHERE (creates OR mark_name <> '') AND CASE
  WHEN (SELECT true FROM "{0}" WHERE biz_tag = wanted.tag LIMIT 1) THEN false
  ELSE creates OR (SELECT true FROM "{1}" WHERE fleet = '{0}' AND name = wanted.mark_name) END
ORDER BY tag
ON CONFLICT (biz_tag) DO NOTHING)";

// This tells a row that is missing from one that is locked.
constexpr std::string_view read_present = R"(
SELECT place - 1, found.max_id FROM unnest($1::text[]) WITH ORDINALITY AS wanted (tag, place),
  LATERAL (SELECT max_id FROM "{0}" WHERE biz_tag = wanted.tag LIMIT 1) AS found)";

// A statement changes a row only once, so the adds of one row are summed. It gives a row for each add, with
// the end of that add's share. A negative counter is left alone, or retries would walk it up to 0 and start
// the sequence again.
//
// A lock gives a row's newest value, but marks are read as of the statement's start. So a counter with a mark
// is passed over if it has moved since then, or it would seem to have another writer.
constexpr std::string_view add_to_free = R"(
WITH wanted AS (
  SELECT asked.*,
    CASE WHEN mark_name <> '' THEN (SELECT value::int8 FROM "{1}" WHERE fleet = '{0}' AND name = asked.mark_name) END AS mark,
    CASE WHEN mark_name <> '' THEN (SELECT max_id FROM "{0}" WHERE biz_tag = asked.tag LIMIT 1) END AS at_start
  FROM unnest($1::text[], $2::int8[], $3::int8[], $4::text[]) WITH ORDINALITY AS asked (tag, amount, at_least, mark_name, place)
  OFFSET 0
), shares AS (
  SELECT wanted.*, free.*, sum(amount) OVER (PARTITION BY free.biz_tag ORDER BY place DESC) - amount AS after
  FROM wanted, LATERAL (
    SELECT biz_tag, max_id AS before FROM "{0}"
    WHERE biz_tag = wanted.tag AND max_id >= 0 AND (wanted.mark_name = '' OR max_id = wanted.at_start)
    FOR NO KEY UPDATE SKIP LOCKED) AS free
), added AS (
  UPDATE "{0}" AS counter SET max_id = greatest(counter.max_id, totals.at_least) + totals.total
  FROM (SELECT biz_tag, max(greatest(at_least, mark)) AS at_least, sum(amount) AS total, min(before) AS before,
          array_agg(place) AS places, array_agg(after) AS afters, array_agg(mark) AS marks, array_agg(mark_name) AS mark_names
        FROM shares GROUP BY biz_tag) AS totals
  WHERE counter.biz_tag = totals.biz_tag
  RETURNING counter.max_id, totals.before, totals.places, totals.afters, totals.marks, totals.mark_names
), marked AS (
  INSERT INTO "{1}" AS stored (fleet, name, token, value)
  SELECT DISTINCT '{0}', mark_name, '', max_id::text FROM added, unnest(mark_names) AS mark_name WHERE mark_name <> ''
  ON CONFLICT (fleet, name) DO UPDATE SET value = excluded.value WHERE stored.value::int8 < excluded.value::int8
)
SELECT place - 1, max_id - after, before, mark FROM added, unnest(places, afters, marks) AS share (place, after, mark))";

// A promotion changes the timeline, which starts the name of a WAL file, and a restored dump changes the
// tables' OIDs. Aurora has no WAL files.
constexpr std::string_view read_server = R"(
SELECT concat_ws('/', (pg_control_system()).system_identifier,
    CASE WHEN to_regproc('aurora_version') IS NULL THEN left(pg_walfile_name(pg_current_wal_lsn()), 8) END),
  (extract(epoch FROM pg_postmaster_start_time()) * 1000000)::int8,
  concat_ws('/', '"{0}"'::regclass::oid, to_regclass('"{1}"')::oid))";

// An array as a parameter's text.
std::string array_of(std::vector<std::string> items) {
  for (std::string& item : items) {
    boost::replace_all(item, "\\", "\\\\");
    boost::replace_all(item, "\"", "\\\"");
    item = fmt::format("\"{}\"", item);
  }
  return fmt::format("{{{}}}", join(items, ","));
}

// A pattern for LIKE.
std::string starting_with(std::string prefix) {
  for (const std::string special : {"\\", "%", "_"}) boost::replace_all(prefix, special, "\\" + special);
  return prefix + "%";
}

// All adds of a job share three statements. If the server turns those down, the group is split until each add
// that fails is in a group by itself.
//
// An UPDATE writes a new row even if no value changes. So an add of 0 also waits for the standby, which
// then has all that it read.
class Postgres final : public SqlStore {
 public:
  Postgres(const config::Store& config, config::Postgres server)
      : SqlStore(config, server, shipped_postgres_sql, '"'), server_(std::move(server)) {}

 private:
  void probe() override {
    // A read-only server turns these down, which is thrown. A mere refusal is no fault of the store, which
    // needs only one of its tables.
    connection_.transact(
        {{writing_nothing(server_.table, "max_id")}, {writing_nothing(server_.nodes_table, "token")}},
        short_wait);
    connection_.fail_if_commits_are_stuck();
  }

  std::vector<Risk> find_risks() override {
    const Results results = run({{"SELECT 1 WHERE current_setting('fsync') = 'off'"},
                                 {R"(SELECT relname FROM pg_class WHERE relpersistence <> 'p'
                                     AND oid IN (to_regclass(quote_ident($1)), to_regclass(quote_ident($2)),
                                                 to_regclass(quote_ident($3))))",
                                  {server_.table, server_.nodes_table, server_.fleet_table}}});
    std::vector<Risk> risks;
    if (!results.at(0).empty()) risks.push_back({"fsync is off"});
    for (const Row& row : results.at(1))
      risks.push_back({row.at(0) + " is an unlogged table", use_of(row.at(0))});
    return risks;
  }

  void define(const std::string& statement) override { run({{statement}}); }

  bool has_table(const std::string& name) override {
    return !run({{"SELECT 1 WHERE to_regclass(quote_ident($1)) IS NOT NULL", {name}}}).at(0).empty();
  }

  std::string grantee() override { return run({{"SELECT quote_ident(current_user)"}}).at(0).at(0).at(0); }

  void swap_and_read(RecordWork& records) override { transact({}, no_wait, records); }

  // Runs the parts, and then the work on the records. Each swap is a part, so that one which times out
  // waiting for its row is undone alone.
  std::vector<Reply> transact(std::vector<Statements> parts, Millis lock_timeout, RecordWork& records) {
    const std::size_t own = parts.size();
    for (const core::RecordSwap* swap : std::exchange(records.swaps, {}))
      parts.push_back({waiting_at_most(short_wait), swapping(*swap)});
    parts.push_back(viewing(records.exchange));

    std::vector<Reply> replies = connection_.transact(parts, lock_timeout);
    for (const Reply& reply : std::span{replies}.subspan(own)) {
      if (reply.refusal && (!reply.refusal->is_locked || &reply == &replies.back()))
        throw fleet_table_fault(reply.refusal->error, reply.refusal->is_locked);
    }
    const Results& seen = replies.back().results;
    const Row& server = seen.at(3).at(0);
    records.view = {{server.at(0), server.at(1), {}, server.at(2)}, records_in(seen.at(2))};
    replies.resize(own);
    return replies;
  }

  static Statement waiting_at_most(Millis wait) {
    return {fmt::format("SET LOCAL lock_timeout = {}", wait.count())};
  }

  [[nodiscard]] Statement swapping(const core::RecordSwap& swap) const {
    const auto on_table = [&](std::string_view sql) {
      return fmt::format(fmt::runtime(sql), server_.fleet_table, server_.table);
    };
    if (!swap.record) {
      return {on_table(R"(DELETE FROM "{}" WHERE fleet = '{}' AND name = $1 AND token = $2)"),
              {swap.name, swap.expected_token}};
    }
    if (swap.expected_token.empty()) {
      return {on_table(R"(INSERT INTO "{}" (fleet, name, token, value) VALUES ('{}', $1, $2, $3)
                          ON CONFLICT (fleet, name) DO NOTHING)"),
              {swap.name, swap.record->token, swap.record->value}};
    }
    return {
        on_table(R"(UPDATE "{}" SET token = $2, value = $3 WHERE fleet = '{}' AND name = $1 AND token = $4)"),
        {swap.name, swap.record->token, swap.record->value, swap.expected_token}};
  }

  // The DELETE fails on a standby, whose old records would look like a loss. It also shows at once if the
  // user lacks that right, which is seldom used.
  [[nodiscard]] Statements viewing(const core::Exchange& exchange) const {
    const std::string select = fmt::format(R"(SELECT name, token, value FROM "{}" WHERE fleet = '{}')",
                                           server_.fleet_table, server_.table);
    Statement read{select + " AND name = ANY($1::text[])", {array_of(exchange.reads)}};
    if (!exchange.list_prefix.empty()) {
      read.sql += fmt::format(" UNION ALL {} AND name LIKE $2", select);
      read.parameters.push_back(starting_with(exchange.list_prefix));
    }
    return {waiting_at_most(usual_wait()),
            {fmt::format(R"(DELETE FROM "{}" WHERE false)", server_.fleet_table)},
            read,
            {fmt::format(read_server, server_.fleet_table, server_.nodes_table)}};
  }

  core::Added add_unless_locked(const std::vector<core::Add>& adds, RecordWork& records) override {
    return add(adds, false, records);
  }
  core::AddResult add_after_short_wait(const core::Add& one, RecordWork& records) override {
    return add({one}, true, records).at(0);
  }

  core::Added add(const std::vector<core::Add>& adds, bool wait, RecordWork& records) {
    core::Added added(adds.size(), core::Locked{});
    std::vector<std::size_t> places(adds.size());
    std::iota(places.begin(), places.end(), 0);

    for (std::vector<Group> groups{places}; !groups.empty();) {
      std::vector<Statements> parts;
      parts.reserve(groups.size());
      for (const Group group : groups) parts.push_back(adding(adds, group, wait));
      const auto replies = transact(std::move(parts), wait ? short_wait : no_wait, records);

      std::vector<Group> smaller;
      for (std::size_t i = 0; i < groups.size(); ++i) {
        const auto& refusal = replies[i].refusal;
        if (!refusal) {
          read_results(adds, groups[i], replies[i].results, added);
        } else if (groups[i].size() > 1 && !refusal->is_about_table && !replies[i].results.empty()) {
          split(groups[i], smaller);
        } else if (!refusal->is_locked) {
          for (const std::size_t place : groups[i]) added[place] = refusal->error;
        }
      }
      groups = std::move(smaller);
    }
    return added;
  }

  static void split(Group group, std::vector<Group>& into) {
    const std::size_t size = (group.size() + parts_of_a_split - 1) / parts_of_a_split;
    for (std::size_t at = 0; at < group.size(); at += size)
      into.push_back(group.subspan(at, std::min(size, group.size() - at)));
  }

  // The first statement fails only if the table as a whole can't be written, and then no split would help. It
  // also keeps a standby's old values from being read.
  [[nodiscard]] Statements adding(const std::vector<core::Add>& adds, Group group, bool wait) const {
    std::vector<std::string> keys;
    std::vector<std::string> amounts;
    std::vector<std::string> targets;
    std::vector<std::string> creates;
    std::vector<std::string> mark_names;
    for (const std::size_t place : group) {
      const core::Add& add = adds[place];
      keys.push_back(add.key);
      amounts.push_back(std::to_string(add.amount));
      targets.push_back(std::to_string(raise_target(add)));
      creates.emplace_back(add.create ? "t" : "f");
      mark_names.push_back(add.has_mark ? core::mark_name(add.key) : "");
    }
    const std::string tags = array_of(keys);
    const std::string marks = array_of(mark_names);
    Statements statements{
        writing_nothing(server_.table, "max_id"),
        {fmt::format(create_missing, server_.table, server_.fleet_table), {tags, array_of(creates), marks}}};
    if (wait) {
      statements.push_back(
          {fmt::format(R"(SELECT FROM "{}" WHERE biz_tag = ANY($1::text[]) FOR NO KEY UPDATE)",
                       server_.table),
           {tags}});
    }
    statements.push_back({fmt::format(read_present, server_.table), {tags}});
    statements.push_back({fmt::format(add_to_free, server_.table, server_.fleet_table),
                          {tags, array_of(amounts), array_of(targets), marks}});
    return statements;
  }

  void read_results(const std::vector<core::Add>& adds, Group group, const Results& results,
                    core::Added& added) const {
    const auto for_each_row = [&](const std::vector<Row>& rows, auto result_of) {
      for (const Row& row : rows) {
        const std::uint64_t index = to_number(row.at(0)).value_or(group.size());
        if (index >= group.size())
          throw StoreError::no_answer("PostgreSQL gave a row that was not asked for");
        const std::size_t place = group[index];
        try {
          added[place] = result_of(adds[place], row, counter_value(row.at(1)));
        } catch (const StoreError& refusal) {
          added[place] = refusal;
        }
      }
    };
    for (const std::size_t place : group)
      added[place] = adds[place].create ? core::AddResult{row_not_kept(server_.table)} : core::Missing{};
    // The last result is that of the savepoint that ends a part.
    for_each_row(results.at(results.size() - 3), [](const auto&... /*unused*/) { return core::Locked{}; });
    for_each_row(results.at(results.size() - 2), [](const core::Add& add, const Row& row, std::uint64_t end) {
      return counted(add, row.at(2), row.at(3), end);
    });
  }

  core::Nodes list_nodes(RecordWork& records) override {
    return nodes_in(run({writing_nothing(server_.nodes_table, "token"), {selecting_nodes()}}, records).at(1),
                    server_.nodes_table);
  }

  core::Nodes swap_node(const core::Swap& job, RecordWork& records) override {
    const core::NodeRecord& record = job.record;
    const std::string node = std::to_string(record.node);
    Statement write{
        fmt::format(R"(INSERT INTO "{}" (node, until_ms, owner, layouts, token) VALUES ($1, $2, $3, $4, $5)
                       ON CONFLICT (node) DO NOTHING)",
                    server_.nodes_table),
        {node, std::to_string(unix_ms(record.until)), record.owner, record.layouts, record.token}};
    if (job.expected) {
      write.sql = fmt::format(
          R"(UPDATE "{}" SET until_ms = $2, owner = $3, layouts = $4, token = $5
             WHERE node = $1 AND until_ms = $6 AND $7::text IN ('', token))",
          server_.nodes_table);
      write.parameters.push_back(std::to_string(unix_ms(*job.expected)));
      write.parameters.push_back(job.expected_token);
    }
    return nodes_in(run({write, {selecting_nodes() + " WHERE node = $1", {node}}}, records).at(1),
                    server_.nodes_table);
  }

  [[nodiscard]] std::string selecting_nodes() const {
    return fmt::format(R"(SELECT node, until_ms, owner, layouts, token FROM "{}")", server_.nodes_table);
  }

  static Statement writing_nothing(const std::string& table, std::string_view column) {
    return {fmt::format(R"(UPDATE "{0}" SET {1} = {1} WHERE false)", table, column)};
  }

  // The server gives up on a lock before we give up on the server, so that the error names the cause.
  [[nodiscard]] Millis usual_wait() const { return config().timeout / 2; }

  Results run(const Statements& statements) {
    return connection_.transact({statements}, usual_wait()).at(0).value();
  }

  Results run(const Statements& statements, RecordWork& records) {
    return transact({statements}, usual_wait(), records).at(0).value();
  }

  config::Postgres server_;
  PostgresConnection connection_{*this, server_};
};

}  // namespace

std::unique_ptr<Store> make_of_type(const config::Store& config, const config::Postgres& server) {
  forget_postgres_environment();
  return std::make_unique<Postgres>(config, server);
}

}  // namespace idmint::stores
