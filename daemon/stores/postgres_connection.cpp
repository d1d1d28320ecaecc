#include "daemon/stores/postgres_connection.hpp"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <map>

#include "daemon/stores/addresses.hpp"
#include "protocol/base/descriptor.hpp"

namespace idmint::stores {
namespace {

// Given no file, libpq looks for one in the user's home.
constexpr const char* no_file = "/dev/null/none";

// Before 16, libpq has no word for these.
std::string system_authorities() {
  if (const char* file = std::getenv("SSL_CERT_FILE")) return file;
  for (const char* file : {"/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"})
    if (access(file, R_OK) == 0) return file;
  return "/etc/ssl/certs/ca-certificates.crt";
}

const char* ssl_mode(const config::Store& config) {
  if (!config.tls) return config.tls_if_offered() ? "prefer" : "disable";
  return config.tls->verify == config::TlsVerify::ca ? "verify-ca" : "verify-full";
}

// Given any authorities, libpq checks the certificate even where TLS is only preferred.
std::string authorities_of(const config::Store& config) {
  if (!config.tls) return no_file;
  return config.tls->ca_file.empty() ? system_authorities() : config.tls->ca_file;
}

std::map<std::string, std::string> settings_of(const config::Store& config, const config::Postgres& server,
                                               const std::string& address, const std::string& password) {
  const config::Tls tls = config.tls.value_or(config::Tls{});
  return {{"host", server.socket.empty() ? server.host : server.socket},
          {"hostaddr", address},
          {"port", std::to_string(server.port)},
          {"dbname", server.database},
          {"user", config.user},
          {"password", password},
          {"passfile", no_file},
          {"application_name", "idmintd"},
          {"client_encoding", "UTF8"},
          {"gssencmode", "disable"},
          {"sslmode", ssl_mode(config)},
          {"sslrootcert", authorities_of(config)},
          {"sslcert", tls.cert_file.empty() ? no_file : tls.cert_file},
          {"sslkey", tls.key_file.empty() ? no_file : tls.key_file},
          {"sslcrl", no_file}};
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// libpq's further lines are guesses at the cause.
std::string first_line(std::string_view message) {
  return std::string{message.substr(0, message.find('\n'))};
}

// Where TLS is only preferred, libpq follows a failure with a try without it. Either may show the cause.
std::string failures_in(std::string_view message) {
  std::string first = first_line(message);
  const std::size_t at = message.rfind("\nconnection to server ");
  if (at == std::string_view::npos) return first;
  const std::string second = first_line(message.substr(at + 1));
  return second == first ? first : fmt::format("{}; without TLS, {}", first, second);
}

// If someone cancels a commit's wait for its standby, the commit succeeds, with only a warning.
void note_unconfirmed_commit(void* flag, const PGresult* notice) {
  const char* source = PQresultErrorField(notice, PG_DIAG_SOURCE_FUNCTION);
  if (source != nullptr && contains(source, "SyncRepWaitForLSN")) *static_cast<bool*>(flag) = true;
}

// libpq shows a login's SQLSTATE only in its verbose message, as in "FATAL:  28P01: password ...".
StoreError login_fault(const PGconn* connection) {
  const std::string error = failures_in(PQerrorMessage(connection));
  if (contains(error, ":  28P01: ") || contains(error, "authentication failed") ||
      PQconnectionNeedsPassword(connection) != 0)
    return needs_admin(fmt::format("{}{}", error, check_login));
  // A missing database may be in the middle of a restore, after which all hosts should come back together.
  const bool is_restarting = contains(error, ":  57P0") || contains(error, ":  3D000: ");
  const bool is_refusal = contains(error, ":  ") || contains(error, "certificate") ||
                          contains(error, "support SSL") || contains(error, "private key");
  return is_refusal && !is_restarting ? needs_admin(error) : StoreError::no_answer(error);
}

// Nothing unless the error keeps every write from working.
std::optional<std::string_view> fix_for_server(std::string_view state) {
  if (state == "25006") return "point the store at the primary, or make this server writable";
  if (state == "53100") return "make room on its disk";
  return std::nullopt;
}

bool is_about_a_lock(std::string_view state) { return state == "55P03" || state == "40P01"; }

// Nothing unless the error is about the statement.
std::optional<std::string> fix_for_statement(std::string_view state, const config::Store& store) {
  if (is_about_a_lock(state)) return std::string{end_the_lock};
  if (state == "42P01") return make_the_table(store);
  if (state == "42P10") return "give the table the primary key that it has in postgres.sql";
  if (state == "22001") return "use a shorter key, or widen biz_tag";
  if (state == "22003") return "max_id is at the end of its type, so widen it or move to a new counter";
  if (state == "22P05" || state == "22021") return "use a plainer key, or a database in UTF8";
  // The data, a constraint, the statement or its rights, no schema to create in, a limit on sizes, and a
  // trigger.
  for (const std::string_view kind : {"22", "23", "42", "3F", "54", "P0"})
    if (state.starts_with(kind)) return "check the table and the user's grants";
  return std::nullopt;
}

std::vector<Row> rows_of(const PGresult& result) {
  std::vector<Row> rows;
  for (int index = 0; index < PQntuples(&result); ++index) {
    Row& row = rows.emplace_back();
    for (int column = 0; column < PQnfields(&result); ++column)
      row.emplace_back(PQgetvalue(&result, index, column));
  }
  return rows;
}

}  // namespace

const std::vector<std::vector<Row>>& PostgresConnection::Reply::value() const {
  if (refusal) throw StoreError{refusal->error};
  return results;
}

// After an error, the server skips the rest of that send. Each part sets a savepoint both before and after
// itself, and the next send goes back to the latest one. That undoes a part that failed, and no other.
std::vector<PostgresConnection::Reply> PostgresConnection::transact(const std::vector<Statements>& parts,
                                                                    Millis lock_timeout) {
  if (!connection_) connect();
  const Statement savepoint{"SAVEPOINT part"};
  const Statement undo_if_failed{"ROLLBACK TO part"};
  // Whatever the role's defaults, the commit waits for the disk and any synchronous standby, and we hear the
  // warning if that wait is cut short. The last three timeouts free our locks if this host vanishes. The
  // planner's statistics may be from when the table was empty, and it would then read all of it for each key.
  const Statement settings{
      "SELECT set_config('synchronous_commit', 'on', true), "
      "set_config('client_min_messages', 'warning', true), "
      "set_config('lock_timeout', $1, true), set_config('statement_timeout', $2, true), "
      "set_config('idle_in_transaction_session_timeout', $2, true), "
      "set_config('tcp_user_timeout', $2, true), "
      "set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true)",
      {std::to_string(lock_timeout.count()), std::to_string(store_.config().timeout.count())}};

  Statements next{{"BEGIN ISOLATION LEVEL READ COMMITTED"}, settings, savepoint};
  std::vector<std::ptrdiff_t> starts;
  for (const Statements& part : parts) {
    starts.push_back(std::ssize(next));
    next.insert(next.end(), part.begin(), part.end());
    next.push_back(savepoint);
    send(next);
    next = {undo_if_failed};
  }
  send({undo_if_failed, {"COMMIT"}});

  std::vector<Reply> replies;
  for (const std::ptrdiff_t start : starts) {
    Reply& reply = replies.emplace_back(receive());
    if (std::ssize(reply.results) < start) fail(needs_admin(reply.refusal.value().error.what()));
    reply.results.erase(reply.results.begin(), reply.results.begin() + start);
  }
  // Nothing that the parts gave may be used unless it is committed.
  if (const auto refusal = receive().refusal) fail(StoreError::no_answer(refusal->error.what()));
  if (commit_is_unconfirmed_) fail(StoreError::no_answer("a commit's wait for the standby was cancelled"));
  return replies;
}

void PostgresConnection::fail_if_commits_are_stuck() {
  // Without track_activities, a transaction's age is unknown.
  send({{R"(SELECT current_setting('synchronous_standby_names') FROM pg_stat_activity
            WHERE application_name = 'idmintd' AND wait_event = 'SyncRep'
              AND coalesce(xact_start < now() - $1::int * interval '1 ms', true) LIMIT 1)",
         {std::to_string(store_.config().timeout.count() / 2)}}});
  const Reply reply = receive();
  if (reply.refusal || reply.results.at(0).empty()) return;
  fail(StoreError::no_answer(fmt::format(
      "its commits are waiting for the synchronous standby {}; bring that back, or take it out of "
      "synchronous_standby_names",
      quote(reply.results[0][0].at(0)))));
}

// What does not fit the socket stays in libpq's buffer, and goes out while replies are read.
void PostgresConnection::send(const Statements& statements) {
  for (const Statement& statement : statements) {
    std::vector<const char*> values;
    values.reserve(statement.parameters.size());
    for (const std::string& parameter : statement.parameters) values.push_back(parameter.c_str());
    if (PQsendQueryParams(connection_.get(), statement.sql.c_str(), static_cast<int>(values.size()), nullptr,
                          values.data(), nullptr, nullptr, 0) != 1)
      fail_with_last_error();
  }
  if (PQpipelineSync(connection_.get()) != 1) fail_with_last_error();
}

// The reply to one send.
PostgresConnection::Reply PostgresConnection::receive() {
  Reply reply;
  while (true) {
    const Result result = next_result();
    if (!result) fail_with_last_error();
    const ExecStatusType status = PQresultStatus(result.get());
    if (status == PGRES_PIPELINE_SYNC) return reply;
    if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK) {
      reply.results.push_back(rows_of(*result));
    } else if (status != PGRES_PIPELINE_ABORTED) {
      reply.refusal = refusal_in(*result);
    }
    // A null result ends each statement's.
    if (const Result extra = next_result()) fail_with_last_error();
  }
}

