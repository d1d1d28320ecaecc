#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/password_source.hpp"
#include "config/stores.hpp"
#include "protocol/base/text.hpp"
#include "protocol/base/time.hpp"
#include "protocol/base/zone.hpp"
#include "protocol/ids/layout.hpp"
#include "protocol/ids/text_form.hpp"
#include "protocol/wire/address.hpp"
#include "protocol/wire/frame.hpp"
#include "protocol/wire/names.hpp"

// The daemon's settings. docs/configuration.md describes each one.
namespace idmint::config {

// The numbers are stored in the state.
enum class Type : std::uint8_t { snowflake = 0, sequence = 1, daily = 2, uuid7 = 3, uuid4 = 4, serial = 5 };

// Where a generator's numbers come from.
enum class Source : std::uint8_t {
  ticks,           // a cursor that walks through time
  counter,         // one counter for each key
  daily_counter,   // the same, from 1 each day, below a time field
  serial_counter,  // the same, from 1 in each period of a format
  none,            // all of the ID is random
};

// What a type of generator implies. The rest of the daemon asks these questions rather than compare types,
// where it can.
struct TypeTraits {
  std::string_view name;
  Source source;
  Form form;
  bool needs_node = false;

  [[nodiscard]] bool has_counter() const { return source == Source::counter || is_daily() || is_serial(); }
  [[nodiscard]] bool has_timestamp() const { return source == Source::ticks || is_daily(); }
  [[nodiscard]] bool is_daily() const { return source == Source::daily_counter; }
  [[nodiscard]] bool is_serial() const { return source == Source::serial_counter; }

  // Random bits keep UUIDs apart, so nothing about them has to be remembered.
  [[nodiscard]] bool unique_by_chance() const { return form != Form::integer; }
};

// In the order of Type.
inline constexpr std::array<TypeTraits, 6> type_traits{{
    {"snowflake", Source::ticks, Form::integer, true},
    {"sequence", Source::counter, Form::integer},
    {"daily", Source::daily_counter, Form::integer},
    {"uuid7", Source::ticks, Form::uuid7},
    {"uuid4", Source::none, Form::uuid4},
    {"serial", Source::serial_counter, Form::integer},
}};

inline const TypeTraits& traits_of(Type type) { return type_traits.at(static_cast<std::size_t>(type)); }
inline std::string_view name_of(Type type) { return traits_of(type).name; }

// The values offset + k * increment, like MySQL's auto_increment_offset and auto_increment_increment.
struct Progression {
  std::uint64_t increment = 1;
  std::uint64_t offset = 1;

  [[nodiscard]] std::uint64_t first_from(std::uint64_t value) const {
    if (value <= offset) return offset;
    if (increment == 1) return value;  // and saves a division
    return offset + (value - offset + increment - 1) / increment * increment;
  }

  // How many of the values lie in [from, end).
  [[nodiscard]] std::uint64_t count_in(std::uint64_t from, std::uint64_t end) const {
    const std::uint64_t first = first_from(from);
    if (first >= end) return 0;
    return increment == 1 ? end - first : (end - 1 - first) / increment + 1;
  }

  bool operator==(const Progression&) const = default;
};

// No host takes more IDs than this from a store at once.
inline constexpr std::uint64_t most_per_segment = 1U << 24U;

// Which clients may take a generator's IDs straight from shared memory; see daemon/core/lending/.
enum class Lend : std::uint8_t {
  user,   // one Unix user at a time
  group,  // all who may connect
  off,
};

struct Generator {
  std::string name;
  std::string origin;  // "file:line", for messages
  Type type = Type::snowflake;
  bool is_default = false;  // It exists only because the main file lists no generators.
  Millis prefetch = 10ms;
  std::optional<std::uint64_t> start_after;
  std::optional<std::uint64_t> max_rate;  // IDs a second, for each user
  Lend lend = Lend::user;

  Layout layout;                       // a daily's epoch has its utc_offset taken off
  std::chrono::minutes utc_offset{0};  // daily
  bool epoch_like_date = false;        // It was written as digits, such as 202001010000, that spell a date.

  std::optional<TextForm> text;
  Zone zone;  // serial

  Progression progression;  // sequence, daily and serial, as is the rest
  std::uint64_t max = max_id;
  std::size_t max_keys = 10'000;
  std::string store;                     // empty for a counter of this host's own
  bool accept_data_loss = false;         // the generator's own setting, or its store's
  KeyFormat key_format;                  // only with a store, as are the next two
  std::optional<std::uint64_t> segment;  // the most IDs that are taken from it at once
  bool create_keys = false;
  bool states_offset = false;  // The config gives `offset`.
  bool host_scope = false;     // The admin has said that it need only be unique on this host.

  [[nodiscard]] const TypeTraits& traits() const { return traits_of(type); }
  [[nodiscard]] bool has_local_counter() const { return traits().has_counter() && store.empty(); }

  // Whether another host with the same settings would issue the same IDs, and the admin has not set `scope:
  // host` to say that there is no such host.
  [[nodiscard]] bool lacks_scope() const {
    return has_local_counter() && !host_scope && (progression.increment == 1 || !states_offset);
  }

