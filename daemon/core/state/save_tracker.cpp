#include "daemon/core/state/save_tracker.hpp"

#include <algorithm>
#include <utility>

namespace idmint::core {

Ledger::Ledger(const Snapshot& start)
    : changes_{.host = start.host, .shapes = start.shapes},
      disk_("the disk under the state", "free or repair it, and service resumes by itself", 2s) {}

SaveNumber Ledger::save_by(BootMs due) {
  due_ = std::min(due_, due);
  return begun_ + 1;
}

Obstacle Ledger::await(BootMs now) const {
  return disk_.obstacle(now, "the state to be saved; check its disk");
}

Obstacle Ledger::await(SaveNumber save, BootMs now) {
  if (save > begun_) save_by(now);
  return await(now);
}

Snapshot Ledger::begin_save(BootMs now) {
  ++begun_;
  due_ = never;
  disk_.begin(now);
  return std::exchange(changes_, Snapshot{.host = changes_.host});
}

void Ledger::end_save(BootMs now, const std::optional<std::string>& error, Notices& notices) {
  disk_.end(now, error, notices);
  if (error) {
    save_by(now);
  } else {
    durable_ = begun_;
  }
}

}  // namespace idmint::core
