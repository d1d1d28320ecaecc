#pragma once

#include <memory>
#include <string>

#include "config/config.hpp"
#include "daemon/core/fleet/jobs.hpp"

namespace idmint::stores {

using core::StoreError;

inline constexpr std::string_view check_login = "; check the user and password";

// A shared store. Calls block, each for no longer than the store's timeout, and connect when they need to.
// One thread uses it. daemon/core/fleet/jobs.hpp says what each job must do.
class Store {
 public:
  explicit Store(config::Store config);
  virtual ~Store() = default;

  // Never throws, and never gives away the password.
  core::JobResult run(const core::Job& job);

 protected:
  [[nodiscard]] const config::Store& config() const { return config_; }

  // Read anew each time, so that it can change without a restart. Empty if there is none.
  const std::string& read_password();

  virtual core::Healthy probe() = 0;
  // These two give nothing if the counter is missing, and is not to be made.
  virtual std::optional<core::Segment> add(const core::Add& job) = 0;
  virtual std::optional<core::Segment> raise_counter(const core::RaiseCounter& job) = 0;
  virtual core::Nodes list_nodes() = 0;
  virtual core::Nodes swap_node(const core::Swap& job) = 0;

 private:
  [[nodiscard]] std::string redact(std::string text) const;

  config::Store config_;
  std::string password_;
};

// Contacts nothing. Throws BadInput if this build lacks what `config` asks for, or a file that it names is
// unreadable.
std::unique_ptr<Store> make_store(const config::Store& config);

std::unique_ptr<Store> make_redis(const config::Store& config);
std::unique_ptr<Store> make_mysql(const config::Store& config);
std::unique_ptr<Store> make_etcd(const config::Store& config);

// A counter's value as a store wrote it. Throws StoreError unless it is from 0 to 2^63 - 1.
std::uint64_t counter_value(std::string_view text);

}  // namespace idmint::stores
