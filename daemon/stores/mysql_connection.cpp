#include "daemon/stores/mysql_connection.hpp"

#include <errmsg.h>
#include <mysqld_error.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "daemon/stores/mysql_certificate.hpp"
#include "daemon/stores/mysql_greeting.hpp"

namespace idmint::stores {
namespace {

// These are MySQL's alone, so libmariadb has no names for them.
constexpr unsigned query_timeout = 3024;
constexpr unsigned lock_nowait = 3572;
constexpr unsigned check_constraint_violated = 3819;
constexpr unsigned impossible_string_conversion = 3988;
constexpr unsigned cannot_convert_string = 3854;

constexpr std::string_view usual_timeout = "SET SESSION wait_timeout = DEFAULT";

constexpr std::string_view use_the_primary = "point the store at the primary, or make this server writable";

const char* or_null(const std::string& text) { return text.empty() ? nullptr : text.c_str(); }

std::string with_fix(MYSQL* mysql, std::string_view fix) {
  return fmt::format("MySQL answered \"{}\"; {}", mysql_error(mysql), fix);
}

StoreError semi_sync_gave_up() {
  return StoreError::no_answer(fmt::format(
      "semi-sync has stopped waiting for its replica; see that one catches up, or turn semi-sync off{}",
      or_accept_data_loss));
}

StoreError login_fault(MYSQL* mysql) {
  const std::string error = mysql_error(mysql);
  switch (const unsigned code = mysql_errno(mysql)) {
    case ER_ACCESS_DENIED_ERROR: return needs_admin(fmt::format("{}{}", error, check_login));
    case ER_BAD_DB_ERROR:  // It may be in the middle of a restore, after which all hosts should come back
                           // together.
    case ER_SERVER_SHUTDOWN:
    case ER_UNKNOWN_COM_ERROR: return StoreError::no_answer(error);
    // MySQL counts these towards blocking this host (max_connect_errors).
    case CR_SSL_CONNECTION_ERROR:
    case CR_SERVER_HANDSHAKE_ERR:
    case CR_VERSION_ERROR:
    case CR_AUTH_PLUGIN_CANNOT_LOAD:
    case CR_AUTH_PLUGIN_ERR:
    case ER_HANDSHAKE_ERROR: return StoreError::no_answer(error, core::Retry::ever_more_rarely);
    default:
      // The client library's other errors are about the network. The server's are refusals of this client.
      return code >= CR_MIN_ERROR && code <= CR_MAX_ERROR ? StoreError::no_answer(error) : needs_admin(error);
  }
}

// Nothing unless the error keeps every write from working.
std::optional<std::string_view> fix_for_server(unsigned code) {
  switch (code) {
    case ER_OPTION_PREVENTS_STATEMENT:
    case ER_CANT_EXECUTE_IN_READ_ONLY_TRANSACTION:
    case ER_READ_ONLY_MODE:
    case ER_CANT_LOCK:
    case ER_OPEN_AS_READONLY: return use_the_primary;
    case ER_DISK_FULL:
    case ER_RECORD_FILE_FULL: return "make room on its disk";
    case ER_USER_LIMIT_REACHED: return "raise the user's limits";
    case ER_MUST_CHANGE_PASSWORD: return "give the user a new password";
    default: return std::nullopt;
  }
}

// A savepoint is missing only once Galera has aborted its transaction.
bool is_about_a_lock(unsigned code) {
  return code == ER_SP_DOES_NOT_EXIST || code == ER_LOCK_WAIT_TIMEOUT || code == ER_LOCK_DEADLOCK ||
         code == ER_CHECKREAD || code == ER_STATEMENT_TIMEOUT || code == query_timeout || code == lock_nowait;
}

// Nothing unless the error is about the statement.
std::optional<std::string> fix_for_statement(unsigned code, std::string_view sql_state,
                                             const config::Store& store) {
  if (is_about_a_lock(code)) return std::string{end_the_lock};
  switch (code) {
    case ER_NO_SUCH_TABLE: return make_the_table(store);
    case ER_DATA_TOO_LONG: return "use a shorter key, or widen biz_tag";
    case ER_CANT_AGGREGATE_2COLLATIONS:
    case ER_CANT_AGGREGATE_3COLLATIONS:
    case ER_CANT_AGGREGATE_NCOLLATIONS:
    case ER_TRUNCATED_WRONG_VALUE_FOR_FIELD:
    case cannot_convert_string:
    case impossible_string_conversion: return "use a plainer key, or convert the table to utf8mb4";
    case ER_NO_DEFAULT_FOR_FIELD: return "give that column a default";
    case ER_SUBQUERY_NO_1_ROW: return "make biz_tag the table's primary key";
    case ER_SIGNAL_EXCEPTION:
    case check_constraint_violated: return "check the table's triggers and constraints";
    default: break;
  }
  // The data, a constraint, and the statement or its rights.
  if (sql_state.starts_with("22") || sql_state.starts_with("23") || sql_state.starts_with("42"))
    return "check the table and the user's grants";
  return std::nullopt;
}

MysqlConnection::Dialect dialect_of(std::map<std::string, std::string> variables) {
  const std::string_view version = variables["version"];  // such as "10.11.6-MariaDB" or "8.4.2"
  const auto number_from = [&](std::size_t at) {
    int number = 0;
    std::from_chars(version.begin() + at, version.end(), number);
    return number;
  };
  const std::pair release{number_from(0), number_from(version.find('.') + 1)};
  const bool is_mariadb = version.find("MariaDB") != std::string_view::npos;
  MysqlConnection::Dialect dialect{is_mariadb, release >= (is_mariadb ? std::pair{10, 6} : std::pair{8, 0})};

  // MariaDB has had server_uid only since 2024.
  dialect.server_id = "CONCAT_WS(':', @@hostname, @@port, @@server_id)";
  for (const std::string name : {"server_uid", "server_uuid"})
    if (variables.contains(name)) dialect.server_id = "@@" + name;
  dialect.is_galera = variables["wsrep_on"] == "ON";
  if (dialect.is_galera) dialect.cluster_id = dialect.status("wsrep_cluster_state_uuid");
  if (!variables["group_replication_group_name"].empty())
    dialect.cluster_id = "@@group_replication_group_name";
  return dialect;
}

std::vector<Row> rows_of(MYSQL_RES* result) {
  std::vector<Row> rows;
  while (MYSQL_ROW columns = mysql_fetch_row(result)) {
    Row& row = rows.emplace_back();
    for (unsigned i = 0; i < mysql_num_fields(result); ++i)
      row.emplace_back(columns[i] == nullptr ? "" : columns[i], mysql_fetch_lengths(result)[i]);
  }
  return rows;
}

}  // namespace

const std::vector<MysqlConnection::Result>& MysqlConnection::Reply::value() const {
  if (refusal) throw StoreError{refusal->error};
  return results;
}

std::string MysqlConnection::Dialect::status(std::string_view name) const {
  return fmt::format("(SELECT variable_value FROM {}.global_status WHERE variable_name = '{}')",
                     is_mariadb ? "information_schema" : "performance_schema", name);
}

void MysqlConnection::fail_as_read_only() {
  fail(needs_admin(fmt::format("it is read-only; {}", use_the_primary)));
}

const MysqlConnection::Dialect& MysqlConnection::dialect() {
  if (!mysql_) connect();
  return dialect_;
}

const MysqlSettings& MysqlConnection::settings() {
  if (!mysql_) connect();
  return settings_;
}

const MysqlSettings& MysqlConnection::check_server() {
  if (mysql_) {
    read_and_check_settings();
  } else {
    connect();
  }
  return settings_;
}

MysqlConnection::Reply MysqlConnection::write(const std::vector<std::string>& statements) {
  if (!mysql_) connect();
  return transact(statements, {}, true);
}

MysqlConnection::Reply MysqlConnection::define(const std::string& statement) {
  if (!mysql_) connect();
  return send(statement);
}

MysqlConnection::Reply MysqlConnection::read(const std::vector<std::string>& statements,
                                             std::string_view isolation) {
  if (!mysql_) connect();
  return transact(statements, isolation, false);
}

// A refusal leaves the transaction open until our ROLLBACK comes. If this host vanishes just then, the short
// wait_timeout frees the locks.
//
// When Galera aborts a transaction for another node's, it runs the rest of the query all the same, and
// reports the abort only in place of the last result. The savepoint keeps that rest from being committed.
MysqlConnection::Reply MysqlConnection::transact(const std::vector<std::string>& statements,
                                                 std::string_view isolation, bool writes) {
  const bool checks_acknowledgement =
      writes && settings_.uses_semi_sync() && !store_.config().accept_data_loss;
  std::vector<std::string> opening{"START TRANSACTION",
                                   fmt::format("SET SESSION wait_timeout = {}", timeout_seconds())};
  if (!isolation.empty())
    opening.insert(opening.begin(), fmt::format("SET TRANSACTION ISOLATION LEVEL {}", isolation));
  std::vector<std::string> closing{"COMMIT", std::string{usual_timeout}};
  if (writes && dialect_.is_galera) {
    opening.emplace_back("SAVEPOINT whole");
    closing.insert(closing.begin(), "RELEASE SAVEPOINT whole");
  }
  if (checks_acknowledgement) {
    opening.emplace_back(MysqlSettings::show_status);
    closing.emplace_back(MysqlSettings::show_status);
  }
  Reply reply =
      send(fmt::format("{};\n{};\n{}", join(opening, "; "), join(statements, ";\n"), join(closing, "; ")));
  if (reply.refusal) {
    // What came after the COMMIT is not a refusal of the transaction, unless it is such an abort.
    const bool is_after_commit = reply.refusal->statement > opening.size() + statements.size();
    if ((is_after_commit && !(dialect_.is_galera && reply.refusal->is_locked)) || !roll_back())
      fail(StoreError::no_answer(reply.refusal->error.what()));
    // A fault in the opening or in the COMMIT is attributed to the statement next to it.
    std::size_t& statement = reply.refusal->statement;
    statement = std::min(statement - std::min(statement, opening.size()), statements.size() - 1);
    return {.refusal = reply.refusal};
  }
  if (reply.results.size() != opening.size() + statements.size() + closing.size())
    fail(needs_admin(
        "the server did not answer each statement; a proxy in front of it must allow several in one query"));
  if (checks_acknowledgement) {
    settings_.read(reply.results.at(opening.size() - 1).rows);
    const std::string unacknowledged_before = settings_.unacknowledged_commits();
    settings_.read(reply.results.back().rows);
    if (settings_.has_fallen_back() || settings_.unacknowledged_commits() != unacknowledged_before)
      fail(semi_sync_gave_up());
  }
  reply.results.erase(reply.results.begin(), reply.results.begin() + std::ssize(opening));
  reply.results.resize(statements.size());
  return reply;
}

// Galera turns the first ROLLBACK down if it has aborted the transaction meanwhile.
bool MysqlConnection::roll_back() {
  const std::string script = fmt::format("ROLLBACK; {}", usual_timeout);
  const auto refusal = send(script).refusal;
  return !refusal || (refusal->is_locked && !send(script).refusal);
}

MysqlConnection::Reply MysqlConnection::send(const std::string& script) {
  MYSQL* mysql = mysql_.get();
  Reply reply;
  int status = mysql_real_query(mysql, script.data(), script.size());
  while (status == 0) {
    const std::unique_ptr<MYSQL_RES, decltype(&mysql_free_result)> rows{mysql_store_result(mysql),
                                                                        mysql_free_result};
    if (!rows && mysql_field_count(mysql) != 0) break;
    reply.results.push_back({mysql_affected_rows(mysql), mysql_insert_id(mysql),
                             rows ? rows_of(rows.get()) : std::vector<Row>{}});
    if (mysql_more_results(mysql) == 0) return reply;
    status = mysql_next_result(mysql);
  }

  const unsigned code = mysql_errno(mysql);
  // After a failover, only a new connection reaches the new primary.
  if (const auto fix = fix_for_server(code)) fail(needs_admin(with_fix(mysql, *fix)));
  const auto fix = fix_for_statement(code, mysql_sqlstate(mysql), store_.config());
  if (!fix) fail(StoreError::no_answer(mysql_error(mysql)));
  reply.refusal = {reply.results.size(), is_about_a_lock(code), code == ER_NO_SUCH_TABLE,
                   StoreError{StoreError::Kind::refused, with_fix(mysql, *fix)}};
  return reply;
}

void MysqlConnection::connect() {
  log_in();
  try {
    set_up_session();
    read_and_check_settings();
  } catch (const StoreError& error) {
    fail(error.kind == StoreError::Kind::refused ? needs_admin(error.what()) : error);
  }
}

void MysqlConnection::read_and_check_settings() {
  const Reply shown = transact({MysqlSettings::show_variables, MysqlSettings::show_status}, {}, false);
  settings_ = {};
  for (const Result& result : shown.value()) settings_.read(result.rows);
  // read_only doesn't apply to a user with enough rights.
  if (settings_.is_read_only()) fail_as_read_only();
  if (const auto fault = settings_.replication_fault(); fault && !store_.config().accept_data_loss)
    fail(StoreError::no_answer(fmt::format("{}{}", *fault, or_accept_data_loss)));
  if (settings_.uses_semi_sync()) fail_if_commits_are_stuck();
}

// A commit goes on waiting for its replica once its client has left. Each further try would leave another
// thread waiting, until the server had no connections left for its apps.
void MysqlConnection::fail_if_commits_are_stuck() {
  constexpr std::size_t user = 1;
  constexpr std::size_t seconds = 5;
  constexpr std::size_t statement = 7;
  const Reply threads = transact({"SHOW PROCESSLIST"}, {}, false);
  for (const Row& thread : threads.value().at(0).rows) {
    const bool is_ours = store_.config().user.empty() || thread.at(user) == store_.config().user;
    if (is_ours && thread.at(statement).starts_with("COMMIT") &&
        to_number(thread.at(seconds)).value_or(0) * 2 >= timeout_seconds()) {
      fail(StoreError::no_answer(
          "its commits are waiting for a semi-sync replica; bring one back, or turn semi-sync off"));
    }
  }
}

void MysqlConnection::log_in() {
  const config::Store& config = store_.config();
  const bool prefers_tls = config.tls_if_offered() && server_.socket.empty();
  std::optional<StoreError> fault = try_to_log_in(prefers_tls || config.tls);
  // An old server may offer only versions of TLS that this host no longer speaks.
  if (fault && prefers_tls && mysql_errno(mysql_.get()) == CR_SSL_CONNECTION_ERROR)
    fault = try_to_log_in(false);
  if (fault) fail(*fault);
}

std::optional<StoreError> MysqlConnection::try_to_log_in(bool uses_tls) {
  const config::Store& config = store_.config();
  const std::string& password = store_.read_password();
  mysql_.reset(mysql_init(nullptr));
  MYSQL* mysql = mysql_.get();
  if (mysql == nullptr) throw StoreError::no_answer("out of memory");
  const unsigned seconds = timeout_seconds();
  for (const auto option : {MYSQL_OPT_CONNECT_TIMEOUT, MYSQL_OPT_READ_TIMEOUT, MYSQL_OPT_WRITE_TIMEOUT})
    mysql_options(mysql, option, &seconds);
  const unsigned protocol = server_.socket.empty() ? MYSQL_PROTOCOL_TCP : MYSQL_PROTOCOL_SOCKET;
  const unsigned no = 0;
  mysql_options(mysql, MYSQL_OPT_PROTOCOL, &protocol);
  mysql_options(mysql, MYSQL_OPT_LOCAL_INFILE, &no);
  mysql_options(mysql, MYSQL_SET_CHARSET_NAME, "utf8mb4");
  // Both options are always set, because since 3.4 libmariadb demands TLS unless it is told not to.
  const bool checks_name = config.tls && config.tls->verify == config::TlsVerify::full;
  const my_bool enforce = uses_tls ? 1 : 0;
  const my_bool verify = checks_name || (config.tls && !libmariadb_always_checks_authority()) ? 1 : 0;
  mysql_options(mysql, MYSQL_OPT_SSL_ENFORCE, &enforce);
  mysql_options(mysql, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &verify);
  std::optional<CertificateCheck> certificate;
  if (const auto& tls = config.tls) {
    mysql_ssl_set(mysql, or_null(tls->key_file), or_null(tls->cert_file), or_null(tls->ca_file), nullptr,
                  nullptr);
    certificate.emplace(*mysql, server_.host, checks_name);
  }
  std::optional<GreetingCheck> greeting;
  if (server_.socket.empty()) greeting.emplace(*mysql, config.tls.has_value());

  // CLIENT_FOUND_ROWS counts the rows that an UPDATE matched, even if it adds nothing.
  const bool is_logged_in =
      mysql_real_connect(mysql, or_null(server_.host), or_null(config.user), password.c_str(),
                         server_.database.c_str(), server_.port, or_null(server_.socket),
                         CLIENT_FOUND_ROWS | CLIENT_MULTI_STATEMENTS) != nullptr;
  if (is_logged_in ? config.tls && mysql_get_ssl_cipher(mysql) == nullptr
                   : greeting && greeting->found_no_tls()) {
    return StoreError::no_answer("the server does not offer TLS; turn that on, or remove `tls`",
                                 core::Retry::ever_more_rarely);
  }
  if (is_logged_in) return std::nullopt;
  if (const char* fault = certificate ? certificate->fault() : nullptr) {
    return StoreError::no_answer(fmt::format("the server's certificate was refused: {}", fault),
                                 core::Retry::ever_more_rarely);
  }
  return login_fault(mysql);
}

void MysqlConnection::set_up_session() {
  const Reply shown = send(
      "SHOW VARIABLES WHERE Variable_name IN ('version', 'wsrep_on', 'log_bin', 'binlog_format', "
      "'server_uid', 'server_uuid', 'group_replication_group_name')");
  std::map<std::string, std::string> variables;
  for (const Row& row : shown.value().at(0).rows) variables[row.at(0)] = row.at(1);
  dialect_ = dialect_of(variables);

  // Without strict mode a counter at the end of its column would stay there, and give the same values again.
  // Without the timeouts, statements that we gave up on would pile up in the server, and keep their locks.
  std::string script = fmt::format(
      "SET SESSION sql_mode = 'STRICT_ALL_TABLES', lock_wait_timeout = {0}, "
      "innodb_lock_wait_timeout = {0}, net_write_timeout = {1}",
      std::max(timeout_seconds() - 1, 1U), timeout_seconds());
  // A Galera node that lags would show an old counter, which looks like a loss. This makes it catch up first.
  if (dialect_.is_galera) script += ", wsrep_sync_wait = 7";
  // With autocommit, Galera takes the statement after an abort for the one that was aborted. It runs that
  // again, and reports success for a transaction that it has rolled back.
  script += dialect_.is_galera ? ", autocommit = 0, wsrep_retry_autocommit = 0" : ", autocommit = 1";
  // Under REPEATABLE READ, looking for a missing row locks the gap in which other hosts want to make it. But
  // a binary log of statements allows nothing weaker.
  const bool logs_statements = variables["log_bin"] == "ON" && variables["binlog_format"] == "STATEMENT";
  script += fmt::format("; SET SESSION TRANSACTION ISOLATION LEVEL {}",
                        logs_statements ? "REPEATABLE READ" : "READ COMMITTED");
  if (const auto refusal = send(script).refusal) throw StoreError{refusal->error};
}

unsigned MysqlConnection::timeout_seconds() const {
  return static_cast<unsigned>(std::chrono::ceil<std::chrono::seconds>(store_.config().timeout).count());
}

// Drops the connection, so that a late reply is never taken for the next one.
void MysqlConnection::fail(const StoreError& error) {
  mysql_.reset();
  throw StoreError{error};
}

}  // namespace idmint::stores
