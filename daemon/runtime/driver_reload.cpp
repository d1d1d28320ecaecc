// How the driver replaces its engine.
#include <utility>

#include "daemon/runtime/driver.hpp"
#include "daemon/runtime/system_clock.hpp"

namespace idmint::runtime {

void Driver::replace_engine(Replacement replacement) {
  IDMINT_ASSERT(!replacement_);
  next_stores_ = threads_for(std::move(replacement.stores));
  replacement_ = std::move(replacement);
  step(core::Stop{.for_reload = true});
}

// Only now is the state final. While the engine served, its limits stood ahead of what it had issued, and a
// config that a restart would accept could have been refused.
void Driver::check_replacement() {
  run_on(disk_,
         [this, running = replacement_.value().running, next = replacement_.value().next,
          now = engine_->trusted_time()]() -> Then {
           try {
             return [this, check = core::check_reload(*running, *next, state_.current(), now)]() mutable {
               if (replacement_) hand_over(std::move(check));
             };
           } catch (const std::exception& error) {
             abort_in_change(error);
           }
         });
}

void Driver::hand_over(core::ReloadCheck check) noexcept try {
  const core::Now now = now_.emplace(read_clocks());
  ++identity_.seed;
  const config::Config& config = check.refusal ? *replacement_.value().running : *replacement_.value().next;
  std::shared_ptr<core::Engine> old = std::exchange(
      engine_,
      std::make_unique<core::Engine>(config, std::exchange(check.start, {}), now, identity_, &pages_));
  ++engine_number_;
  if (!check.refusal) {
    for (std::unique_ptr<StoreThread>& store_thread : std::exchange(stores_, std::exchange(next_stores_, {})))
      retire(std::move(store_thread));
  }

  // A grant points into the engine that made it. The server takes the answers after each task of the loop.
  IDMINT_ASSERT(effects_.answers.empty());
  engine_->take_over(*old, now, effects_);
  start_save(std::exchange(effects_.save, std::nullopt).value(), true);
  carry_out_effects();

  // To free a million keys would hold up every request. It has no loan left, so it shares nothing.
  run_in_background([old = std::move(old)]() mutable -> Then {
    old.reset();
    return [] {};
  });
  end_replacement(check);
} catch (const std::exception& error) {
  abort_in_change(error);
}

void Driver::end_replacement(const core::ReloadCheck& check) {
  if (!replacement_) return;
  next_stores_.clear();
  std::exchange(replacement_, std::nullopt)->then(check);
}

// The store may be in a job, and closing its connection may block too. So its own thread destroys it, and
// only then does the loop join that thread.
void Driver::retire(std::unique_ptr<StoreThread> store_thread) {
  const auto place = retired_stores_.insert(retired_stores_.end(), std::move(store_thread));
  run_on((*place)->thread, [this, place, &store = (*place)->store]() -> Then {
    store.reset();
    return [this, place] { retired_stores_.erase(place); };
  });
}

}  // namespace idmint::runtime
