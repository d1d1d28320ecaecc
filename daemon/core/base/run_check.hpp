#pragma once

#include <cstdint>

#include "protocol/base/assert.hpp"
#include "protocol/ids/run.hpp"

namespace idmint::core {

// The last check on a run before it leaves the engine. It shares no logic with the code that made the run.
// Each cursor and each counter has one, and nothing else reads or changes it.
class RunCheck {
 public:
  // Aborts unless the run is above every earlier one, and below `durable_limit`.
  void pass(const Run& run, std::uint64_t durable_limit) {
    IDMINT_ASSERT(run.count > 0 && run.stride > 0 && run.first <= run.last() && run.last() <= max_id);
    IDMINT_ASSERT(run.first >= issued_below_);
    IDMINT_ASSERT(run.last() < durable_limit);
    issued_below_ = run.last() + 1;
  }

 private:
  std::uint64_t issued_below_ = 0;
};

// What the next run of a cursor or a counter is checked against.
struct RunBounds {
  RunCheck& check;
  std::uint64_t durable_limit;
};

}  // namespace idmint::core
