#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "config/password_source.hpp"
#include "protocol/base/text.hpp"
#include "protocol/base/time.hpp"

// The settings under `stores`. docs/stores.md describes each one.
//
// Each type of store has a struct, which also answers what the rest of the daemon needs to know of it:
//
//   type           its name in the config
//   key_format     the default name of its counters
//   address()      where the server is
//   nodes_place()  where in the server its node numbers are, or nothing if it can't keep any
//
// Hosts of every release must agree on key_format, and the last two are saved in the state to recognise the
// store by. So none of them may ever change.
namespace idmint::config {

// A server that is reached by a Unix socket, or else by host and port.
struct SingleServer {
  std::string socket;
  std::string host;
  std::uint16_t port = 0;

  [[nodiscard]] std::string address() const {
    return socket.empty() ? fmt::format("{}:{}", host, port) : socket;
  }
};

struct Redis : SingleServer {
  static constexpr std::string_view type = "redis";
  static constexpr std::string_view key_format = "id:{key}";

  std::optional<std::uint64_t> database;

  [[nodiscard]] static std::optional<std::string> nodes_place() { return std::nullopt; }
};

struct SqlServer : SingleServer {
  static constexpr std::string_view key_format = "{key}";

  std::string database;
  std::string table = "leaf_alloc";
  std::string nodes_table = "idmint_nodes";
  std::string fleet_table = "idmint_fleet";
};

struct Mysql : SqlServer {
  static constexpr std::string_view type = "mysql";

  [[nodiscard]] std::optional<std::string> nodes_place() const {
    return fmt::format("mysql {}.{}", database, nodes_table);
  }
};

// Its `socket` is a folder, in which the port names the socket.
struct Postgres : SqlServer {
  static constexpr std::string_view type = "postgres";

  [[nodiscard]] std::string address() const {
    return socket.empty() ? SingleServer::address() : fmt::format("{}/.s.PGSQL.{}", socket, port);
  }
  [[nodiscard]] std::optional<std::string> nodes_place() const {
    return fmt::format("postgres {}.{}", database, nodes_table);
  }
};

struct Etcd {
  static constexpr std::string_view type = "etcd";
  static constexpr std::string_view key_format = "counters/{key}";

  std::vector<std::string> endpoints;
  std::string prefix = "idmint/";

  [[nodiscard]] std::string address() const { return join(endpoints, ", "); }
  [[nodiscard]] std::optional<std::string> nodes_place() const { return "etcd " + prefix; }
};

using Server = std::variant<Redis, Mysql, Postgres, Etcd>;

// What is checked of the server's certificate.
enum class TlsVerify : std::uint8_t {
  full,  // its authority and the host's name
  ca,    // only its authority, which is then one from ca_file
};

struct Tls {
  std::string ca_file;  // empty for the system's authorities
  std::string cert_file;
  std::string key_file;
  TlsVerify verify = TlsVerify::full;
};

// How one generator names its counters in a store, such as "icr:{key}:{yyyy}:{MM}:{dd}". The config reader
// has checked its placeholders.
struct KeyFormat {
  std::string text;
  std::string generator;
  bool is_default = true;

  // The store key of one counter. `key` is empty for the generator's own. It is put in as plain text, so
  // braces in it mean nothing.
  [[nodiscard]] std::string render(std::string_view key, std::chrono::sys_days day = {}) const {
    const std::chrono::year_month_day date{day};
    return fmt::format(fmt::runtime(text), fmt::arg("generator", generator),
                       fmt::arg("key", key.empty() ? generator : key),
                       fmt::arg("name", key.empty() ? generator : fmt::format("{}:{}", generator, key)),
                       fmt::arg("yyyy", static_cast<int>(date.year())),
                       fmt::arg("MM", fmt::format("{:02}", static_cast<unsigned>(date.month()))),
                       fmt::arg("dd", fmt::format("{:02}", static_cast<unsigned>(date.day()))));
  }
};

struct Store {
  std::string name;
  std::string origin;  // "file:line", for messages
  Millis timeout = 2s;
  Millis heartbeat = 1s;  // how often a host of a small fleet reads the fleet's record
  bool has_lossless_failover = false;
  std::string user;
  PasswordSource password;
  std::optional<Tls> tls;         // TLS is required, and the server's certificate is checked.
  bool tls_off = false;           // `tls: false`
  bool accept_data_loss = false;  // Only a store that can be set up to lose writes has this setting.
  Server server;

  // With `tls` unset, MySQL and PostgreSQL use TLS if the server offers it. The others can't negotiate.
  [[nodiscard]] bool tls_if_offered() const { return !tls && !tls_off; }

  [[nodiscard]] std::string_view type() const {
    return std::visit([](const auto& own) { return own.type; }, server);
  }
  [[nodiscard]] std::string_view key_format() const {
    return std::visit([](const auto& own) { return own.key_format; }, server);
  }
  [[nodiscard]] std::string address() const {
    return std::visit([](const auto& own) { return own.address(); }, server);
  }
  [[nodiscard]] std::optional<std::string> nodes_place() const {
    return std::visit([](const auto& own) { return own.nodes_place(); }, server);
  }
};

}  // namespace idmint::config
