#include <errmsg.h>
#include <mysql.h>
#include <mysqld_error.h>
#ifdef IDMINT_CHECK_MYSQL_CERTIFICATE
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#endif

#include <algorithm>
#include <variant>
#include <vector>

#include "daemon/stores/store.hpp"
#include "protocol/base/text.hpp"

namespace idmint::stores {
namespace {

using Parameter = std::variant<std::uint64_t, std::string>;
using Row = std::vector<std::string>;
using Statement = std::unique_ptr<MYSQL_STMT, decltype(&mysql_stmt_close)>;

constexpr std::size_t max_column_bytes = 65'536;

struct Result {
  bool duplicate = false;  // an INSERT met an existing row
  std::uint64_t matched = 0;
  std::uint64_t insert_id = 0;
  std::vector<Row> rows;
};

std::uint64_t unix_ms(UnixMs time) { return static_cast<std::uint64_t>(time.time_since_epoch().count()); }

const char* or_null(const std::string& text) { return text.empty() ? nullptr : text.c_str(); }

// Nothing for an error that may pass.
std::optional<std::string_view> fix_for(unsigned code, std::string_view sql_state) {
  constexpr unsigned impossible_string_conversion = 3988;  // MySQL 8 only
  switch (code) {
    case ER_NO_SUCH_TABLE: return "create it with the mysql.sql that comes with idmint";
    case ER_DATA_TOO_LONG: return "use a shorter key, or widen biz_tag";
    case ER_CANT_AGGREGATE_2COLLATIONS:
    case ER_TRUNCATED_WRONG_VALUE_FOR_FIELD:
    case impossible_string_conversion: return "use a plainer key, or convert the table to utf8mb4";
    case ER_NO_DEFAULT_FOR_FIELD: return "give that column a default";
    case ER_LOCK_WAIT_TIMEOUT: return "end the transaction that holds the lock";
    case ER_OPTION_PREVENTS_STATEMENT: return "point the store at the primary";
    default: break;
  }
  // The data, a constraint, and the statement or its rights.
  if (sql_state.starts_with("22") || sql_state.starts_with("23") || sql_state.starts_with("42"))
    return "check the table and the user's grants";
  return std::nullopt;
}

#ifdef IDMINT_CHECK_MYSQL_CERTIFICATE
// Since 3.4, libmariadb skips the check of the server's name on a loopback address, and without a ca_file it
// may accept a certificate that no authority signed. `tls` promises both checks, so while an object of this
// class exists they are made here, before any login is sent.
class CertificateCheck {
 public:
  CertificateCheck(MYSQL& mysql, const std::string& host) : mysql_(mysql), host_(host) {
    // A libmariadb that was built on another TLS library has no OpenSSL session, and keeps its own checks.
    const char* library = "";
    mariadb_get_infov(&mysql, MARIADB_TLS_LIBRARY, static_cast<void*>(&library));
    if (!std::string_view{library}.starts_with("OpenSSL")) return;
    current = this;
    mysql_optionsv(&mysql, MARIADB_OPT_TLS_VERIFICATION_CALLBACK, &verify);
  }
  CertificateCheck(CertificateCheck&&) = delete;
  ~CertificateCheck() { current = nullptr; }

  // Why the certificate was refused, or nothing if it was not.
  [[nodiscard]] const char* fault() const { return fault_; }

 private:
  // The first members of MARIADB_TLS, whose header needs another one that is not installed.
  struct Session {
    void* data;
    void* transport;
    SSL* ssl;
  };

  static int verify(const Session* session, unsigned /*checks_asked_for*/) {
    if (current == nullptr) return 1;
    current->fault_ = current->find_fault(*session);
    // With any milder status, libmariadb would go on to log in and let the password vouch for the server.
    current->mysql_.net.tls_verify_status =
        current->fault_ ? MARIADB_TLS_VERIFY_ERROR : MARIADB_TLS_VERIFY_OK;
    return current->fault_ ? 1 : 0;
  }

