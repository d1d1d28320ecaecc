#pragma once

#include <optional>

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

}  // namespace idmint::core
