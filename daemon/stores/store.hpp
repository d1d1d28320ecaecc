#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "daemon/core/store/jobs.hpp"

// A type of store derives from Store, and from CounterStore and NodeStore as far as it can keep those.
// daemon/core/store/jobs.hpp says what each job must do.
//
// Calls block, for no longer than the store's timeout at each step, and connect when they need to. They fail
// by throwing StoreError. One thread uses a store.
//
// A server can show a write that it never acknowledged, and then lose it in a failover. So a Segment, or a
// Swap's own token, is given only if that very write was acknowledged, by every standby that the server is
// set up to wait for.
namespace idmint::stores {

using core::StoreError;

class CounterStore {
 public:
  virtual ~CounterStore() = default;

  // A refusal that is thrown, and not returned, is that of every add.
  virtual core::Added add_many(const std::vector<core::Add>& adds) = 0;

  // Gives nothing if the counter is missing, and is not to be made.
  virtual std::optional<core::Segment> raise_counter(const core::RaiseCounter& job) = 0;
};

class NodeStore {
 public:
  virtual ~NodeStore() = default;

  virtual core::Nodes list_nodes() = 0;
  virtual core::Nodes swap_node(const core::Swap& job) = 0;
};

// What a store is used for.
enum class Use : std::uint8_t { counters, nodes };

// A setting with which the server can lose writes that it has acknowledged.
struct Risk {
  std::string reason;
  std::optional<Use> only_for;  // if it is about one table
};

class Store {
 public:
  explicit Store(config::Store config);
  virtual ~Store() = default;

  // Never throws, and never gives away the password.
  core::JobResult run(const core::Job& job);

  [[nodiscard]] const config::Store& config() const { return config_; }

  // For each login. It is read anew, so that it can change without a restart. Empty if there is none.
  const std::string& read_password();

 private:
  // It must fail whenever the server would turn all writes down. Otherwise status would flap, and each good
  // probe would end the pauses between tries.
  virtual void probe() = 0;

  // Asks the server.
  virtual std::vector<Risk> find_risks() = 0;

  core::Healthy run_probe();
  core::Added run_adds(const std::vector<core::Add>& adds);
  void update_risks();
  std::optional<StoreError> refusal_for_risks(Use use);
  [[nodiscard]] std::string redact(std::string text) const;

  config::Store config_;
  std::string password_;
  std::vector<Risk> risks_;
  std::chrono::steady_clock::time_point trusted_until_;  // The server's settings are then read again.
};

// Contacts nothing. Throws BadInput if this build lacks what `config` asks for, or a file that it names is
// unreadable. It starts the client library, which is not safe from several threads at once.
std::unique_ptr<Store> make_store(const config::Store& config);

// The same for a daemon, which must go on serving all that does not need this store. If the password can't be
// read, the store's jobs fail until it can.
std::unique_ptr<Store> make_store_without_password(const config::Store& config);

// Why the password can't be read now, if it can't.
std::optional<std::string> password_fault(const config::Store& config);

#ifdef IDMINT_WITH_REDIS
std::unique_ptr<Store> make_of_type(const config::Store& config, const config::Redis& server);
#endif
#ifdef IDMINT_WITH_MYSQL
std::unique_ptr<Store> make_of_type(const config::Store& config, const config::Mysql& server);
#endif
#ifdef IDMINT_WITH_POSTGRES
std::unique_ptr<Store> make_of_type(const config::Store& config, const config::Postgres& server);
#endif
#ifdef IDMINT_WITH_ETCD
std::unique_ptr<Store> make_of_type(const config::Store& config, const config::Etcd& server);
#endif

inline constexpr std::string_view check_login = "; check the user and password";
inline constexpr std::string_view or_accept_data_loss = ", or set `accept_data_loss: true` on the store";

// A fault of the whole store that won't pass by itself.
inline StoreError needs_admin(const std::string& reason) {
  return StoreError::no_answer(reason, core::Retry::rarely);
}

inline StoreError timed_out(Millis timeout) {
  return StoreError::no_answer("no answer within " + format_duration(timeout));
}

// A counter's value as a store wrote it. Throws StoreError unless it is from 0 to 2^63 - 1.
std::uint64_t counter_value(std::string_view text);

// What an add of `amount` took, if the counter's next value is now `end`.
core::Segment segment_ending_at(std::uint64_t end, std::uint64_t amount);

}  // namespace idmint::stores
