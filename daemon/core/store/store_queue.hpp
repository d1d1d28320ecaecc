#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "config/config.hpp"
#include "daemon/core/base/health.hpp"
#include "daemon/core/store/jobs.hpp"

namespace idmint::core {

// The store's address and tables. Two stores with the same place have the same records, whatever the login.
std::string place_of(const config::Store& store);

// The jobs for one shared store, which does one at a time. All counters that are due share one job, and take
// turns with the other jobs. After a failure, only probes are sent until one succeeds.
class StoreQueue {
 public:
  using OnResult = std::function<void(const JobResult&)>;

  struct PlannedAdd {
    Add add;
    std::function<void(const AddResult&)> on_result;  // If the whole job fails, each gets that error.
  };

  // It is called as the job starts, so that an add follows the need of that moment. It gives nothing if that
  // need has gone.
  using PlanAdd = std::function<std::optional<PlannedAdd>()>;

  explicit StoreQueue(config::Store config);

  void add_when_free(PlanAdd plan) { due_adds_.push_back(std::move(plan)); }
  void submit(Job job, OnResult on_result) { queue_.push_back({std::move(job), std::move(on_result)}); }

  // Goes before all else, so that a node's claim can't run out behind many counters.
  void submit_urgent(Job job, OnResult on_result) {
    queue_.push_front({std::move(job), std::move(on_result), true});
  }

  // It is tried at once, even if the store is failing, which may be for want of a table.
  void make_tables(OnResult on_result);

  void after_each_probe(std::function<void()> listener) { probe_listeners_.push_back(std::move(listener)); }

  // What the fleet asks of the queue.
  struct Pace {
    bool blocks_work = false;  // Only probes and check-ins may start.
    BootMs check_in_at;        // Some job must start by then.
    Millis probe_every;
  };

  // Gives the job to start now, if any, and otherwise lowers `wake` to when there may be one.
  std::optional<Job> begin_due_job(BootMs now, const Pace& pace, BootMs& wake);

  // If the result is not trusted, whoever asked for the job is told that there was no answer.
  void end_job(BootMs now, const JobResult& result, bool is_trusted, Notices& notices);

  // Drops what has not started, and ends the probes.
  void stop();

  // Starts no more jobs, until the next stop().
  void suspend() { is_suspended_ = true; }

  void take_over(const StoreQueue& old);

  [[nodiscard]] bool is_same_place(const StoreQueue& other) const {
    return place_of(config_) == place_of(other.config_);
  }

  // A request has failed, or a segment was of no use, because the store took `waited`.
  void note_too_slow(Millis waited, BootMs now);

  [[nodiscard]] Blocked wait_for_job(BootMs now, Awaits awaits = Awaits::any_event) const {
    return health_.wait_or_refuse(now, "a shared store; see `idmint status`", awaits);
  }
  [[nodiscard]] const config::Store& config() const { return config_; }
  [[nodiscard]] const Health& health() const { return health_; }
  [[nodiscard]] const std::string& risk() const { return kept_.risk; }
  [[nodiscard]] Finding risk_finding(const std::string& user) const;
  void describe(BootMs now, Report& report) const;

 private:
  struct Entry {
    Job job;
    OnResult on_result;
    bool is_urgent = false;
  };

  // What outlasts a reload, if the store is the same. Jobs don't, and whoever still needs one asks again.
  struct Kept {
    bool adds_went_last = false;
    std::size_t most_adds = AddMany::most;  // in one job
    std::string risk;
    BootMs slow_until;
    BootMs mention_slow_at;
    Millis slow_wait{0};
  };

  std::optional<Entry> next_entry();
  std::optional<Entry> plan_adds();
  void on_probed(const JobResult& result);
  [[nodiscard]] Finding slow_finding() const;

  config::Store config_;
  Health health_;
  std::deque<Entry> queue_;
  std::deque<PlanAdd> due_adds_;
  OnResult in_flight_;
  OnResult on_tables_made_;  // set while that is due
  BootMs probe_at_;
  std::vector<std::function<void()>> probe_listeners_;
  bool stopping_ = false;
  bool is_suspended_ = false;
  Kept kept_;
};

}  // namespace idmint::core
