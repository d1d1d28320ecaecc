#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <boost/algorithm/hex.hpp>

#include "daemon/stores/mysql_connection.hpp"

namespace idmint::stores {

// For a new row, which Leaf may come to share.
inline constexpr int leaf_step = 1000;

// Goes before a statement, on MariaDB.
inline constexpr std::string_view without_waiting = "SET STATEMENT innodb_lock_wait_timeout = 0 FOR ";

// No sql_mode and no character set can make hexadecimal digits mean anything but text.
inline std::string bytes_literal(const std::string& bytes) {
  return fmt::format("X'{}'", boost::algorithm::hex(bytes));
}

inline std::string text_literal(const std::string& text) { return "_utf8mb4 " + bytes_literal(text); }

// The condition for one of the fleet's records, given an expression for its name.
inline std::string record_named(const config::Mysql& server, const std::string& name) {
  return fmt::format("fleet = '{}' AND name = {}", server.table, name);
}

// A row for inserting_counters().
inline std::string counter_row(const std::string& key, std::uint64_t value) {
  return fmt::format("({}, {}, {})", text_literal(key), value, leaf_step);
}

inline std::string inserting_counters(const config::Mysql& server, const std::string& rows) {
  return fmt::format("INSERT INTO `{}` (biz_tag, max_id, step) VALUES {}", server.table, rows);
}

// `rows` is a VALUES or a SELECT of fleet, name, token and value. A mark that exists becomes `new_value`.
inline std::string writing_marks(const config::Mysql& server, const std::string& rows,
                                 std::string_view new_value) {
  return fmt::format(
      "INSERT INTO `{0}` (fleet, name, token, value) {1} ON DUPLICATE KEY UPDATE `{0}`.value = {2}",
      server.fleet_table, rows, new_value);
}

// The SQL for one add, in a server's dialect.
class MysqlStatements {
 public:
  using Statements = std::vector<std::string>;

  // Both must outlive it.
  MysqlStatements(const config::Mysql& server, const MysqlConnection::Dialect& dialect)
      : server_(server), dialect_(dialect) {}

  // The UPDATE names the row only if the SELECT has locked it. A server without SKIP LOCKED has to wait.
  [[nodiscard]] Statements adding(const core::Add& add, bool wait) const {
    const std::string row =
        fmt::format("FROM `{}` WHERE biz_tag = {} FOR UPDATE", server_.table, text_literal(add.key));
    if (!wait && dialect_.can_skip_locked)
      return then_adding(fmt::format("SET @tag = (SELECT biz_tag {} SKIP LOCKED)", row), "@tag", add);
    return then_adding(dialect_.is_mariadb ? briefly("SELECT 1 " + row)
                                           : fmt::format("SELECT /*+ MAX_EXECUTION_TIME({}) */ 1 {}",
                                                         short_wait.count(), row),
                       text_literal(add.key), add);
  }

  // MySQL can't make an INSERT wait for less than a second.
  [[nodiscard]] Statements creating(const core::Add& add, bool wait) const {
    std::string insert =
        inserting_counters(server_, counter_row(add.key, 0)) + " ON DUPLICATE KEY UPDATE max_id = max_id";
    if (dialect_.is_mariadb) {
      insert = wait || !dialect_.can_skip_locked ? briefly(insert) : std::string{without_waiting} + insert;
    }
    return then_adding(insert, text_literal(add.key), add);
  }

  // A transaction that changes no value waits for neither the disk nor a replica. These change one and put it
  // back, so that the commit is acknowledged only once all that it has read is safe.
  [[nodiscard]] Statements touching(const std::string& row) const {
    return {fmt::format("UPDATE `{}` SET step = step + 1 {}", server_.table, row),
            fmt::format("UPDATE `{}` SET step = step - 1 {}", server_.table, row)};
  }

  static std::string briefly(const std::string& statement) {
    return fmt::format("SET STATEMENT max_statement_time = {} FOR {}",
                       std::chrono::duration<double>{short_wait}.count(), statement);
  }

  // One row, with the counter and whether it has a mark. Each is NULL if it is missing.
  [[nodiscard]] std::string reading(const core::Add& add) const {
    const std::string has_mark =
        add.has_mark ? fmt::format("(SELECT 1 FROM `{}` WHERE {})", server_.fleet_table,
                                   record_named(server_, bytes_literal(core::mark_name(add.key))))
                     : "NULL";
    return fmt::format("SELECT (SELECT max_id FROM `{}` WHERE biz_tag = {}), {}", server_.table,
                       text_literal(add.key), has_mark);
  }

 private:
  // `first` locks the row. `tag` is then an expression that names it, or NULL if it could not be had.
  [[nodiscard]] Statements then_adding(std::string first, const std::string& tag,
                                       const core::Add& add) const {
    const std::string row = "WHERE biz_tag = " + tag;
    const std::string name = bytes_literal(core::mark_name(add.key));
    Statements statements{std::move(first)};
    // An add of 0 must not show a value that a failover could lose.
    if (add.amount == 0) std::ranges::move(touching(row), std::back_inserter(statements));
    if (add.has_mark) {
      statements.push_back(
          fmt::format("SET @mark = (SELECT value FROM `{}` WHERE {} FOR UPDATE)", server_.fleet_table,
                      record_named(server_, fmt::format("IF({} IS NULL, NULL, {})", tag, name))));
    }
    const std::string_view mark = add.has_mark ? "@mark" : "NULL";
    statements.push_back(fmt::format("SELECT max_id, {} FROM `{}` {} FOR UPDATE", mark, server_.table, row));
    // A negative counter is left alone, or retries would walk it up to 0 and start the sequence again.
    statements.push_back(
        fmt::format("UPDATE `{}` SET max_id = LAST_INSERT_ID(GREATEST(max_id, {}, CAST(IFNULL({}, 0) AS "
                    "SIGNED)) + {}) {} AND max_id >= 0",
                    server_.table, raise_target(add), mark, add.amount, row));
    if (add.has_mark) {
      const std::string rows = fmt::format("SELECT '{0}', {1}, '', max_id FROM `{0}` {2} AND max_id >= 0",
                                           server_.table, name, row);
      statements.push_back(writing_marks(server_, rows, "max_id"));
    }
    return statements;
  }

  const config::Mysql& server_;
  const MysqlConnection::Dialect& dialect_;
};

}  // namespace idmint::stores
