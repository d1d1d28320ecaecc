#include "config/reader/parts.hpp"

#include <algorithm>

#include "protocol/base/text.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::config {
namespace {

constexpr std::size_t max_stores = 32;  // each has a thread

std::vector<std::string> keys_of(StoreType type) {
  std::vector<std::string> keys{"type", "user", "password_file", "password_credential", "tls", "timeout"};
  if (type != StoreType::etcd) keys.insert(keys.end(), {"socket", "host", "port", "database"});
  if (type == StoreType::redis) keys.emplace_back("accept_data_loss");
  if (type == StoreType::mysql) keys.insert(keys.end(), {"table", "nodes_table"});
  if (type == StoreType::etcd) keys.insert(keys.end(), {"endpoints", "prefix"});
  return keys;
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
  section.allow_only({"ca_file", "cert_file", "key_file"});
  Tls tls;
  read_text(section, "ca_file", tls.ca_file);
  read_text(section, "cert_file", tls.cert_file);
  read_text(section, "key_file", tls.key_file);
  if (tls.cert_file.empty() != tls.key_file.empty())
    section.refuse("give both cert_file and key_file, or neither");
  return tls;
}

void read_address(const Section& section, Store& store) {
  read_text(section, "socket", store.socket);
  read_text(section, "host", store.host);
  if (store.socket.empty() == store.host.empty()) section.refuse("give either socket or host");
  // An IPv6 address has at least two colons.
  if (store.host.find_first_of("@/ ") != std::string::npos || std::ranges::count(store.host, ':') == 1)
    section.require("host").refuse(
        "give only a name or an address here; port and user are keys of their own");
  store.port = store.type == StoreType::redis ? 6379 : 3306;
  if (const auto entry = section.find("port")) {
    if (store.host.empty()) entry->refuse("a socket has no port; remove this, or give host instead");
    store.port = static_cast<std::uint16_t>(entry->number(1, 65'535));
  }
  if (store.tls && store.host.empty())
    section.refuse("TLS checks a host's name; give host instead of socket");
}

void read_endpoints(const Section& section, Store& store) {
  for (const Section& item : section.require("endpoints").items()) {
    std::string url = item.line_of_text();
    if (url.find('@') != std::string::npos)
      item.refuse("keep logins out of the URL; use user and password_file");
    if (url.find_first_of(", ") != std::string::npos)
      item.refuse("write several endpoints as a list, like [https://etcd1:2379, https://etcd2:2379]");
    const bool secure = url.starts_with("https://");
    if (!secure && !url.starts_with("http://")) item.refuse("write an endpoint like https://etcd1:2379");
    if (store.tls && !secure) item.refuse("tls is set, so the endpoint must start with https://");
    if (!store.tls && secure && section.find("tls"))
      item.refuse("tls is false, but this endpoint uses it; remove `tls`, or write http://");
    if (url.ends_with('/')) url.pop_back();
    store.endpoints.push_back(std::move(url));
  }
}

void read_login(const Section& section, Store& store) {
  read_text(section, "user", store.user);
  read_text(section, "password_file", store.password_file);
  read_text(section, "password_credential", store.password_credential);
  if (!store.password_file.empty() && !store.password_credential.empty())
    section.refuse("give password_file or password_credential, not both");
  if (store.password_credential.find('/') != std::string::npos)
    section.refuse("password_credential is a credential's name; for a path, use password_file");
  const bool has_password = !store.password_file.empty() || !store.password_credential.empty();
  if (store.type == StoreType::etcd && has_password && store.user.empty())
    section.refuse("etcd takes a password only with a name; add `user`");
}

Store read_store(const Section& section) {
  if (const auto refusal = check_name(section.key())) section.refuse(refusal->message);
  if (const auto entry = section.find("password"))
    entry->refuse("a password does not belong in this file; use password_file or password_credential");
  Store store{.name = section.key(), .origin = section.origin()};
  store.type = static_cast<StoreType>(
      section.require("type").choice({store_type_names.begin(), store_type_names.end()}));
  section.allow_only(keys_of(store.type));

  read_login(section, store);
  if (const auto entry = section.find("tls")) store.tls = read_tls(*entry);
  if (const auto entry = section.find("timeout")) store.timeout = entry->duration(10ms, 1min);
  if (const auto entry = section.find("accept_data_loss")) store.accept_data_loss = entry->flag();
  read_text(section, "prefix", store.prefix);
  read_table_name(section, "table", store.table);
  read_table_name(section, "nodes_table", store.nodes_table);

  if (store.type == StoreType::etcd) {
    read_endpoints(section, store);
    return store;
  }
  read_address(section, store);
  if (store.type == StoreType::mysql) {
    store.database = section.require("database").line_of_text();
  } else if (const auto entry = section.find("database")) {
    store.database = std::to_string(entry->number(0, INT32_MAX));
  }
  return store;
}

}  // namespace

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
  return stores[entry.choice(texts_of(stores, &Store::name))];
}

}  // namespace idmint::config
