#include <algorithm>
#include <numeric>
#include <span>

#include <boost/algorithm/string/replace.hpp>

#include "daemon/stores/postgres_connection.hpp"
#include "daemon/stores/sql_store.hpp"

namespace idmint::stores {
namespace {

using Statements = PostgresConnection::Statements;
using Results = std::vector<std::vector<Row>>;

// Adds that share statements, by their places in the job.
using Group = std::span<const std::size_t>;

// Two splits take the largest job down to single adds.
constexpr std::size_t parts_of_a_split = 45;
static_assert(parts_of_a_split * parts_of_a_split >= core::AddMany::most);

// An INSERT can't skip a key that another transaction is inserting, so it gives up at once instead.
constexpr Millis no_wait = 1ms;

// The three statements of a group of adds. The table may have further columns, so within its scope all other
// names are qualified. `step` is for Leaf, which may share the row.
constexpr std::string_view create_missing = R"(
INSERT INTO "{0}" (biz_tag, max_id, step)
SELECT tag, first, 1000 FROM unnest($1::text[], $2::int8[]) AS wanted (tag, first)
WHERE (SELECT true FROM "{0}" WHERE biz_tag = wanted.tag LIMIT 1) IS NULL
ORDER BY tag
ON CONFLICT (biz_tag) DO NOTHING)";

// This tells a row that is missing from one that is locked.
constexpr std::string_view read_present = R"(
SELECT place - 1, found.max_id FROM unnest($1::text[]) WITH ORDINALITY AS wanted (tag, place),
  LATERAL (SELECT max_id FROM "{0}" WHERE biz_tag = wanted.tag LIMIT 1) AS found)";

// A statement changes a row only once, so the adds of one row are summed. It gives a row for each add, with
// the end of that add's share. A negative counter is left alone, or retries would walk it up to 0 and start
// the sequence again.
constexpr std::string_view add_to_free = R"(
WITH shares AS (
  SELECT place, free.biz_tag, amount, sum(amount) OVER (PARTITION BY free.biz_tag ORDER BY place DESC) - amount AS after
  FROM unnest($1::text[], $2::int8[]) WITH ORDINALITY AS wanted (tag, amount, place),
    LATERAL (SELECT biz_tag FROM "{0}" WHERE biz_tag = wanted.tag AND max_id >= 0 FOR NO KEY UPDATE {1}) AS free
), added AS (
  UPDATE "{0}" AS counter SET max_id = counter.max_id + totals.total
  FROM (SELECT biz_tag, sum(amount) AS total, array_agg(place) AS places, array_agg(after) AS afters
        FROM shares GROUP BY biz_tag) AS totals
  WHERE counter.biz_tag = totals.biz_tag
  RETURNING counter.max_id, totals.places, totals.afters
)
SELECT place - 1, max_id - after FROM added, unnest(places, afters) AS share (place, after))";

// An array as a parameter's text.
std::string array_of(std::vector<std::string> items) {
  for (std::string& item : items) {
    boost::replace_all(item, "\\", "\\\\");
    boost::replace_all(item, "\"", "\\\"");
    item = fmt::format("\"{}\"", item);
  }
  return fmt::format("{{{}}}", join(items, ","));
}

