// How an idle sequence keeps IDs for an outage of its store.
#include <algorithm>

#include "daemon/core/counters/shared_counters.hpp"
#include "daemon/core/state/pauses.hpp"

namespace idmint::core {

// A daily counter's spare would expire, and a serial's would leave a gap in each period's numbers for each
// host. Segments of one ID promise no gaps at all. And a pause may be for a restore of the store.
bool SharedCounters::wants_spare(const std::string& name, const Counter& counter) const {
  return rules_.made_by == Rules::MadeBy::admin && sizing_.most > 1 && name == generator_.name &&
         ids_spare(counter) + ids_held(counter) == 0 && counter.is<Usable>() && more_exist(counter) &&
         counter.seen > std::max(floor_at_start_, floor_of(counter)) &&
         !pause_refusal(deps_.saves.host(), generator_.name);
}

StoreQueue::PlannedAdd SharedCounters::plan_spare(Counter& counter) {
  return planned(generator_.name, counter, std::min(sizing_.least, sizing_.most),
                 [this](Counter& asker, const AddResult& result) {
                   if (!accept_reading(generator_.name, asker, result)) return;
                   asker.spare = std::get<Segment>(result);
                   kept_.one_ran_out = false;
                 });
}

std::uint64_t SharedCounters::ids_spare(const Counter& counter) const {
  if (!counter.spare) return 0;
  return ids_in({std::max({counter.spare->first, floor_at_start_ + 1, floor_of(counter) + 1}),
                 std::min(counter.spare->end, generator_.max + 1)});
}

void SharedCounters::use_spare(Counter& counter) {
  counter.size.next(sizing_, 0, now());
  add_held(counter, std::exchange(counter.spare, std::nullopt).value(), now(), never);
}

}  // namespace idmint::core
