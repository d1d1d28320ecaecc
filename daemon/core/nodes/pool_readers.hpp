#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include "daemon/core/clock/trusted_clock.hpp"
#include "daemon/core/store/fleet.hpp"
#include "daemon/core/store/store_queue.hpp"

namespace idmint::core {

// Reads the pool's records for `idmint nodes`. Requests that wait together share one read.
class NodeLister {
 public:
  explicit NodeLister(StoreQueue& store) : store_(store) {}

  // All records, read no earlier than `asked_at`.
  Outcome<Nodes> list(BootMs asked_at, BootMs now) {
    if (read_at_ >= asked_at) return last_;
    if (!std::exchange(reading_, true))
      store_.submit(ListNodes{}, [this](const JobResult& result) { on_read(result); });
    return store_.wait_for_job(now);
  }

 private:
  void on_read(const JobResult& result) {
    reading_ = false;
    if (error_in(result, StoreError::Kind::no_answer) != nullptr) return;
    read_at_ = store_.health().started_at();
    const auto* error = std::get_if<StoreError>(&result);
    last_ = error != nullptr ? Outcome<Nodes>{Refusal{Code::unavailable, error->what()}}
                             : std::get<Nodes>(result);
  }

  StoreQueue& store_;
  bool reading_ = false;
  Outcome<Nodes> last_;
  std::optional<BootMs> read_at_;
};

inline std::uint64_t free_numbers(const config::NodePool& pool, const Nodes& nodes, UnixMs now) {
  const auto held = static_cast<std::uint64_t>(std::ranges::count_if(
      nodes, [&](const NodeRecord& record) { return pool.contains(record.node) && record.until > now; }));
  const std::uint64_t size = pool.to - pool.from + 1;
  return size - std::min(held, size);
}

// Counts the pool's free numbers now and then, for status. No claim depends on it.
//
// It reads only after an answer from the store, so it adds nothing to the tries of a store that is down. Each
// host has a record, so an interval that grows with the records keeps a fleet of any size to two reads a
// second.
class PoolMonitor final : private Fleet::Member {
 public:
  static constexpr Millis interval_per_record = 500ms;

  PoolMonitor(config::NodePool pool, const TrustedClock& clock, Fleet& fleet)
      : pool_(std::move(pool)), clock_(clock), fleet_(fleet) {
    fleet.add(*this);
  }
  PoolMonitor(PoolMonitor&&) = delete;

  // As of the last read. To let its claims expire here would count those that have been renewed since.
  [[nodiscard]] std::optional<std::uint64_t> free() const { return kept_.free; }

  // For a reload, with the same pool.
  void take_over(const PoolMonitor& old) { kept_ = old.kept_; }

 private:
  // What outlasts a reload.
  struct Kept {
    BootMs due_at;
    std::optional<std::uint64_t> free;
  };

  void on_store_answer() override {
    if (!fleet_.is_open() || clock_.boot() < kept_.due_at || std::exchange(is_reading_, true)) return;
    fleet_.store().submit(ListNodes{}, [this](const JobResult& result) { on_read(result); });
  }

  void on_read(const JobResult& result) {
    is_reading_ = false;
    kept_.due_at = clock_.boot() + fleet_.period() * 10;
    const auto* nodes = std::get_if<Nodes>(&result);
    if (nodes == nullptr) return;
    kept_.due_at = std::max(kept_.due_at, clock_.boot() + interval_per_record * std::ssize(*nodes));
    kept_.free = free_numbers(pool_, *nodes, clock_.now());
  }

  config::NodePool pool_;
  const TrustedClock& clock_;
  Fleet& fleet_;
  bool is_reading_ = false;
  Kept kept_;
};

}  // namespace idmint::core
