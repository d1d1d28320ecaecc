#pragma once

#include <chrono>
#include <concepts>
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

// The part of an exchange that is about the fleet's records. A store may send it along with a job's own
// statements, to save a round trip. It must then take a new view with each further transaction that writes.
struct RecordWork {
  explicit RecordWork(const core::Exchange& asked);

  const core::Exchange& exchange;
  // Those that are yet to be tried. They are sorted by name, so that all hosts take their locks in one order.
  std::vector<const core::RecordSwap*> swaps;
  std::optional<core::View> view;
};

class CounterStore {
 public:
  virtual ~CounterStore() = default;

  // There is at least one add. A refusal that is thrown, and not returned, is that of every add.
  virtual core::Added add_many(const std::vector<core::Add>& adds, RecordWork& records) = 0;
};

class NodeStore {
 public:
  virtual ~NodeStore() = default;

  virtual core::Nodes list_nodes(RecordWork& records) = 0;
  virtual core::Nodes swap_node(const core::Swap& job, RecordWork& records) = 0;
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
  core::Exchanged run(const core::Exchange& exchange);

  [[nodiscard]] const config::Store& config() const { return config_; }

  // For each login. It is read anew, so that it can change without a restart. Empty if there is none.
  const std::string& read_password();

 protected:
  // Whether no exchange has succeeded since the start, or since the last fault of the whole store.
  [[nodiscard]] bool is_unproven() const { return is_unproven_; }

 private:
  // It must fail whenever the server would turn all writes down. Otherwise status would flap, and each good
  // probe would end the backoff.
  virtual void probe() = 0;

  // Asks the server.
  virtual std::vector<Risk> find_risks() = 0;

  // Its refusal has the SQL, on lines of its own.
  virtual void make_tables() {}

  // Comes before an exchange's other calls, except for make_tables.
  virtual void begin(const core::Exchange& /*exchange*/) {}

  // Does the work by itself, when no job has taken it along.
  virtual void swap_and_read(RecordWork& records) = 0;

  core::Exchanged run_or_throw(const core::Exchange& exchange);
  core::JobResult run_job(const core::Job& job, RecordWork& records);
  core::Healthy run_probe();
  core::Added run_adds(const std::vector<core::Add>& adds, RecordWork& records);
  void update_risks();
  std::optional<StoreError> refusal_for_risks(Use use);
  [[nodiscard]] std::string redact(std::string text) const;
  [[nodiscard]] std::string redact_lines(std::string text) const;
  [[nodiscard]] std::string without_password(std::string text) const;

  config::Store config_;
  std::string password_;
  bool is_unproven_ = true;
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

// Runs `work`, and gives the refusal that it threw, if any. A fault of the whole store is thrown on.
std::optional<StoreError> refusal_from(const std::invocable auto& work) try {
  work();
  return std::nullopt;
} catch (const StoreError& error) {
  if (error.kind != StoreError::Kind::refused) throw;
  return error;
}

// A counter's value as a store wrote it. Throws StoreError unless it is from 0 to 2^63 - 1.
std::uint64_t counter_value(std::string_view text);

// The same for a mark, which is at most 2^63.
std::uint64_t mark_value(std::string_view text);

// After a loss, a host raises all its counters at once, with adds that take nothing. A store may have a
// quicker way to do this many.
inline bool only_raises(const core::Add& add) { return add.amount == 0 && add.create; }
inline constexpr std::size_t least_bulk_raise = 100;

// What an add of `amount` took, if the counter's next value is now `end`.
core::Segment segment_ending_at(std::uint64_t end, std::uint64_t amount);

// A record as one text, for a store with no columns: the token, a line break, and the value. A mark has only
// its value.
std::string packed(const core::Record& record);
core::Record unpacked(std::string_view text);

}  // namespace idmint::stores