  [[nodiscard]] const char* find_fault(const Session& session) const {
    if (session.transport != mysql_.net.pvio) return "this version of libmariadb does not show it";
    X509* certificate = SSL_get0_peer_certificate(session.ssl);
    if (certificate == nullptr) return "the server sent none";
    const long result = SSL_get_verify_result(session.ssl);
    if (result != X509_V_OK) return X509_verify_cert_error_string(result);
    const bool names_host = X509_check_ip_asc(certificate, host_.c_str(), 0) == 1 ||
                            X509_check_host(certificate, host_.data(), host_.size(), 0, nullptr) == 1;
    return names_host ? nullptr : "it is for another host";
  }

  // The callback takes no argument of ours, but it runs on the thread that connects.
  static inline thread_local CertificateCheck* current = nullptr;

  MYSQL& mysql_;
  const std::string& host_;
  const char* fault_ = nullptr;
};
#else
// Before 3.4, libmariadb checks the authority and the name itself, on every address.
struct CertificateCheck {
  CertificateCheck(MYSQL& /*mysql*/, const std::string& /*host*/) {}
  [[nodiscard]] static const char* fault() { return nullptr; }
};
#endif

// Counters live in Leaf's table, where max_id is the first value not given out: an add gives [old, new).
// Keys that the table's collation finds equal share a row, and so still never share a value.
class Mysql final : public Store {
 public:
  using Store::Store;

 private:
  core::Healthy probe() override {
    // With a binary log, crash recovery undoes the commits that the log is missing.
    const Result result = query(
        "SELECT 'innodb_flush_log_at_trx_commit is not 1' FROM DUAL "
        "WHERE @@innodb_flush_log_at_trx_commit NOT IN (1, 3) "
        "UNION ALL SELECT 'sync_binlog is not 1' FROM DUAL WHERE @@log_bin AND @@sync_binlog <> 1 "
        "UNION ALL SELECT CONCAT(table_name, ' is not an InnoDB table') FROM information_schema.tables "
        "WHERE table_schema = DATABASE() AND table_name IN (?, ?) AND engine <> 'InnoDB'",
        {config().table, config().nodes_table});
    return {join(texts_of(result.rows, [](const Row& row) { return row.at(0); }), ", ")};
  }

  std::optional<core::Segment> add(const core::Add& job) override {
    const auto segment = add_to_row(job.key, job.amount);
    if (segment || !job.create) return segment;
    insert_counter(job.key, 1);
    return add_to_row(job.key, job.amount);
  }

  std::optional<core::Segment> raise_counter(const core::RaiseCounter& job) override {
    const auto before = add_to_row(job.key, 0);
    if (!before && !job.create) return std::nullopt;
    if (before || insert_counter(job.key, job.above + 1).duplicate)
      query(fmt::format("UPDATE `{}` SET max_id = GREATEST(max_id, ?) WHERE biz_tag = ?", config().table),
            {job.above + 1, job.key});
    if (const auto after = add_to_row(job.key, 0)) return core::Segment{before ? before->end : 0, after->end};
    throw StoreError::refused("the table {} did not keep the row; check its biz_tag column", config().table);
  }

  core::Nodes list_nodes() override { return select_nodes("", {}); }

  core::Nodes swap_node(const core::Swap& job) override {
    const core::NodeRecord& record = job.record;
    std::vector<Parameter> values{unix_ms(record.until), record.owner, record.layouts, record.token,
                                  record.node};
    std::string sql =
        fmt::format("INSERT INTO `{}` (until_ms, owner, layouts, token, node) VALUES (?, ?, ?, ?, ?)",
                    config().nodes_table);
    if (job.expected) {
      sql = fmt::format(
          "UPDATE `{}` SET until_ms = ?, owner = ?, layouts = ?, token = ? WHERE node = ? AND until_ms = ?",
          config().nodes_table);
      values.emplace_back(unix_ms(*job.expected));
    }
    const bool swapped = query(sql, values).matched == 1;
    if (swapped && job.expected) return {record};
    // In a table without its primary key, two hosts' inserts would both succeed.
    core::Nodes stored = select_nodes(" WHERE node = ?", {record.node});
    if (stored.size() > 1)
      throw StoreError::refused("make `node` the primary key of {}", config().nodes_table);
    return stored;
  }

