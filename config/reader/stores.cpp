#include "config/reader/parts.hpp"

#include <algorithm>
#include <array>

#include "protocol/base/text.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::config {
namespace {

constexpr std::size_t max_stores = 32;  // each has a thread

void allow_keys(const Section& section, std::initializer_list<std::string> own) {
  std::vector<std::string> keys{"type", "user",    "password_file", "password_credential",
                                "tls",  "timeout", "heartbeat",     "failover"};
  keys.insert(keys.end(), own);
  section.allow_only(keys);
}

void read_text(const Section& section, std::string_view key, std::string& into) {
  if (const auto entry = section.find(key)) into = entry->line_of_text();
}

// A table's name can't be a bound parameter, so only plain ones are taken.
void read_table_name(const Section& section, std::string_view key, std::string& into) {
  const auto entry = section.find(key);
  if (!entry) return;
  into = entry->text();
  const auto is_plain = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
  };
  if (!std::ranges::all_of(into, is_plain)) entry->refuse("use only ASCII letters, digits and _");
}

std::optional<Tls> read_tls(const Section& section) {
  if (!section.is_map()) return section.flag() ? std::optional{Tls{}} : std::nullopt;
  section.allow_only({"ca_file", "cert_file", "key_file", "verify"});
  Tls tls;
  read_text(section, "ca_file", tls.ca_file);
  read_text(section, "cert_file", tls.cert_file);
  read_text(section, "key_file", tls.key_file);
  if (tls.cert_file.empty() != tls.key_file.empty())
    section.refuse("give both cert_file and key_file, or neither");
  if (const auto entry = section.find("verify")) {
    tls.verify = entry->choice<TlsVerify>();
    if (tls.verify == TlsVerify::ca && tls.ca_file.empty())
      entry->refuse("anyone can get a certificate from the system's authorities; name your own in ca_file");
  }
  return tls;
}