// All adds of a job share three statements. If the server turns those down, the group is split until the adds
// that are to blame stand alone.
//
// An UPDATE writes a new row even if no value changes. So an add of 0, and a raise of a counter that is high
// enough, also wait for the standby, which then has all that they read.
class Postgres final : public SqlStore {
 public:
  Postgres(const config::Store& config, config::Postgres server)
      : SqlStore(config), server_(std::move(server)) {}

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
                                     AND oid IN (to_regclass(quote_ident($1)), to_regclass(quote_ident($2))))",
                                  {server_.table, server_.nodes_table}}});
    std::vector<Risk> risks;
    if (!results.at(0).empty()) risks.push_back({"fsync is off"});
    for (const Row& row : results.at(1))
      risks.push_back({row.at(0) + " is an unlogged table", use_of(row.at(0), server_)});
    return risks;
  }

  core::Added add_unless_locked(const std::vector<core::Add>& adds) override { return add(adds, false); }
  core::AddResult add_after_short_wait(const core::Add& one) override { return add({one}, true).at(0); }

  core::Added add(const std::vector<core::Add>& adds, bool wait) {
    core::Added added(adds.size(), core::Locked{});
    std::vector<std::size_t> places(adds.size());
    std::iota(places.begin(), places.end(), 0);

    for (std::vector<Group> groups{places}; !groups.empty();) {
      std::vector<Statements> parts;
      parts.reserve(groups.size());
      for (const Group group : groups) parts.push_back(adding(adds, group, wait));
      const auto replies = connection_.transact(parts, wait ? short_wait : no_wait);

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
    std::vector<std::string> keys_to_create;
    std::vector<std::string> firsts;
    for (const std::size_t place : group) {
      const core::Add& add = adds[place];
      keys.push_back(add.key);
      amounts.push_back(std::to_string(add.amount));
      if (!add.create) continue;
      keys_to_create.push_back(add.key);
      firsts.push_back(std::to_string(add.create_above + 1));
    }
    return {writing_nothing(server_.table, "max_id"),
            {fmt::format(create_missing, server_.table), {array_of(keys_to_create), array_of(firsts)}},
            {fmt::format(read_present, server_.table), {array_of(keys)}},
            {fmt::format(add_to_free, server_.table, wait ? "" : "SKIP LOCKED"),
             {array_of(keys), array_of(amounts)}}};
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
          added[place] = result_of(counter_value(row.at(1)), adds[place].amount);
        } catch (const StoreError& refusal) {
          added[place] = refusal;
        }
      }
    };
    for (const std::size_t place : group)
      added[place] = adds[place].create ? core::AddResult{row_not_kept(server_.table)} : core::Missing{};
    for_each_row(results.at(2),
                 [](std::uint64_t /*value*/, std::uint64_t /*amount*/) { return core::Locked{}; });
    for_each_row(results.at(3), segment_ending_at);
  }

  std::optional<core::Segment> raise_counter(const core::RaiseCounter& job) override {
    const std::string least = std::to_string(job.above + 1);
    const std::size_t to_create = job.create ? 1 : 0;
    const Results results = run(
        {{fmt::format(R"(SELECT max_id FROM "{}" WHERE biz_tag = $1 FOR NO KEY UPDATE)", server_.table),
          {job.key}},
         {fmt::format(create_missing, server_.table),
          {array_of(Row(to_create, job.key)), array_of(Row(to_create, least))}},
         {fmt::format(
              R"(UPDATE "{}" SET max_id = greatest(max_id, $2::int8) WHERE biz_tag = $1 RETURNING max_id)",
              server_.table),
          {job.key, least}}});
    const std::vector<Row>& before = results.at(0);
    const std::vector<Row>& after = results.at(2);
    if (after.empty() && !job.create) return std::nullopt;
    if (after.empty()) throw row_not_kept(server_.table);
    return core::Segment{before.empty() ? 0 : to_number(before[0].at(0)).value_or(0),
                         counter_value(after[0].at(0))};
  }

  // A standby's old records would look like a loss, so this too must be a write.
  core::Nodes list_nodes() override {
    return nodes_in(run({writing_nothing(server_.nodes_table, "token"), {selecting_nodes()}}).at(1),
                    server_.nodes_table);
  }

  core::Nodes swap_node(const core::Swap& job) override {
    const core::NodeRecord& record = job.record;
    const std::string node = std::to_string(record.node);
    PostgresConnection::Statement write{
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
    return nodes_in(run({write, {selecting_nodes() + " WHERE node = $1", {node}}}).at(1),
                    server_.nodes_table);
  }

  [[nodiscard]] std::string selecting_nodes() const {
    return fmt::format(R"(SELECT node, until_ms, owner, layouts, token FROM "{}")", server_.nodes_table);
  }

  static PostgresConnection::Statement writing_nothing(const std::string& table, std::string_view column) {
    return {fmt::format(R"(UPDATE "{0}" SET {1} = {1} WHERE false)", table, column)};
  }

  // The server gives up on a lock before we give up on the server, so that the error names the cause.
  Results run(const Statements& statements) {
    return connection_.transact({statements}, config().timeout / 2).at(0).value();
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
