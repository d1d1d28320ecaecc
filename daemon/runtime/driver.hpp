#pragma once

#include <chrono>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <vector>

#include "daemon/core/config_check/reload_check.hpp"
#include "daemon/core/engine.hpp"
#include "daemon/disk/state_copies.hpp"
#include "daemon/runtime/histogram.hpp"
#include "daemon/runtime/notice_log.hpp"
#include "daemon/runtime/shared_pages.hpp"
#include "daemon/runtime/worker.hpp"
#include "daemon/stores/store.hpp"

namespace idmint::runtime {

// All that the daemon has opened and checked before it serves.
struct DriverDeps {
  const config::Config& config;
  core::Snapshot start;
  core::Identity identity;
  disk::StateCopies& state;
  std::vector<std::unique_ptr<stores::Store>> stores;  // in the config's order
};

// By the store's name. It lasts as long as the process, as counters that Prometheus reads should.
using StoreLatency = std::map<std::string, Histogram>;

// A config to take up in place of the running one.
struct Replacement {
  std::shared_ptr<const config::Config> running;
  std::shared_ptr<const config::Config> next;
  std::vector<std::unique_ptr<stores::Store>> stores;  // in the order of `next`
  std::function<void(const core::ReloadCheck&)> then;  // It is not called after a Stop.
};

// Steps the engine with the real clocks, and carries out its saves, jobs and notices. It knows nothing of
// sockets.
//
// Only the event loop's thread calls it. The disk and each store have a thread of their own for their
// blocking calls, so a slow one holds up nothing else. Those threads share no data with the loop: they get a
// copy of their job, and post its result back. So the core needs no locks.
class Driver {
 public:
  // Runs a task on the event loop's thread. The other threads call it.
  using Post = std::function<void(std::function<void()>)>;

  // What work on another thread leaves for the event loop to do.
  using Then = std::function<void()>;

  // Makes the first save before it returns, and throws if that fails.
  Driver(DriverDeps deps, Post post, std::size_t most_loans);
  Driver(Driver&&) = delete;
  ~Driver();  // It waits for the calls in flight.

  // An exception aborts the process. The engine may be half way through a change, such as counting a limit
  // as being saved that no save holds, and only a restart from the disk is known to be safe.
  void step(core::Event&& event) noexcept;

  // Gives the reply if it is ready at once. If not, it comes from take_answers() later.
  //
  // The requests of a pipeline share one reading of the clocks. None may be given a time from before it came,
  // or from before a wait, so forget_time() must be called whenever input has come or a client is taken up
  // again.
  std::optional<core::Reply> ask(core::Asked&& asked);
  void forget_time() { now_.reset(); }

  std::vector<core::Answer> take_answers();
  std::vector<core::Taken> take_lent_counts() { return std::exchange(effects_.taken, {}); }
  [[nodiscard]] SharedPages& pages() { return pages_; }

  // Stops the engine, and starts another with the new config if that fits the state, and else with the
  // running one. Only one may be under way. If it throws, nothing has changed.
  void replace_engine(Replacement replacement);

  // For work that may block, and is neither the disk's nor a store's. It must not throw.
  void run_in_background(std::function<Then()> work) { run_on(background_, std::move(work)); }

  [[nodiscard]] core::Report report();
  [[nodiscard]] NoticeLog& notices() { return notices_; }
  [[nodiscard]] const NoticeLog& notices() const { return notices_; }
  [[nodiscard]] std::chrono::microseconds last_save_took() const { return last_save_took_; }
  [[nodiscard]] const StoreLatency& store_latency() const { return store_latency_; }
  [[nodiscard]] core::BootMs wake() const {
    return std::min({effects_.wake, health_check_at_, notices_.wake()});
  }
  [[nodiscard]] bool stopped() const { return effects_.stopped; }

  // Whether a thread is in a call, which may never return.
  [[nodiscard]] bool busy() const { return calls_in_flight_ > 0; }

 private:
  struct StoreThread {
    std::unique_ptr<stores::Store> store;
    Worker thread;  // Last, so that it ends before the store.
  };
  using StoreThreads = std::vector<std::unique_ptr<StoreThread>>;

  static StoreThreads threads_for(std::vector<std::unique_ptr<stores::Store>> stores);
  [[noreturn]] static void abort_in_change(const std::exception& error);
  void run_on(Worker& thread, std::function<Then()> work);

  template <typename AnEvent>
  void step_engine(AnEvent&& event) noexcept;
  void carry_out_effects();
  core::Report check_health();
  void start_save(core::Snapshot changes, bool is_whole = false);
  void start_job(const core::StoreJob& job);

  // driver_reload.cpp
  void check_replacement();
  void hand_over(core::ReloadCheck check) noexcept;
  void end_replacement(const core::ReloadCheck& check);
  void retire(std::unique_ptr<StoreThread> store_thread);

  Post post_;
  disk::StateCopies& state_;
  core::Identity identity_;

  SharedPages pages_;
  std::unique_ptr<core::Engine> engine_;
  std::uint64_t engine_number_ = 0;  // A result goes only to the engine that asked for it.
  std::optional<Replacement> replacement_;
  std::optional<core::Now> now_;  // of the last step
  core::Effects effects_;
  NoticeLog notices_;
  StoreLatency store_latency_;
  std::chrono::microseconds last_save_took_{};
  std::size_t calls_in_flight_ = 0;
  bool degraded_ = false;
  core::BootMs health_check_at_ = core::never;

  // The threads are last, so that they end before what they use.
  StoreThreads stores_;
  StoreThreads next_stores_;  // the replacement's
  std::list<std::unique_ptr<StoreThread>> retired_stores_;
  Worker disk_;
  Worker background_;
};

}  // namespace idmint::runtime
