#include "tests/simulation/machine.hpp"

#include <system_error>
#include <utility>

#include "config/reader/reader.hpp"
#include "daemon/core/config_check/config_check.hpp"
#include "daemon/core/config_check/reload_check.hpp"
#include "daemon/core/config_check/rewind.hpp"

namespace idmint::sim {

Machine::Machine(config::Config initial, UnixMs wall, std::uint64_t seed)
    : config(std::move(initial)),
      now{wall, core::BootMs{1h}},
      disk(seed),
      dice_(seed),
      instance_(std::to_string(dice_.any())) {}

config::Config host_config(const std::string& yaml) {
  config::Config config = config::parse_config(yaml, "idmint.yaml");
  for (config::Generator& generator : config.generators) generator.host_scope = true;
  return config;
}

void Machine::configure(const std::string& yaml) { config = host_config(yaml); }

void Machine::init(std::optional<UnixMs> not_before) {
  const std::string bytes =
      disk::encode_state({1, core::apply_config(config, core::fresh_state(now.wall, not_before), now.wall)});
  disk.restore({bytes, bytes});
}

std::string Machine::rewind(const std::vector<std::string>& drop_floors) {
  disk.settle();
  const core::RewindPlan plan = core::plan_rewind(config, stored_state(), now.wall, drop_floors);
  disk::StateCopies{disk}.save(core::apply_config(config, plan.state, now.wall));
  return plan.explanation;
}

void Machine::start() {
  disk.settle();
  copies_ = std::make_unique<disk::StateCopies>(disk);
  if (copies_->state() == nullptr) throw std::logic_error("both copies of the state are lost");
  copied_ = copies_->state()->host.copied;
  auto engine =
      std::make_unique<core::Engine>(config, core::apply_config(config, *copies_->state(), now.wall), now,
                                     core::Identity{host_name, instance_, dice_.any()}, pages.get());
  effects = {};
  engine->step(now, core::Wake{}, effects);
  copies_->save(std::exchange(effects.save, std::nullopt).value());
  engine_ = std::move(engine);
  step(core::Saved{});
}

std::optional<std::string> Machine::hand_over(const config::Config& next) {
  const core::ReloadCheck check =
      core::check_reload(config, next, copies_->current(), engine_->trusted_time());
  if (!check.refusal) config = next;
  const auto old = std::exchange(
      engine_, std::make_unique<core::Engine>(
                   config, check.start, now, core::Identity{host_name, instance_, dice_.any()}, pages.get()));
  ++engine_number_;
  effects = {};
  engine_->take_over(*old, now, effects);
  next_save_is_whole_ = true;
  return check.refusal;
}

void Machine::kill() {
  next_save_is_whole_ = false;
  engine_.reset();
  effects = {};
}

void Machine::lose_power() {
  kill();
  disk.lose_power();
  instance_ = std::to_string(dice_.any());
}

void Machine::save(const core::Snapshot& changes) {
  core::Saved saved;
  try {
    std::exchange(next_save_is_whole_, false) ? copies_->replace(changes) : copies_->save(changes);
  } catch (const std::system_error& error) {
    saved.error = error.what();
  }
  step(saved);
}

core::Snapshot Machine::stored_state() {
  const disk::StateCopies copies{disk};
  if (copies.state() == nullptr) throw std::logic_error("both copies of the state are lost");
  return *copies.state();
}

}  // namespace idmint::sim
