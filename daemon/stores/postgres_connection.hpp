#pragma once

#include <libpq-fe.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "daemon/stores/sql_store.hpp"

namespace idmint::stores {

// A session with a PostgreSQL server, which is opened when it is needed. A fault of the whole server is
// thrown, and ends the session.
//
// A pooler may give each transaction another server process. So nothing is set for the session, and no
// statement is prepared under a name.
class PostgresConnection {
 public:
  struct Statement {
    std::string sql;
    std::vector<std::string> parameters;
  };
  using Statements = std::vector<Statement>;

  struct Refusal {
    bool is_locked = false;       // It gave up on a lock, and may succeed when it is sent again.
    bool is_about_table = false;  // It would be the same for any row.
    StoreError error;
  };

  // The rows of each statement, unless there is a refusal.
  struct Reply {
    std::vector<std::vector<Row>> results;
    std::optional<Refusal> refusal;

    // Throws the refusal.
    [[nodiscard]] const std::vector<std::vector<Row>>& value() const;
  };

  // Both must outlive it.
  PostgresConnection(Store& store, const config::Postgres& server) : store_(store), server_(server) {}

  // Runs all parts in one transaction and one round trip, and gives a reply for each. A part that is refused
  // is undone, and the others are committed. No statement waits longer than `lock_timeout` for a lock.
  std::vector<Reply> transact(const std::vector<Statements>& parts, Millis lock_timeout);

  // A commit waits for its synchronous standby for ever, even once its client has left. Each further try
  // would leave another process waiting, until the server had no connections left for its apps. So this fails
  // while any daemon's commit is stuck, and a new connection does nothing else first. It must be connected.
  void fail_if_commits_are_stuck();

 private:
  using Result = std::unique_ptr<PGresult, decltype(&PQclear)>;

  void connect();
  void log_in(const std::string& address);
  void send(const Statements& statements);
  Reply receive();
  Result next_result();
  void wait_for_socket(short events);
  [[nodiscard]] Refusal refusal_in(const PGresult& result);
  [[noreturn]] void fail_with_last_error();
  [[noreturn]] void fail(const StoreError& error);

  Store& store_;
  const config::Postgres& server_;
  bool commit_is_unconfirmed_ = false;
  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_{nullptr, PQfinish};
};

// libpq takes any setting that it is not given from a variable whose name starts with PG, and has no switch
// against that. This removes them from the process's environment.
void forget_postgres_environment();

}  // namespace idmint::stores
