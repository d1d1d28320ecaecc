#include "config/writer/writer.hpp"

#include <nlohmann/json.hpp>

#include "config/words.hpp"

namespace idmint::config {
namespace {

using Json = nlohmann::ordered_json;

void put(Json& map, const char* key, const std::string& text) {
  if (!text.empty()) map[key] = text;
}

template <typename Number>
void put(Json& map, const char* key, const std::optional<Number>& number) {
  if (number) map[key] = *number;
}

// No setting is meant to hold a password, but people paste connection strings where a name belongs, such as
// "postgres://ids:SECRET@db/ids" or "dbname=ids password=SECRET".
std::string without_password(std::string text) {
  constexpr std::string_view hidden = "***";
  if (const std::size_t at = text.rfind('@'); at != std::string::npos) {
    const std::size_t scheme_end = text.find("://");
    const std::size_t login = scheme_end < at ? scheme_end + 2 : text.find(':');
    if (login < at) text.replace(login + 1, at - login - 1, hidden);
  }
  for (const std::string_view word : {"pass", "pwd", "secret", "token"}) {
    const std::size_t equals = text.find('=', to_lower(text).find(word));
    if (equals != std::string::npos) text.replace(equals + 1, std::string::npos, hidden);
  }
  return text;
}

void write_password_source(Json& map, const PasswordSource& password) {
  put(map, "password_file", password.file);
  put(map, "password_credential", password.credential);
}

void write_counting(Json& map, const Generator& generator) {
  map["increment"] = generator.progression.increment;
  // Stating an offset says that other hosts have the other ones, so the default is not written.
  if (generator.states_offset) map["offset"] = generator.progression.offset;
  if (!generator.traits().is_daily()) map["max"] = generator.max;
  map["max_keys"] = generator.max_keys;
  if (generator.host_scope) map["scope"] = "host";
  // Without this flag, a default generator that is listed would be reported for its lack of a scope, though
  // nobody uses it.
  if (generator.is_default) map["default"] = true;
  if (!generator.store.empty()) {
    map["store"] = generator.store;
    map["key_format"] = generator.key_format.text;
    put(map, "segment", generator.segment);
    if (generator.type == Type::sequence) map["create_keys"] = generator.create_keys;
  }
  if (generator.accept_data_loss && !generator.traits().is_daily()) map["accept_data_loss"] = true;
}

Json write_generator(const Generator& generator) {
  Json map{{"type", name_of(generator.type)}};
  if (generator.type == Type::uuid4) return map;
  if (generator.type == Type::snowflake) {
    map["layout"] = generator.layout.name();
    map["epoch"] = format_time(generator.layout.epoch());
    map["tick"] = format_duration(generator.layout.tick());
  }
  if (generator.type == Type::daily) {
    map["epoch"] = format_time(generator.layout.epoch() + generator.utc_offset);
    map["utc_offset"] = format_utc_offset(generator.utc_offset);
  }
  if (generator.type == Type::serial) {
    map["format"] = generator.serial().text();
    map["reset"] = generator.serial().reset();
    map["year_starts"] = format_year_start(generator.serial().year_starts());
    map["zone"] = generator.zone.name();
    if (generator.start_after) map["start_after"] = generator.show(*generator.start_after);
  } else {
    if (generator.text) {
      map["text"] = generator.text->name();
      put(map, "prefix", generator.text->prefix);
    }
    put(map, "start_after", generator.start_after);
  }
  if (generator.traits().has_counter()) write_counting(map, generator);
  map["prefetch"] = format_duration(generator.prefetch);
  put(map, "max_rate", generator.max_rate);
  map["lend"] = word_for(generator.lend);
  return map;
}

void write_address(Json& map, const SingleServer& server) {
  put(map, "socket", without_password(server.socket));
  put(map, "host", without_password(server.host));
  if (server.socket.empty()) map["port"] = server.port;
}

void write_server(Json& map, const Redis& redis) {
  write_address(map, redis);
  put(map, "database", redis.database);
}

void write_server(Json& map, const SqlServer& server) {
  write_address(map, server);
  map["database"] = without_password(server.database);
  map["table"] = server.table;
  map["nodes_table"] = server.nodes_table;
  map["fleet_table"] = server.fleet_table;
}

void write_server(Json& map, const Postgres& postgres) {
  write_server(map, static_cast<const SqlServer&>(postgres));
  map["port"] = postgres.port;
}

void write_server(Json& map, const Etcd& etcd) {
  map["endpoints"] = texts_of(etcd.endpoints, without_password);
  map["prefix"] = etcd.prefix;
}

Json write_tls(const Tls& tls) {
  Json map;
  put(map, "ca_file", tls.ca_file);
  put(map, "cert_file", tls.cert_file);
  put(map, "key_file", tls.key_file);
  if (tls.verify != TlsVerify::full) map["verify"] = word_for(tls.verify);
  return map.empty() ? Json(true) : map;
}

Json write_store(const Store& store) {
  Json map{{"type", store.type()}};
  std::visit([&map](const auto& server) { write_server(map, server); }, store.server);
  put(map, "user", without_password(store.user));
  write_password_source(map, store.password);
  if (store.tls) map["tls"] = write_tls(*store.tls);
  if (store.tls_off) map["tls"] = false;
  if (store.accept_data_loss) map["accept_data_loss"] = true;
  map["timeout"] = format_duration(store.timeout);
  map["heartbeat"] = format_duration(store.heartbeat);
  map["failover"] = store.has_lossless_failover ? "lossless" : "lossy";
  return map;
}

Json write_listen(const Listen& listen) {
  Json map{{"tcp", listen.tcp ? listen.tcp->text() : "off"},
           {"http", listen.http ? listen.http->text() : "off"}};
  write_password_source(map, listen.password);
  if (listen.public_metrics) map["public_metrics"] = true;
  return map;
}

Json write_pool(const NodePool& pool) {
  Json map{{"store", pool.store}};
  // Stating a range says that the other numbers are used elsewhere, so the default is not written.
  if (pool.states_range) {
    map["from"] = pool.from;
    map["to"] = pool.to;
  }
  map["window"] = format_duration(pool.window);
  return map;
}

}  // namespace

Json settings_of(const Config& config) {
  Json root = Json::object();
  put(root, "node", config.node.number);
  if (config.node.pool) root["node"] = write_pool(*config.node.pool);
  if (config.host_scope) root["scope"] = "host";
  root["state"] = word_for(config.state);
  if (config.state == State::durable) root["state_dir"] = config.state_dir;
  put(root, "socket", config.socket);
  root["socket_mode"] = fmt::format("{:04o}", config.socket_mode);
  put(root, "socket_group", config.socket_group);
  root["listen"] = write_listen(config.listen);
  root["max_connections"] = config.max_connections;
  put(root, "max_connections_per_user", config.max_connections_per_user);
  root["log"] = {{"level", word_for(config.log.level)}, {"format", word_for(config.log.format)}};
  root["clock"] = {{"on_rollback", word_for(config.clock.on_rollback)},
                   {"max_lead", format_duration(config.clock.max_lead)},
                   {"max_jump", format_duration(config.clock.max_jump)},
                   {"max_downtime", format_duration(config.clock.max_downtime)}};
  if (!config.retired.empty()) root["retired"] = config.retired;
  for (const Generator& generator : config.generators)
    root["generators"][generator.name] = write_generator(generator);
  for (const Store& store : config.stores) root["stores"][store.name] = write_store(store);
  return root;
}

}  // namespace idmint::config
