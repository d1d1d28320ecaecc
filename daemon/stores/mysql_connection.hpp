#pragma once

#include <mysql.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "daemon/stores/mysql_settings.hpp"
#include "daemon/stores/sql_store.hpp"

namespace idmint::stores {

// A session with a MySQL or MariaDB server, which is opened when it is needed. A fault of the whole server is
// thrown, and ends the session.
class MysqlConnection {
 public:
  struct Result {
    std::uint64_t matched = 0;  // rows, even if they were left as they are
    std::uint64_t insert_id = 0;
    std::vector<Row> rows;
  };

  // The server turned one statement down.
  struct Refusal {
    std::size_t statement = 0;
    bool is_locked = false;       // It gave up on a lock, and may succeed when it is sent again.
    bool is_about_table = false;  // It would be the same for any row.
    StoreError error;
  };

  // A result for each statement, unless there is a refusal.
  struct Reply {
    std::vector<Result> results;
    std::optional<Refusal> refusal;

    // Throws the refusal.
    [[nodiscard]] const std::vector<Result>& value() const;
  };

  struct Dialect {
    bool is_mariadb = false;
    bool can_skip_locked = false;
    bool is_galera = false;
    // Expressions for the server's own ID, and for its cluster's. The second is empty if it is in none.
    std::string server_id;
    std::string cluster_id;

    // An expression for one value of the server's status.
    [[nodiscard]] std::string status(std::string_view name) const;
  };

  // Both must outlive it.
  MysqlConnection(Store& store, const config::Mysql& server) : store_(store), server_(server) {}

  // Runs the statements as one transaction, in one round trip. After a refusal all of it is rolled back.
  //
  // Semi-sync reports success for a commit whose wait for a replica timed out or was killed. Only the
  // server's status shows that, so it is read before and after, and such a commit is thrown as a fault.
  Reply write(const std::vector<std::string>& statements);

  // The same for statements that change nothing. A proxy that sends reads to a replica keeps a transaction on
  // the primary, so these need one too.
  Reply read(const std::vector<std::string>& statements, std::string_view isolation = {});

  // Runs a statement that can't be part of a transaction, such as CREATE TABLE.
  Reply define(const std::string& statement);

  // Asks the server anew, and throws if no write should be sent to it.
  const MysqlSettings& check_server();

  // Ends the session, since only a new one reaches the new primary.
  [[noreturn]] void fail_as_read_only();

  // As they were last seen.
  const MysqlSettings& settings();
  const Dialect& dialect();

 private:
  void connect();
  void log_in();
  std::optional<StoreError> try_to_log_in(bool uses_tls);
  void set_up_session();
  void read_and_check_settings();
  void fail_if_commits_are_stuck();
  Reply transact(const std::vector<std::string>& statements, std::string_view isolation, bool writes);
  bool roll_back();
  Reply send(const std::string& script);
  [[nodiscard]] unsigned timeout_seconds() const;
  [[noreturn]] void fail(const StoreError& error);

  Store& store_;
  const config::Mysql& server_;
  std::unique_ptr<MYSQL, decltype(&mysql_close)> mysql_{nullptr, mysql_close};
  Dialect dialect_;
  MysqlSettings settings_;
};

}  // namespace idmint::stores