  std::optional<core::Segment> add_to_row(const std::string& tag, std::uint64_t amount) {
    const Result result = query(
        fmt::format("UPDATE `{}` SET max_id = LAST_INSERT_ID(max_id + ?) WHERE biz_tag = ?", config().table),
        {amount, tag});
    if (result.matched == 0) return std::nullopt;
    if (result.matched > 1)
      throw StoreError::refused("several rows match it; make biz_tag the primary key of {}", config().table);
    const std::uint64_t end = counter_value(std::to_string(result.insert_id));
    return core::Segment{end - std::min(end, amount), end};
  }

  // `step` is for Leaf, which may share the row.
  Result insert_counter(const std::string& tag, std::uint64_t first) {
    return query(fmt::format("INSERT INTO `{}` (biz_tag, max_id, step) VALUES (?, ?, 1000)", config().table),
                 {tag, first});
  }

  core::Nodes select_nodes(std::string_view where, std::vector<Parameter> values) {
    const std::string sql =
        fmt::format("SELECT node, until_ms, owner, layouts, token FROM `{}`{}", config().nodes_table, where);
    core::Nodes nodes;
    for (const Row& row : query(sql, std::move(values)).rows) {
      const auto node = to_number(row.at(0));
      const auto until = to_number(row.at(1));
      if (!node || !until || *until > unix_ms(end_of_time)) {
        throw StoreError::refused("the row of node {} in {} is malformed; correct it", row[0],
                                  config().nodes_table);
      }
      nodes.push_back({*node, UnixMs{Millis{*until}}, row.at(2), row.at(3), row.at(4)});
    }
    return nodes;
  }

  void connect() {
    const std::string& password = read_password();
    connection_.reset(mysql_init(nullptr));
    MYSQL* mysql = connection_.get();
    if (mysql == nullptr) throw StoreError::no_answer("out of memory");
    const auto seconds =
        static_cast<unsigned>(std::chrono::ceil<std::chrono::seconds>(config().timeout).count());
    for (const auto option : {MYSQL_OPT_CONNECT_TIMEOUT, MYSQL_OPT_READ_TIMEOUT, MYSQL_OPT_WRITE_TIMEOUT})
      mysql_options(mysql, option, &seconds);
    const unsigned protocol = config().socket.empty() ? MYSQL_PROTOCOL_TCP : MYSQL_PROTOCOL_SOCKET;
    const unsigned no = 0;
    mysql_options(mysql, MYSQL_OPT_PROTOCOL, &protocol);
    mysql_options(mysql, MYSQL_OPT_LOCAL_INFILE, &no);
    mysql_options(mysql, MYSQL_SET_CHARSET_NAME, "utf8mb4");
    // Without strict mode a counter at the end of its column would stay there, and give the same values
    // again. Without the lock timeouts, statements that we gave up on would pile up in the server.
    const unsigned lock_seconds = std::max(seconds - 1, 1U);
    const std::string session = fmt::format(
        "SET SESSION sql_mode = 'STRICT_ALL_TABLES', autocommit = 1, lock_wait_timeout = {}, "
        "innodb_lock_wait_timeout = {}",
        lock_seconds, lock_seconds);
    mysql_options(mysql, MYSQL_INIT_COMMAND, session.c_str());
    // Both options are always set, because since 3.4 libmariadb demands TLS unless it is told not to.
    const my_bool use_tls = config().tls ? 1 : 0;
    mysql_options(mysql, MYSQL_OPT_SSL_ENFORCE, &use_tls);
    mysql_options(mysql, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &use_tls);
    if (const auto& tls = config().tls) {
      mysql_ssl_set(mysql, or_null(tls->key_file), or_null(tls->cert_file), or_null(tls->ca_file), nullptr,
                    nullptr);
    }
    CertificateCheck certificate{*mysql, config().host};
    // CLIENT_FOUND_ROWS counts the rows that an UPDATE matched, even if it adds nothing.
    if (mysql_real_connect(mysql, or_null(config().host), or_null(config().user), password.c_str(),
                           config().database.c_str(), config().port, or_null(config().socket),
                           CLIENT_FOUND_ROWS) == nullptr) {
      if (const char* fault = certificate.fault())
        fail(fmt::format("the server's certificate was refused: {}", fault));
      const bool denied = mysql_errno(mysql) == ER_ACCESS_DENIED_ERROR;
      fail(fmt::format("{}{}", mysql_error(mysql), denied ? check_login : ""));
    }
    if (config().tls && mysql_get_ssl_cipher(mysql) == nullptr) fail("the server does not offer TLS");
  }

