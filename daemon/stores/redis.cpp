#include <hiredis/hiredis.h>
#ifdef IDMINT_WITH_REDIS_TLS
#include <hiredis/hiredis_ssl.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#endif

#include <algorithm>
#include <cerrno>
#include <vector>

#include "daemon/stores/store.hpp"
#include "protocol/base/descriptor.hpp"
#include "protocol/base/text.hpp"

namespace idmint::stores {
namespace {

// Lua rounds integers above 2^53, so values pass through these scripts only as text.
// A negative counter is left alone, or retries would walk it up to 0 and start the sequence again.
constexpr std::string_view add_to_existing = R"(
local held = redis.call('GET', KEYS[1])
if not held or held:sub(1, 1) == '-' then return held end
redis.call('INCRBY', KEYS[1], ARGV[1])
return redis.call('GET', KEYS[1]))";

// It gives the value before, which is empty if there was none, and the value after.
constexpr std::string_view raise_to = R"(
local before, least = redis.call('GET', KEYS[1]), ARGV[1]
if not before and ARGV[2] ~= 'create' then return nil end
redis.call('INCRBY', KEYS[1], 0)
local held = before or '0'
if held:sub(1, 1) == '-' or #held < #least or (#held == #least and held < least) then
  redis.call('SET', KEYS[1], least)
  held = least
end
return {before or '', held})";

using Context = std::unique_ptr<redisContext, decltype(&redisFree)>;
using RedisReply = std::unique_ptr<redisReply, decltype(&freeReplyObject)>;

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
  if (!loaded) throw StoreError::no_answer("cannot load the files under `tls`");
  SSL_CTX_set_verify(raw, SSL_VERIFY_PEER, nullptr);

  std::unique_ptr<SSL, decltype(&SSL_free)> session{SSL_new(raw), SSL_free};
  if (!session) throw StoreError::no_answer("cannot start TLS");
  const bool is_address = X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session.get()), host.c_str()) == 1;
  if (!is_address && (SSL_set1_host(session.get(), host.c_str()) != 1 ||
                      SSL_ctrl(session.get(), SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name,
                               const_cast<char*>(host.c_str())) != 1)) {
    throw StoreError::no_answer("cannot start TLS for that host name");
  }
  errno = 0;
  if (redisInitiateSSL(&context, session.get()) != REDIS_OK) {
    // hiredis describes a handshake that timed out as an OpenSSL error with no reason.
    throw StoreError::no_answer(errno == EAGAIN ? "no answer within " + format_duration(timeout)
                                                : context.errstr);
  }
  static_cast<void>(session.release());  // the context owns it now
}
#endif

// A counter's value is the highest one given out, as for apps that INCR it: an add gives (old, new].
class Redis final : public Store {
 public:
  using Store::Store;

 private:
  core::Healthy probe() override {
    if (context_) {
      risk_ = find_risk();
    } else {
      connect();
    }
    return {risk_};
  }

  std::optional<core::Segment> add(const core::Add& job) override {
    if (!context_) connect();
    if (job.needs_durability && !risk_.empty()) risk_ = find_risk();  // it may have been put right
    if (job.needs_durability && !risk_.empty()) {
      throw StoreError::refused(
          "this Redis can lose acknowledged writes ({}), so correct that, or set "
          "`accept_data_loss: true` on the store",
          risk_);
    }
    const std::string amount = std::to_string(job.amount);
    const RedisReply reply = job.create ? call({"INCRBY", job.key, amount})
                                        : call({"EVAL", add_to_existing, "1", job.key, amount});
    if (reply->type == REDIS_REPLY_NIL) return std::nullopt;
    const std::uint64_t end = counter_value(text_of(*reply)) + 1;
    return core::Segment{end - std::min(end, job.amount), end};
  }

  std::optional<core::Segment> raise_counter(const core::RaiseCounter& job) override {
    if (!context_) connect();
    const RedisReply reply =
        call({"EVAL", raise_to, "1", job.key, std::to_string(job.above), job.create ? "create" : "existing"});
    if (reply->elements != 2) return std::nullopt;
    const auto before = to_number(text_of(*reply->element[0]));
    return core::Segment{before ? *before + 1 : 0, counter_value(text_of(*reply->element[1])) + 1};
  }

  core::Nodes list_nodes() override {
    throw StoreError::refused("Redis keeps no node numbers; use etcd or MySQL");
  }
  core::Nodes swap_node(const core::Swap& /*job*/) override { return list_nodes(); }

  void connect() {
    const auto milliseconds = config().timeout.count();
    const timeval timeout{milliseconds / 1000, milliseconds % 1000 * 1000};
    context_.reset(config().socket.empty()
                       ? redisConnectWithTimeout(config().host.c_str(), config().port, timeout)
                       : redisConnectUnixWithTimeout(config().socket.c_str(), timeout));
    if (!context_ || context_->err != 0 || redisSetTimeout(context_.get(), timeout) != REDIS_OK) fail();
    try {
#ifdef IDMINT_WITH_REDIS_TLS
      if (const auto& tls = config().tls) start_tls(*context_, config().host, *tls, config().timeout);
#endif
      log_in();
      if (!config().database.empty()) call({"SELECT", config().database});
      risk_ = find_risk();
    } catch (const std::exception& error) {
      context_.reset();
      throw StoreError::no_answer(error.what());
    }
  }