PostgresConnection::Result PostgresConnection::next_result() {
  PGconn* connection = connection_.get();
  while (PQisBusy(connection) != 0) {
    const int unsent = PQflush(connection);
    if (unsent < 0) fail_with_last_error();
    if (PQisBusy(connection) == 0) break;  // A flush also reads.
    wait_for_socket(unsent == 0 ? POLLIN : POLLIN | POLLOUT);
    if (PQconsumeInput(connection) != 1) fail_with_last_error();
  }
  return {PQgetResult(connection), PQclear};
}

PostgresConnection::Refusal PostgresConnection::refusal_in(const PGresult& result) {
  const char* state = PQresultErrorField(&result, PG_DIAG_SQLSTATE);
  const char* message = PQresultErrorField(&result, PG_DIAG_MESSAGE_PRIMARY);
  if (state == nullptr || message == nullptr) fail_with_last_error();
  const std::string answer = fmt::format("PostgreSQL answered \"{}\"", message);
  // After a failover, only a new connection reaches the new primary.
  if (const auto fix = fix_for_server(state)) fail(needs_admin(fmt::format("{}; {}", answer, *fix)));
  const auto fix = fix_for_statement(state, store_.config());
  if (!fix) fail(StoreError::no_answer(answer));
  return {is_about_a_lock(state), std::string_view{state}.starts_with("42"),
          StoreError::refused("{}; {}", answer, *fix)};
}