  Result query(const std::string& sql, std::vector<Parameter> values = {}) {
    if (!connection_) connect();
    std::vector<MYSQL_BIND> binds(values.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (auto* text = std::get_if<std::string>(&values[i])) {
        binds[i] = {.buffer = text->data(), .buffer_length = text->size(), .buffer_type = MYSQL_TYPE_STRING};
      } else {
        binds[i] = {.buffer = &std::get<std::uint64_t>(values[i]),
                    .buffer_type = MYSQL_TYPE_LONGLONG,
                    .is_unsigned = 1};
      }
    }

    Statement statement{mysql_stmt_init(connection_.get()), mysql_stmt_close};
    MYSQL_STMT* raw = statement.get();
    if (raw == nullptr) fail("out of memory");
    Result result;
    if (mysql_stmt_prepare(raw, sql.data(), sql.size()) == 0 &&
        mysql_stmt_bind_param(raw, binds.data()) == 0 && mysql_stmt_execute(raw) == 0 &&
        fetch_rows(raw, result.rows)) {
      result.matched = mysql_stmt_affected_rows(raw);
      result.insert_id = mysql_stmt_insert_id(raw);
      return result;
    }

    const unsigned code = mysql_stmt_errno(raw);
    const std::string error = mysql_stmt_error(raw);
    const std::string state = mysql_stmt_sqlstate(raw);
    statement.reset();
    if (code == ER_DUP_ENTRY) return {.duplicate = true};
    // After a failover, only a new connection reaches the new primary.
    if (code == ER_OPTION_PREVENTS_STATEMENT) connection_.reset();
    if (const auto fix = fix_for(code, state))
      throw StoreError::refused("MySQL answered \"{}\"; {}", error, *fix);
    fail(error);
  }

  static bool fetch_rows(MYSQL_STMT* statement, std::vector<Row>& rows) {
    const std::size_t columns = mysql_stmt_field_count(statement);
    if (columns == 0) return true;
    Row buffers(columns, std::string(max_column_bytes, '\0'));
    std::vector<unsigned long> lengths(columns);
    std::vector<MYSQL_BIND> binds(columns);
    for (std::size_t i = 0; i < columns; ++i) {
      binds[i] = {.length = &lengths[i],
                  .buffer = buffers[i].data(),
                  .buffer_length = max_column_bytes,
                  .buffer_type = MYSQL_TYPE_STRING};
    }
    if (mysql_stmt_bind_result(statement, binds.data()) != 0) return false;
    while (true) {
      std::ranges::fill(lengths, 0);  // a NULL leaves its length alone
      const int status = mysql_stmt_fetch(statement);
      if (status != 0 && status != MYSQL_DATA_TRUNCATED) return status == MYSQL_NO_DATA;
      Row& row = rows.emplace_back();
      for (std::size_t i = 0; i < columns; ++i) row.push_back(buffers[i].substr(0, lengths[i]));
    }
  }

  // Drops the connection, so that a late reply is never taken for the next one.
  [[noreturn]] void fail(const std::string& reason) {
    connection_.reset();
    throw StoreError::no_answer(reason);
  }

  std::unique_ptr<MYSQL, decltype(&mysql_close)> connection_{nullptr, mysql_close};
};

}  // namespace

std::unique_ptr<Store> make_mysql(const config::Store& config) {
  // Done here, as it is not safe from several stores' threads at once.
  if (mysql_library_init(0, nullptr, nullptr) != 0) throw BadInput("libmariadb cannot start");
  return std::make_unique<Mysql>(config);
}

}  // namespace idmint::stores