  void log_in() {
    const std::string& password = read_password();
    try {
      if (!config().user.empty()) {
        call({"AUTH", config().user, password});
      } else if (!password.empty()) {
        call({"AUTH", password});
      }
    } catch (const StoreError& error) {
      if (error.kind != StoreError::Kind::refused) throw;
      // Its own words may hold a part of the password, which can't be recognised and hidden.
      fail(fmt::format("Redis refused the login{}", check_login));
    }
  }

  std::string find_risk() {
    std::vector<std::string> risks;
    try {
      const std::string info = text_of(*call({"INFO"}));
      if (info_field(info, "role") == "slave") fail("it is a replica; point the store at the primary");
      if (info_field(info, "aof_enabled") != "1") risks.emplace_back("appendonly is not yes");
      // Until the first rewrite has ended, there is no file that a restart would read.
      const bool rewriting = info_field(info, "aof_rewrite_in_progress") == "1" ||
                             info_field(info, "aof_rewrite_scheduled") == "1";
      if (rewriting && info_field(info, "aof_base_size") == "0")
        risks.emplace_back("its first append-only file is still being written");
      if (info_field(info, "maxmemory_policy").starts_with("allkeys"))
        risks.emplace_back("maxmemory-policy evicts any key");
      if (info_field(info, "connected_slaves") != "0" || info_field(info, "cluster_enabled") == "1") {
        risks.emplace_back("a replica that takes over may be behind");
      } else if (info_field(info, "repl_backlog_active") == "1" || info_field(info, "sync_full") != "0" ||
                 info_field(info, "sync_partial_ok") != "0" ||
                 info_field(info, "master_replid2").find_first_not_of('0') != std::string_view::npos) {
        // connected_slaves counts only the replicas that are up, and one that is down is further behind
        // still. The backlog goes after an hour, and the counts of syncs stay.
        risks.emplace_back(
            "it has had a replica or been one, and a replica that takes over may be behind; if there is "
            "none, or it was a `redis-cli --rdb` backup, restart Redis");
      }
      if (setting("appendfsync") != "always") risks.emplace_back("appendfsync is not always");
      if (setting("no-appendfsync-on-rewrite") == "yes")
        risks.emplace_back("no-appendfsync-on-rewrite is yes");
    } catch (const StoreError& error) {
      if (error.kind != StoreError::Kind::refused) throw;
      risks.emplace_back("INFO or CONFIG GET is not allowed, so its settings are unknown");
    }
    return join(risks, ", ");
  }

  std::string setting(std::string_view name) {
    const RedisReply reply = call({"CONFIG", "GET", name});
    return reply->elements == 2 ? text_of(*reply->element[1]) : "";
  }

  RedisReply call(std::initializer_list<std::string_view> words) {
    std::vector<const char*> starts;
    std::vector<std::size_t> lengths;
    for (const std::string_view word : words) {
      starts.push_back(word.data());  // NOLINT(bugprone-suspicious-stringview-data-usage): its length follows
      lengths.push_back(word.size());
    }
    void* raw =
        redisCommandArgv(context_.get(), static_cast<int>(words.size()), starts.data(), lengths.data());
    RedisReply reply{static_cast<redisReply*>(raw), freeReplyObject};
    if (!reply) fail();
    if (reply->type != REDIS_REPLY_ERROR) return reply;

    const std::string error = text_of(*reply);
    if (error.starts_with("NOAUTH")) fail("Redis wants a password; set password_file or password_credential");
    if (error.starts_with("MOVED"))
      throw StoreError::refused("this is a Redis Cluster; use a single Redis instead");
    for (const std::string_view passing : {"LOADING", "READONLY", "BUSY", "CLUSTERDOWN", "MASTERDOWN"})
      if (error.starts_with(passing)) fail(error);
    throw StoreError::refused("Redis answered \"{}\"; check the key, and the server's settings", error);
  }

  // Drops the connection, so that a late reply is never taken for the next one.
  [[noreturn]] void fail(std::string reason = {}) {
    if (reason.empty()) reason = context_ ? context_->errstr : "out of memory";
    if (reason == error_text(EAGAIN)) reason = "no answer within " + format_duration(config().timeout);
    context_.reset();
    throw StoreError::no_answer(reason);
  }

  Context context_{nullptr, redisFree};
  std::string risk_;
};

}  // namespace

std::unique_ptr<Store> make_redis(const config::Store& config) {
#ifndef IDMINT_WITH_REDIS_TLS
  if (config.tls) {
    throw BadInput(
        "this idmintd was built with a hiredis that has no TLS; build it with hiredis 1.0 or later "
        "and hiredis_ssl, or reach Redis through a local TLS tunnel");
  }
#endif
  return std::make_unique<Redis>(config);
}

}  // namespace idmint::stores
