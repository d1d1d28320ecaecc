#pragma once

#include "daemon/core/state/save_tracker.hpp"

namespace idmint::core {

// A generator's floor: all of its later IDs, under any key, are greater. `start_after`, `raise`, a change of
// settings and recovery all write this one value in the state, and only `idmintd --rewind --drop-floor`
// lowers it.
class Floor {
 public:
  // `settings` has the floor, as apply_config() left it.
  Floor(std::string name, IdSettings settings, SaveTracker& saves)
      : name_(std::move(name)), settings_(std::move(settings)), saves_(saves) {}

  [[nodiscard]] std::optional<std::uint64_t> value() const { return settings_.floor; }

  // Whether the state was lost or restored, and no admin has raised the floor since.
  [[nodiscard]] bool is_unknown() const { return settings_.floor_is_unknown(saves_.host()); }

  // Succeeds once the floor on the disk is `above` or higher. With `covers_all_keys`, the floor is no longer
  // unknown.
  Outcome<> raise(std::uint64_t above, bool covers_all_keys, BootMs now) {
    if (settings_.floor < above || (covers_all_keys && is_unknown())) {
      settings_.floor = std::max(settings_.floor.value_or(0), above);
      if (covers_all_keys) settings_.floor_covers = saves_.host().lost_until;
      saves_.write(name_, settings_);
      save_ = saves_.save_by(now);
    }
    return await_save(now);
  }

  [[nodiscard]] bool is_saved() const { return saves_.is_durable(save_); }

  // Succeeds once value() is on the disk.
  Outcome<> await_save(BootMs now) {
    if (is_saved()) return {};
    return saves_.wait_for(save_, now);
  }

  // As raise(), for a floor that only has to go with the next save.
  void move_up(std::uint64_t above) {
    if (settings_.floor.value_or(0) >= above) return;
    settings_.floor = above;
    saves_.write(name_, settings_);
    save_ = saves_.save_by(never);
  }

  [[nodiscard]] Finding unknown_finding() const {
    return {
        "counter_unknown",
        fmt::format("the state was {}, so {} may have issued IDs that it has no record of",
                    saves_.host().restored ? "restored from a copy" : "made with --not-before", quote(name_)),
        fmt::format("run `idmint raise {} --above N`, where N is its highest ID under any key, or 0 if it "
                    "was never used",
                    name_)};
  }

 private:
  std::string name_;
  IdSettings settings_;
  SaveTracker& saves_;
  SaveNumber save_ = 0;
};

}  // namespace idmint::core