  [[nodiscard]] const SerialFormat& serial() const { return text.value().format.value(); }
  [[nodiscard]] std::chrono::sys_days period_at(UnixMs time) const {
    return serial().period_of(zone.date_at(time));
  }
  [[nodiscard]] std::chrono::sys_days date_at(UnixMs time) const {
    return serial().date_of(zone.date_at(time));
  }

  // One floor that does the work of two.
  [[nodiscard]] std::uint64_t higher(std::uint64_t one, std::uint64_t other) const {
    return traits().is_serial() ? serial().higher(one, other) : std::max(one, other);
  }

  // The name in the store of the counter that clients call `counter`, which is "name" or "name:key".
  [[nodiscard]] std::string store_key(std::string_view counter, std::chrono::sys_days day = {}) const {
    return key_format.render(split_name(counter).key, day);
  }

  // Whether its IDs show a key, so that none can be made without one.
  [[nodiscard]] bool needs_key() const {
    return traits().is_serial() ? serial().has_key() : layout.caller_field() != nullptr;
  }
  [[nodiscard]] bool takes_keys() const {
    return needs_key() || (traits().has_counter() && !traits().is_serial());
  }

  // One of its source's numbers, as `start_after` and `idmint raise` take it.
  [[nodiscard]] std::string show(std::uint64_t number, std::string_view key = "KEY") const {
    return traits().is_serial() ? serial().write(Serial::of(number), key) : std::to_string(number);
  }
};

enum class OnRollback : std::uint8_t { carry_on, refuse };

struct Clock {
  OnRollback on_rollback = OnRollback::carry_on;
  Millis max_lead = 250ms;
  Millis max_jump = std::chrono::days{7};
  Millis max_downtime = std::chrono::days{365};
};

// The node numbers (worker IDs) that hosts lease from a store.
struct NodePool {
  std::string store;
  std::uint64_t from = 0;
  std::uint64_t to = 0;  // inclusive
  Millis window = 10min;
  bool states_range = false;  // The config gives `from` or `to`.

  [[nodiscard]] bool contains(std::uint64_t node) const { return node >= from && node <= to; }
};

struct Node {
  std::optional<std::uint64_t> number;
  std::string origin;  // "--node", "IDMINT_NODE" or "file:line"
  std::optional<NodePool> pool;
};

struct Listen {
  std::optional<HostPort> tcp;
  std::optional<HostPort> http;
  PasswordSource password;
  bool public_metrics = false;  // Without it, /metrics is open to just those who may read the status.
};

enum class LogLevel : std::uint8_t { debug, info, warning, error };
enum class LogFormat : std::uint8_t { text, json };

struct Log {
  LogLevel level = LogLevel::info;
  LogFormat format = LogFormat::text;
};

enum class State : std::uint8_t { durable, ephemeral };

struct Config {
  std::string file;                   // empty if none was read
  std::vector<std::string> drop_ins;  // the files that were read after it
  bool development = false;
  std::string socket{default_socket};  // With --dev it may be empty, for none.
  unsigned socket_mode = 0660;
  std::string socket_group;  // empty for the daemon's own
  Listen listen;
  Log log;
  State state = State::durable;
  std::string state_dir = "/var/lib/idmint";
  std::size_t max_connections = 32'768;
  std::optional<std::size_t> max_connections_per_user;  // three quarters of all, unless set
  Node node;
  Clock clock;
  bool host_scope = false;  // `scope: host`, which the reader has passed on to every local counter
  std::vector<Generator> generators;
  std::vector<Store> stores;
  std::vector<std::string> retired;  // generators that were removed on purpose

  // The config reader has made sure that every store which is named is there.
  [[nodiscard]] const Store& store(std::string_view name) const {
    return *std::ranges::find(stores, name, &Store::name);
  }

  // Null if there is none.
  [[nodiscard]] const Generator* find_generator(std::string_view name) const {
    const auto found = std::ranges::find(generators, name, &Generator::name);
    return found != generators.end() ? &*found : nullptr;
  }
  [[nodiscard]] bool has_generator(std::string_view name) const { return find_generator(name) != nullptr; }
  [[nodiscard]] bool has_retired(std::string_view name) const {
    return std::ranges::find(retired, name) != retired.end();
  }

  // Whether the generator would repeat IDs if this host's state were lost, copied or rolled back.
  [[nodiscard]] bool depends_on_state(const Generator& generator) const {
    return generator.has_local_counter() || (generator.traits().needs_node && node.number);
  }

  // The store that keeps the generator's IDs apart from other hosts', or else nothing.
  [[nodiscard]] std::string store_of(const Generator& generator) const {
    return generator.traits().needs_node && node.pool ? node.pool->store : generator.store;
  }

  // The highest node number (worker ID) that fits every layout; nothing if no generator needs one.
  [[nodiscard]] std::optional<std::uint64_t> highest_node() const {
    std::optional<std::uint64_t> highest;
    for (const Generator& generator : generators) {
      if (generator.traits().needs_node)
        highest = std::min(highest.value_or(max_id), generator.layout.max_node());
    }
    return highest;
  }
  [[nodiscard]] bool needs_node() const { return highest_node().has_value(); }
};

}  // namespace idmint::config
