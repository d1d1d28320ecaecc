#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "config/config.hpp"
#include "daemon/core/base/health.hpp"
#include "daemon/core/fleet/jobs.hpp"

namespace idmint::core {

// The jobs for one shared store, which does one at a time. Between jobs it probes the store now and then.
class StoreQueue {
 public:
  using OnResult = std::function<void(const JobResult&)>;

  explicit StoreQueue(config::Store config);

  void submit(Job job, OnResult on_result) { queue_.push_back({std::move(job), std::move(on_result)}); }

  // Goes to the front of the queue, so that a node's claim can't run out behind many counters.
  void submit_urgent(Job job, OnResult on_result) {
    queue_.push_front({std::move(job), std::move(on_result)});
  }

  void after_each_probe(std::function<void()> listener) { probe_listeners_.push_back(std::move(listener)); }

  // Gives the job to start now, if any, and otherwise lowers `wake` to when there may be one.
  std::optional<Job> begin_due_job(BootMs now, BootMs& wake);
  void end_job(BootMs now, const JobResult& result, Notices& notices);

  // Drops what has not started, and ends the probes.
  void stop();

  [[nodiscard]] Blocked wait_for_job(BootMs now) const {
    return health_.wait_or_refuse(now, "a shared store; see `idmint status`");
  }
  [[nodiscard]] const config::Store& config() const { return config_; }
  [[nodiscard]] const Health& health() const { return health_; }
  [[nodiscard]] const std::string& risk() const { return risk_; }
  [[nodiscard]] Finding risk_finding(const std::string& user) const;
  void describe(BootMs now, Report& report) const;

 private:
  struct Entry {
    Job job;
    OnResult on_result;
  };

  void on_probed(const JobResult& result);

  config::Store config_;
  Health health_;
  std::deque<Entry> queue_;
  OnResult in_flight_;
  BootMs probe_at_;
  std::vector<std::function<void()>> probe_listeners_;
  std::string risk_;
  bool stopping_ = false;
};

// The config reader has made sure that there is one of that name.
StoreQueue& store_named(std::deque<StoreQueue>& stores, const std::string& name);

}  // namespace idmint::core
