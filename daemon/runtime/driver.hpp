#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "daemon/core/engine.hpp"
#include "daemon/disk/state_copies.hpp"
#include "daemon/runtime/worker.hpp"
#include "daemon/server/session.hpp"
#include "daemon/server/status.hpp"
#include "daemon/stores/store.hpp"

namespace idmint::server {

// All that the daemon has opened and checked before it serves.
struct Parts {
  const config::Config& config;
  core::Snapshot start;
  core::Identity identity;
  disk::StateCopies& state;
  std::vector<std::unique_ptr<stores::Store>> stores;  // in the config's order
};

// Steps the engine with the real clocks, and carries out its saves, jobs and notices.
// Only the event loop's thread calls it.
class Driver final : public Service {
 public:
  // Runs a task on the event loop's thread. Workers call it.
  using Post = std::function<void(std::function<void()>)>;

  // Makes the first save before it returns, and throws if that fails.
  Driver(Parts parts, const Clients& clients, Post post);

  void step(core::Event event);

  std::optional<core::Reply> ask(core::Ticket ticket, Ask ask) override;
  std::string status() override;
  void record(core::Notice notice) override;
  std::string summary();

  // Replies to requests that had to wait.
  std::vector<core::Answer> take_answers();
  [[nodiscard]] core::BootMs wake() const { return effects_.wake; }
  [[nodiscard]] bool stopped() const { return effects_.stopped; }

  // Whether a worker is in a call, which may never return.
  [[nodiscard]] bool busy() const { return calls_in_flight_ > 0; }

 private:
  void carry_out_effects();
  void start_save(core::Snapshot changes);
  void start_job(const core::StoreJob& job);

  const config::Config& config_;
  const Clients& clients_;
  Post post_;
  disk::StateCopies& state_;
  std::vector<std::unique_ptr<stores::Store>> stores_;

  core::Engine engine_;
  core::Effects effects_;
  std::deque<PastNotice> events_;
  std::chrono::microseconds last_save_took_{};
  std::size_t calls_in_flight_ = 0;

  // Last, so that they end before what they use.
  stores::Worker disk_worker_;
  std::deque<stores::Worker> store_workers_;
};

}  // namespace idmint::server
