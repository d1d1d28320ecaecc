#pragma once

#include "daemon/core/counters/shared_counters.hpp"
#include "daemon/core/store/fleet_change.hpp"

namespace idmint::core {

// One admin's raise of a counter in a store. It goes through these steps, of which a dry run takes the first
// two:
//
//   check      that there is room for the key, and that no other sequence would be harmed;
//   move       the counter, with one add. A dry run's add only reads;
//   save       the new value here, so that this host can put it back after a loss;
//   announce   it in the fleet's record, and wait until the other hosts have dropped their lower segments.
class StoredRaise {
 public:
  StoredRaise(SharedCounters& counters, std::string name, Day day, std::uint64_t above)
      : counters_(counters), fleet_(counters.deps_.fleet), name_(std::move(name)), day_(day), above_(above) {}

  Outcome<Raised> advance(const RaiseProgress& progress);
  [[nodiscard]] Day day() const { return day_; }

 private:
  Outcome<> check();
  Outcome<> move(bool is_dry_run);
  Outcome<> save();
  Outcome<std::string> announce(Day date);  // which a serial may not stay before

  SharedCounters& counters_;
  Fleet& fleet_;
  std::string name_;
  Day day_;
  std::uint64_t above_;

  std::uint64_t seen_ = 0;  // by this host, before the add
  std::optional<AddBatch> add_;
  std::optional<Counted> moved_;
  std::optional<SaveNumber> save_;
  FleetChange announcement_;
};

}  // namespace idmint::core
