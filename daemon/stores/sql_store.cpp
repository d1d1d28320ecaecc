#include "daemon/stores/sql_store.hpp"

#include <sstream>
#include <utility>

#include "protocol/base/assert.hpp"

namespace idmint::stores {
namespace {

// It is on one line too, for a message in status.
std::string without_comments(const std::string& sql) {
  std::vector<std::string> words;
  std::istringstream lines{sql};
  for (std::string line; std::getline(lines, line);) {
    std::istringstream code{line.substr(0, line.find("--"))};
    for (std::string word; code >> word;) words.push_back(word);
  }
  return join(words, " ");
}

}  // namespace

// Locked rows are skipped, so a row that other writers keep busy would never be served. So each job waits
// briefly for one locked row, taking them in turn. After a wait that fails there is none for a second, so a
// row that stays locked costs the other counters little.
core::Added SqlStore::add_many(const std::vector<core::Add>& adds, RecordWork& records) {
  core::Added added = add_unless_locked(adds, records);
  std::vector<std::size_t> locked;
  for (std::size_t i = 0; i < added.size(); ++i)
    if (std::holds_alternative<core::Locked>(added[i])) locked.push_back(i);
  if (locked.empty() || std::chrono::steady_clock::now() < may_wait_at_) return added;

  const std::size_t chosen = locked[waits_++ % locked.size()];
  added[chosen] = add_after_short_wait(adds[chosen], records);
  if (std::holds_alternative<core::Locked>(added[chosen]))
    may_wait_at_ = std::chrono::steady_clock::now() + short_wait * 10;
  return added;
}

core::Nodes SqlStore::nodes_in(const std::vector<Row>& rows, const std::string& table) {
  core::Nodes nodes;
  for (const Row& row : rows) {
    const auto node = to_number(row.at(0));
    const auto until = to_number(row.at(1));
    if (!node || !until || std::cmp_greater(*until, unix_ms(end_of_time)))
      throw StoreError::refused("the row of node {} in {} is malformed; correct it", row[0], table);
    nodes.push_back({*node, UnixMs{Millis{*until}}, row.at(2), row.at(3), row.at(4)});
  }
  return nodes;
}

core::Records SqlStore::records_in(const std::vector<Row>& rows) {
  core::Records records;
  for (const Row& row : rows) records[row.at(0)] = {row.at(1), row.at(2)};
  return records;
}

core::Counted SqlStore::counted(const core::Add& add, std::string_view before, std::string_view mark,
                                std::uint64_t end) {
  return {segment_ending_at(end, add.amount), counter_value(before), mark.empty() ? 0 : mark_value(mark)};
}

std::optional<Use> SqlStore::use_of(std::string_view table) const {
  if (to_lower(table) == to_lower(tables_.fleet_table)) return std::nullopt;
  return to_lower(table) == to_lower(tables_.table) ? Use::counters : Use::nodes;
}

void SqlStore::make_tables() {
  constexpr std::string_view rights = "SELECT, INSERT, UPDATE";
  const config::SqlServer defaults;
  std::optional<StoreError> first_refusal;
  std::string sql;
  for (const Table& table : {Table{tables_.table, defaults.table, rights},
                             Table{tables_.nodes_table, defaults.nodes_table, rights}, fleet_table()}) {
    const auto refusal = try_to_make(table);
    if (!refusal) continue;
    if (!first_refusal) first_refusal = refusal;
    sql += fmt::format("\n\n{};\n{};", creating(table), granting(table));
  }
  if (first_refusal) {
    throw StoreError::refused("cannot make its tables ({}). Have an admin run this in the database {}:{}",
                              first_refusal->what(), quote(tables_.database), sql);
  }
}

void SqlStore::begin(const core::Exchange& exchange) {
  if (!is_unproven()) return;
  if (!exchange.may_make_table) {
    if (!has_table(tables_.fleet_table)) throw fleet_table_missing();
  } else if (const auto refusal = try_to_make(fleet_table())) {
    throw StoreError::no_answer(
        fmt::format("the table {} is missing, and cannot be made ({}). `idmint store init {}` prints the SQL "
                    "of each missing table. Have an admin run: {}; {}",
                    tables_.fleet_table, refusal->what(), config().name,
                    without_comments(creating(fleet_table())), granting(fleet_table())));
  }
}

// Even CREATE TABLE IF NOT EXISTS needs the right to create, and can fail when two hosts run it at once.
std::optional<StoreError> SqlStore::try_to_make(const Table& table) {
  if (has_table(table.name)) return std::nullopt;
  const auto refusal = refusal_from([&] { define(creating(table)); });
  return refusal && !has_table(table.name) ? refusal : std::nullopt;
}

StoreError SqlStore::fleet_table_fault(const StoreError& refusal, bool is_locked) {
  const std::string fault = fmt::format("cannot use the table {}: {}", tables_.fleet_table, refusal.what());
  if (is_locked) return StoreError::no_answer(fault);
  if (!has_table(tables_.fleet_table)) return fleet_table_missing();
  return StoreError::no_answer(fmt::format("{}. It needs: {}", fault, granting(fleet_table())));
}

StoreError SqlStore::fleet_table_missing() const {
  return StoreError::no_answer(
      fmt::format("the table {} is missing; run `idmint store init {}`, which makes it or prints the SQL",
                  tables_.fleet_table, config().name));
}

SqlStore::Table SqlStore::fleet_table() const {
  return {tables_.fleet_table, config::SqlServer{}.fleet_table, "SELECT, INSERT, UPDATE, DELETE"};
}

std::string SqlStore::creating(const Table& table) const {
  constexpr std::string_view create = "CREATE TABLE IF NOT EXISTS";
  const std::string opening = fmt::format("{} {} ", create, table.default_name);
  const std::size_t start = shipped_sql_.find(opening);
  IDMINT_ASSERT(start != std::string_view::npos);
  const std::string_view rest = shipped_sql_.substr(start + opening.size());
  return fmt::format("{0} {1}{2}{1} {3}", create, name_quote_, table.name, rest.substr(0, rest.find(";\n")));
}

std::string SqlStore::granting(const Table& table) {
  return fmt::format("GRANT {0} ON {1}{2}{1} TO {3}", table.rights, name_quote_, table.name, grantee());
}

}  // namespace idmint::stores
