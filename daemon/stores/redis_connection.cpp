#include "daemon/stores/redis_connection.hpp"

#ifdef IDMINT_WITH_REDIS_TLS
#include <hiredis/hiredis_ssl.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#endif

#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "daemon/stores/addresses.hpp"
#include "protocol/base/descriptor.hpp"

namespace idmint::stores {
namespace {

// The fault of the whole server that an error shows, or nothing if it is about one command.
std::optional<StoreError> server_fault(const std::string& error) {
  const std::string_view code = code_of(error);
  const auto with_fix = [&](std::string_view fix) {
    // The advice that comes with DENIED fills a page.
    return needs_admin(fmt::format("Redis answered \"{}\"; {}", error.substr(0, 300), fix));
  };
  if (code == "NOAUTH") return with_fix("it wants a password, so set password_file or password_credential");
  if (code == "DENIED") return with_fix("give Redis a password");
  if (code == "READONLY" || code == "MASTERDOWN") return with_fix("point the store at the primary");
  if (code == "MOVED" || code == "CLUSTERDOWN") return with_fix("use a single Redis, not a Redis Cluster");
  if (code == "OOM") return with_fix("raise maxmemory, or delete past days' counters");
  if (code == "MISCONF") return with_fix("see to its disk");
  if (code == "NOREPLICAS") return with_fix("bring its replicas back, or lower min-replicas-to-write");
  if (error.starts_with("ERR max number of clients")) return with_fix("raise maxclients");
  if (code == "LOADING" || code == "BUSY") return StoreError::no_answer(error);
  return std::nullopt;
}

#ifdef IDMINT_WITH_REDIS_TLS
// hiredis's own helper checks who signed the certificate, but not whose name is on it.
void start_tls(redisContext& context, const std::string& host, const config::Tls& tls, Millis timeout) {
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> settings{SSL_CTX_new(TLS_client_method()),
                                                                   SSL_CTX_free};
  SSL_CTX* raw = settings.get();
  const bool loaded =
      raw != nullptr &&
      (tls.ca_file.empty() ? SSL_CTX_set_default_verify_paths(raw)
                           : SSL_CTX_load_verify_locations(raw, tls.ca_file.c_str(), nullptr)) == 1 &&
      (tls.cert_file.empty() ||
       (SSL_CTX_use_certificate_chain_file(raw, tls.cert_file.c_str()) == 1 &&
        SSL_CTX_use_PrivateKey_file(raw, tls.key_file.c_str(), SSL_FILETYPE_PEM) == 1));
  if (!loaded) throw needs_admin("cannot load the files under `tls`; check that they are in PEM format");
  SSL_CTX_set_verify(raw, SSL_VERIFY_PEER, nullptr);

  std::unique_ptr<SSL, decltype(&SSL_free)> session{SSL_new(raw), SSL_free};
  if (!session) throw StoreError::no_answer("cannot start TLS");
  X509_VERIFY_PARAM* checks = SSL_get0_param(session.get());
  const bool is_address = X509_VERIFY_PARAM_set1_ip_asc(checks, host.c_str()) == 1;
  if (!is_address && (SSL_set1_host(session.get(), host.c_str()) != 1 ||
                      SSL_ctrl(session.get(), SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name,
                               const_cast<char*>(host.c_str())) != 1)) {
    throw StoreError::no_answer("cannot start TLS for that host name");
  }
  if (tls.verify == config::TlsVerify::ca) {
    X509_VERIFY_PARAM_set1_ip(checks, nullptr, 0);
    X509_VERIFY_PARAM_set1_host(checks, nullptr, 0);
  }
  errno = 0;
  if (redisInitiateSSL(&context, session.get()) != REDIS_OK) {
    // hiredis describes a handshake that timed out as an OpenSSL error with no reason.
    if (errno == EAGAIN) throw timed_out(timeout);
    throw needs_admin(context.errstr);
  }
  static_cast<void>(session.release());  // the context owns it now
}
#endif

}  // namespace

std::string text_of(const redisReply& reply) {
  if (reply.type == REDIS_REPLY_INTEGER) return std::to_string(reply.integer);
  return reply.str == nullptr ? std::string{} : std::string{reply.str, reply.len};
}

std::string_view info_field(std::string_view info, std::string_view name) {
  const std::size_t at = info.find(fmt::format("\n{}:", name));
  if (at == std::string_view::npos) return {};
  info.remove_prefix(at + name.size() + 2);
  return info.substr(0, info.find('\r'));
}

// Redis 6 puts that of a script's command, after a dash, inside its own text.
std::string_view code_of(std::string_view error) {
  if (const std::size_t at = error.find(": -");
      (error.starts_with("ERR Error running script") || error.starts_with("@user_script")) &&
      at != std::string_view::npos)
    error.remove_prefix(at + 3);
  return error.substr(0, error.find(' '));
}

void throw_if_error(const redisReply& reply) {
  if (reply.type == REDIS_REPLY_ERROR)
    throw StoreError::refused("Redis answered \"{}\"; check the key, and the server's settings",
                              text_of(reply));
}

void RedisConnection::connect(const std::string& address) {
  const auto milliseconds = store_.config().timeout.count();
  const timeval timeout{milliseconds / 1000, milliseconds % 1000 * 1000};
  context_.reset(server_.socket.empty() ? redisConnectWithTimeout(address.c_str(), server_.port, timeout)
                                        : redisConnectUnixWithTimeout(server_.socket.c_str(), timeout));
  if (!context_ || context_->err != 0 || redisSetTimeout(context_.get(), timeout) != REDIS_OK)
    fail(connection_fault());
  try {
#ifdef IDMINT_WITH_REDIS_TLS
    if (const auto& tls = store_.config().tls)
      start_tls(*context_, server_.host, *tls, store_.config().timeout);
#endif
    log_in();
    if (server_.database) call({"SELECT", std::to_string(*server_.database)});
    buffer({"INFO"});
    receive_info();
  } catch (const StoreError& error) {
    fail(error.kind == StoreError::Kind::refused ? needs_admin(error.what()) : error);
  } catch (const std::exception& error) {
    fail(StoreError::no_answer(error.what()));
  }
}

void RedisConnection::log_in() {
  const std::string& password = store_.read_password();
  if (store_.config().user.empty() && password.empty()) return;
  buffer(store_.config().user.empty() ? Command{"AUTH", password}
                                      : Command{"AUTH", store_.config().user, password});
  const RedisReply reply = receive();
  if (reply->type != REDIS_REPLY_ERROR) return;
  // Any other error may quote a part of the password, which can't be recognised and hidden.
  const std::string error = text_of(*reply);
  const bool can_show = code_of(error) == "WRONGPASS" || error.starts_with("ERR AUTH <password> called");
  fail(needs_admin(fmt::format("Redis refused the login{}{}", can_show ? ": " + error : "", check_login)));
}

std::optional<std::string> RedisConnection::receive_info() {
  const RedisReply reply = receive();
  if (reply->type == REDIS_REPLY_ERROR) return std::nullopt;
  std::string info = text_of(*reply);
  if (info_field(info, "role") == "slave")
    fail(needs_admin("it is a replica; point the store at the primary"));
  return info;
}

RedisReply RedisConnection::call(const Command& command) {
  buffer(command);
  RedisReply reply = receive();
  throw_if_error(*reply);
  return reply;
}

void RedisConnection::send(const Command& command) {
  if (!context_) connect_to_any_address(server_, [this](const std::string& address) { connect(address); });
  buffer(command);
}

void RedisConnection::buffer(const Command& command) {
  std::vector<const char*> starts;
  std::vector<std::size_t> lengths;
  for (const std::string& word : command) {
    starts.push_back(word.data());
    lengths.push_back(word.size());
  }
  const int count = static_cast<int>(command.size());
  if (redisAppendCommandArgv(context_.get(), count, starts.data(), lengths.data()) != REDIS_OK)
    fail(connection_fault());
}

RedisReply RedisConnection::receive() {
  void* raw = nullptr;
  if (redisGetReply(context_.get(), &raw) != REDIS_OK) fail(connection_fault());
  RedisReply reply{static_cast<redisReply*>(raw), freeReplyObject};
  fail_if_server_fault(*reply);
  return reply;
}

void RedisConnection::fail_if_server_fault(const redisReply& reply) {
  if (reply.type != REDIS_REPLY_ERROR) return;
  if (const auto fault = server_fault(text_of(reply))) fail(*fault);
}

StoreError RedisConnection::connection_fault() const {
  if (!context_) return StoreError::no_answer("out of memory");
  const std::string reason = context_->errstr;
  if (reason == error_text(EAGAIN)) return timed_out(store_.config().timeout);
  // A Redis that turns a client away says why and hangs up, which can be before our first command is out.
  if (reason == error_text(EPIPE) && !store_.config().tls) {
    std::array<char, 512> buffer{};
    recv(context_->fd, buffer.data(), buffer.size() - 1, MSG_DONTWAIT);
    const std::string last_words = buffer.data();
    if (last_words.starts_with('-')) {
      if (auto fault = server_fault(last_words.substr(1, last_words.find('\r') - 1))) return *fault;
    }
  }
  return StoreError::no_answer(reason);
}

// Drops the connection, so that a late reply is never taken for the next one.
void RedisConnection::fail(const StoreError& error) {
  context_.reset();
  throw StoreError{error};
}

}  // namespace idmint::stores
