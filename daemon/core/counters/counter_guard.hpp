#pragma once

#include "daemon/core/counters/legacy_serial.hpp"
#include "daemon/core/counters/stored_counter.hpp"
#include "daemon/core/store/fleet.hpp"

namespace idmint::core {

// A counter that the store lacks, and that this host may not make.
Finding missing_counter(const config::Generator& generator, const std::string& name, Day day = {});
Finding not_set_up(const config::Generator& serial);
Finding rejected_counter(const config::Generator& generator, const std::string& name, const std::string& why);

// The highest that the store knew the counter to have been.
inline std::uint64_t highest_known_value(const Counted& counted) {
  return std::min(std::max(counted.before, counted.mark), counted.segment.first);
}

// Protects one generator's counters from a store that loses data. It says whether the counters may be used or
// made, tells the Fleet of a loss or of another writer, and puts the counters back after a fork.
//
// It goes by each counter's mark (store/jobs.hpp). A counter that is missing or below its mark goes on from
// the mark, so a missing counter with no mark is new. One that is above its mark has another writer.
class CounterGuard final : private Fleet::Member {
 public:
  struct Deps {
    const TrustedClock& clock;
    SaveTracker& saves;
    Fleet& fleet;
    Notices& notices;
  };

  CounterGuard(const config::Generator& generator, const Snapshot& start, CounterSet<StoredCounter>& counters,
               Deps deps);
  CounterGuard(CounterGuard&&) = delete;

  // At a start, the owner calls this for each of the generator's saved records.
  void check_loaded(std::string_view key, const CounterRecord& record);
  // For a reload, once the counters have been taken over.
  void take_over(const CounterGuard& old);

  // Why none of the generator's counters may take a segment now. Status shows the second.
  [[nodiscard]] std::optional<Blocked> obstacle() const;
  [[nodiscard]] std::optional<Finding> problem() const;
  [[nodiscard]] bool is_restoring() const { return restoring_.has_value(); }

  // The generator's floor as other hosts have set it, and as this host's state had it.
  [[nodiscard]] std::uint64_t floor() const;
  [[nodiscard]] std::uint64_t floor_at_start() const { return floor_at_start_; }

  // The key of the counter's flag (see LegacySerial), if that must be read before its first add.
  [[nodiscard]] std::optional<std::string> created_flag_to_read(const std::string& name,
                                                                const StoredCounter& counter) const;

  // An add that takes nothing yet, but has all that the counter's next segment must obey.
  [[nodiscard]] Add add_for(const std::string& name, const StoredCounter& counter) const;

  // Whether the store has kept all of a counter that it showed at `seen` before. If not, the fleet is told.
  bool check_not_lost(const std::string& name, std::uint64_t seen, const Counted& counted);

  [[nodiscard]] bool may_make(const std::string& name, const StoredCounter& counter) const;

 private:
  // What outlasts a reload.
  struct Kept {
    std::optional<Refusal> refusal;  // The store has refused the restore, or a read of the legacy records.
    bool saw_other_writer = false;   // The fleet's record does not say so yet.
  };

  [[nodiscard]] bool has_marks() const { return is_strict(generator_.type); }
  [[nodiscard]] bool shows_other_writer(const Counted& counted) const;
  [[nodiscard]] UnixMs last_intact_at(const std::string& name) const;
  void report_legacy_loss();
  void leave_out_intact(const Records& marks);
  void report_restored(const AddBatch& batch);

  void begin_restore() override;
  bool advance_restore(BootMs& wake) override;
  void update_rules(FleetRules& rules) override;
  void on_store_answer() override;

  const config::Generator& generator_;
  CounterSet<StoredCounter>& counters_;
  Deps deps_;
  std::uint64_t floor_at_start_;
  std::uint64_t new_keys_floor_;  // as release 0.1.0 left it after a repair
  std::optional<LegacySerial> legacy_serial_;
  std::optional<AddBatch> restoring_;
  Fleet::Marks marks_;  // set while the restore waits for them
  Kept kept_;
};

}  // namespace idmint::core