// libpq's blocking calls have no timeout once the connection is made, so all waiting is done here.
void PostgresConnection::wait_for_socket(short events) {
  const Millis timeout = store_.config().timeout;
  pollfd socket{.fd = PQsocket(connection_.get()), .events = events};
  int ready = 0;
  do {
    ready = poll(&socket, 1, static_cast<int>(timeout.count()));
  } while (ready < 0 && errno == EINTR);
  if (ready < 0) fail(StoreError::no_answer(error_text(errno)));
  if (ready == 0) fail(timed_out(timeout));
}

void PostgresConnection::connect() {
  connect_to_any_address(server_, [this](const std::string& address) { log_in(address); });
  fail_if_commits_are_stuck();
}

void PostgresConnection::log_in(const std::string& address) {
  const auto settings = settings_of(store_.config(), server_, address, store_.read_password());
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const auto& [key, value] : settings) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
  keys.push_back(nullptr);
  values.push_back(nullptr);
  connection_.reset(PQconnectStartParams(keys.data(), values.data(), 0));
  PGconn* connection = connection_.get();
  if (connection == nullptr) throw StoreError::no_answer("out of memory");
  PQsetErrorVerbosity(connection, PQERRORS_VERBOSE);
  commit_is_unconfirmed_ = false;
  PQsetNoticeReceiver(connection, note_unconfirmed_commit, &commit_is_unconfirmed_);

  auto step = PQstatus(connection) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING;
  while (step != PGRES_POLLING_OK) {
    if (step == PGRES_POLLING_FAILED) fail(login_fault(connection));
    wait_for_socket(step == PGRES_POLLING_READING ? POLLIN : POLLOUT);
    step = PQconnectPoll(connection);
  }
  if (PQsetnonblocking(connection, 1) != 0 || PQenterPipelineMode(connection) != 1) fail_with_last_error();
}

void PostgresConnection::fail_with_last_error() {
  fail(StoreError::no_answer(first_line(PQerrorMessage(connection_.get()))));
}

// Drops the connection, so that a late reply is never taken for the next one.
void PostgresConnection::fail(const StoreError& error) {
  connection_.reset();
  throw StoreError{error};
}

void forget_postgres_environment() {
  std::vector<std::string> names;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    if (variable.starts_with("PG")) names.emplace_back(variable.substr(0, variable.find('=')));
  }
  for (const std::string& name : names) unsetenv(name.c_str());
}

}  // namespace idmint::stores