void read_address(const Section& section, const Store& store, SingleServer& server,
                  std::uint16_t usual_port) {
  read_text(section, "socket", server.socket);
  read_text(section, "host", server.host);
  if (server.socket.empty() == server.host.empty()) section.refuse("give either socket or host");
  // An IPv6 address has at least two colons.
  if (server.host.find_first_of("@/ ") != std::string::npos || std::ranges::count(server.host, ':') == 1)
    section.require("host").refuse(
        "give only a name or an address here; port and user are keys of their own");
  const auto port = section.find("port");
  server.port = port ? static_cast<std::uint16_t>(port->number(1, 65'535)) : usual_port;
  if (store.tls && server.host.empty())
    section.refuse("TLS checks a host's name; give host instead of socket");
}

void refuse_port_of_socket(const Section& section) {
  if (const auto entry = section.find("port"); entry && section.find("socket"))
    entry->refuse("a socket has no port; remove this, or give host instead");
}

void read_sql_server(const Section& section, const Store& store, SqlServer& server,
                     std::uint16_t usual_port) {
  allow_keys(section, {"socket", "host", "port", "database", "table", "nodes_table", "fleet_table",
                       "accept_data_loss"});
  read_address(section, store, server, usual_port);
  server.database = section.require("database").line_of_text();
  read_table_name(section, "table", server.table);
  read_table_name(section, "nodes_table", server.nodes_table);
  read_table_name(section, "fleet_table", server.fleet_table);
  if (server.fleet_table == server.table || server.fleet_table == server.nodes_table)
    section.refuse("the fleet's records need a table of their own; give fleet_table another name");
}

Server read_redis(const Section& section, const Store& store) {
  allow_keys(section, {"socket", "host", "port", "database", "accept_data_loss"});
  Redis redis;
  read_address(section, store, redis, 6379);
  refuse_port_of_socket(section);
  if (const auto entry = section.find("database")) redis.database = entry->number(0, INT32_MAX);
  return redis;
}

Server read_mysql(const Section& section, const Store& store) {
  Mysql mysql;
  read_sql_server(section, store, mysql, 3306);
  refuse_port_of_socket(section);
  return mysql;
}

Server read_postgres(const Section& section, const Store& store) {
  Postgres postgres;
  read_sql_server(section, store, postgres, 5432);
  // libpq would take a relative path for a host's name, and a comma for the start of a second server.
  if (const auto entry = section.find("socket");
      entry && (!postgres.socket.starts_with('/') || postgres.socket.find(".s.PGSQL.") != std::string::npos))
    entry->refuse("give the whole path of the folder that the socket is in, like /run/postgresql");
  if (postgres.address().find(',') != std::string::npos)
    section.refuse("give one server, with no comma; for failover, use a name that follows the primary");
  return postgres;
}

Server read_etcd(const Section& section, const Store& store) {
  allow_keys(section, {"endpoints", "prefix"});
  if (store.user.empty() && store.password.is_set())
    section.refuse("etcd takes a password only with a name; add `user`");
  Etcd etcd;
  read_text(section, "prefix", etcd.prefix);
  for (const Section& item : section.require("endpoints").items()) {
    std::string url = item.line_of_text();
    if (url.find('@') != std::string::npos)
      item.refuse("keep logins out of the URL; use user and password_file");
    if (url.find_first_of(", ") != std::string::npos)
      item.refuse("write several endpoints as a list, like [https://etcd1:2379, https://etcd2:2379]");
    const bool secure = url.starts_with("https://");
    if (!secure && !url.starts_with("http://")) item.refuse("write an endpoint like https://etcd1:2379");
    if (store.tls && !secure) item.refuse("tls is set, so the endpoint must start with https://");
    if (store.tls_off && secure)
      item.refuse("tls is false, but this endpoint uses it; remove `tls`, or write http://");
    if (url.ends_with('/')) url.pop_back();
    etcd.endpoints.push_back(std::move(url));
  }
  return etcd;
}

struct TypeReader {
  std::string_view type;
  Server (*read)(const Section& section, const Store& common_settings);
};

constexpr std::array<TypeReader, std::variant_size_v<Server>> type_readers{{
    {Redis::type, read_redis},
    {Mysql::type, read_mysql},
    {Postgres::type, read_postgres},
    {Etcd::type, read_etcd},
}};

Store read_store(const Section& section) {
  if (const auto refusal = check_name(section.key())) section.refuse(refusal->message);
  Store store{.name = section.key(), .origin = section.origin(), .password = read_password_source(section)};
  const TypeReader& reader =
      type_readers.at(section.require("type").choice(texts_of(type_readers, &TypeReader::type)));
  read_text(section, "user", store.user);
  if (const auto entry = section.find("tls")) {
    store.tls = read_tls(*entry);
    store.tls_off = !store.tls;
  }
  if (const auto entry = section.find("timeout")) store.timeout = entry->duration(10ms, 1min);
  if (const auto entry = section.find("heartbeat")) store.heartbeat = entry->duration(100ms, 10s);
  if (const auto entry = section.find("failover"))
    store.has_lossless_failover = entry->choice({"lossy", "lossless"}) == 1;
  store.server = reader.read(section, store);
  if (const auto entry = section.find("accept_data_loss")) store.accept_data_loss = entry->flag();
  return store;
}

}  // namespace

PasswordSource read_password_source(const Section& section) {
  if (const auto entry = section.find("password"))
    entry->refuse("a password does not belong in this file; use password_file or password_credential");
  PasswordSource source;
  read_text(section, "password_file", source.file);
  if (const auto entry = section.find("password_credential")) {
    source.credential = entry->line_of_text();
    if (!source.file.empty()) entry->refuse("give password_file or password_credential, not both");
    if (source.credential.find('/') != std::string::npos)
      entry->refuse("this is a credential's name; for a path, use password_file");
  }
  return source;
}

std::vector<Store> read_stores(const Section& section) {
  std::vector<Store> stores;
  for (const Section& entry : section.entries()) {
    if (stores.size() == max_stores)
      entry.refuse("more than {} stores; generators can share one", max_stores);
    stores.push_back(read_store(entry));
  }
  return stores;
}

const Store& find_store(const Section& entry, const std::vector<Store>& stores) {
  if (stores.empty()) entry.refuse("there is no store {}; define it under `stores`", quote(entry.text()));
  const std::vector<std::string> names = texts_of(stores, &Store::name);
  const auto found = std::ranges::find(stores, entry.text(), &Store::name);
  if (found == stores.end()) {
    entry.refuse("{} is not known{} Choose from: {}", quote(entry.text()), did_you_mean(entry.text(), names),
                 join(names, ", "));
  }
  return *found;
}

}  // namespace idmint::config
