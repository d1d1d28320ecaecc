#pragma once

#include "daemon/core/store/add_batch.hpp"
#include "daemon/core/store/fleet.hpp"

// Checks a generator's settings against the fleet's record, as config_check.hpp does against the state. So a
// new or ephemeral host is checked as a durable one is.
namespace idmint::core {

// What decides whether a host may put its own settings in place of the fleet's.
struct SettingsChange {
  const config::Generator& generator;
  const FleetRules& fleet;
  UnixMs old_ids_until;           // No host dates an ID later under the old settings.
  std::uint64_t old_counter = 0;  // the next value under old_key(), or 0 if there is none

  [[nodiscard]] std::string old_key() const;

  // Gives the generator's rules as they would be, or says why its IDs could repeat.
  [[nodiscard]] std::variant<GeneratorRules, Finding> check() const;

  // Says why not, if check() does, or other hosts may still be issuing under the old settings.
  [[nodiscard]] std::optional<Finding> refusal(const Hosts& hosts, const std::string& own_id) const;
};

// Records one generator's settings in the fleet's record, changes them there if that is safe, and keeps the
// generator in HostRecord::awaiting_fleet while it may not issue.
class FleetSettingsCheck final : private Fleet::Member {
 public:
  FleetSettingsCheck(const config::Generator& generator, Fleet& fleet, const TrustedClock& clock,
                     SaveTracker& saves, Notices& notices);
  FleetSettingsCheck(FleetSettingsCheck&&) = delete;

  // For a reload. A refused generator stays refused until the new engine has checked it.
  void take_over(const FleetSettingsCheck& old) {
    if (FleetIdSettings::of(generator_) == FleetIdSettings::of(old.generator_)) kept_ = old.kept_;
  }

  [[nodiscard]] Fleet& fleet() const { return fleet_; }
  [[nodiscard]] const std::optional<Finding>& refusal() const { return kept_.refusal; }

  // Why the generator issues nothing, if it doesn't.
  [[nodiscard]] std::optional<Blocked> obstacle() const;

 private:
  // What outlasts a reload, if the settings are the same.
  struct Kept {
    std::optional<Finding> refusal;
  };

  void update_rules(FleetRules& rules) override;
  void on_admin_change() override { try_at_ = clock_.boot(); }
  void on_store_answer() override;
  void try_change();
  [[nodiscard]] bool needs_legacy_check() const;
  void check_legacy();
  [[nodiscard]] SettingsChange change() const;

  const config::Generator& generator_;
  Fleet& fleet_;
  const TrustedClock& clock_;
  SaveTracker& saves_;
  Notices& notices_;
  Kept kept_;
  std::optional<AddBatch> setup_key_;
  bool is_clear_of_legacy_ = false;
  std::optional<AddBatch> old_counter_;
  std::uint64_t old_counter_value_ = 0;
  BootMs try_at_;
  std::optional<std::uint64_t> allowed_at_version_;  // of the fleet's record
};

}  // namespace idmint::core
