#pragma once

#include <memory>
#include <optional>
#include <string>

#include "daemon/core/engine.hpp"
#include "tests/simulation/fake_disk.hpp"
#include "tests/simulation/fake_pages.hpp"

namespace idmint::sim {

// The config, with `scope: host` on every counter.
config::Config host_config(const std::string& yaml);

// The real engine and state code, on a fake disk and with clocks that are set by hand.
class Machine {
 public:
  Machine(config::Config initial, UnixMs wall, std::uint64_t seed);

  void configure(const std::string& yaml);
  void init(std::optional<UnixMs> not_before = std::nullopt);

  // As `idmintd --rewind --yes` does. It gives the plan.
  std::string rewind(const std::vector<std::string>& drop_floors = {});

  // As idmintd starts. Throws BadInput if it refuses, and whatever the first save throws.
  void start();
  void kill();
  void lose_power();
  [[nodiscard]] bool running() const { return engine_ != nullptr; }

  // As the driver does once `effects.may_hand_over` is set. It gives why the running config stays, if it
  // does. The results of the old engine's jobs and saves must be dropped, and engine_number() tells which
  // those are.
  std::optional<std::string> hand_over(const config::Config& next);
  [[nodiscard]] std::uint64_t engine_number() const { return engine_number_; }

  // What a step asks for piles up in `effects`.
  void step(auto event) { engine_->step(now, std::move(event), effects); }

  // Writes what a save asked for, and tells the engine. Throws Crash if the disk does.
  void save(const core::Snapshot& changes);

  [[nodiscard]] core::Report report() const { return engine_->report(); }
  [[nodiscard]] core::Snapshot stored_state();

  // Its name in the fleet of its first store.
  [[nodiscard]] std::string host_id() const {
    return copies_->current().host.fleets.at(config.stores.front().name).host_id;
  }

  // How the last start knew the state for a copy; empty if it did not.
  [[nodiscard]] const std::string& copied() const { return copied_; }

  std::string host_name = "host";
  config::Config config;
  core::Now now;
  FakeDisk disk;
  std::unique_ptr<FakePages> pages = std::make_unique<FakePages>();  // The engine points to it.
  core::Effects effects;

 private:
  Dice dice_;
  std::string instance_;
  std::string copied_;
  std::unique_ptr<disk::StateCopies> copies_;
  std::unique_ptr<core::Engine> engine_;
  std::uint64_t engine_number_ = 0;
  bool next_save_is_whole_ = false;
};

}  // namespace idmint::sim
