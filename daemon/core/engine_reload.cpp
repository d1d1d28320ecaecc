// A reload changes nothing in place: it stops one engine and starts another, while the server keeps its
// connections. So the disk always has what a crash or a clean stop would leave, and a kill at any step is
// safe. The old engine goes through these steps:
//
//   trying the disk   it serves as usual until one more save is durable, and gives up if the disk is down.
//                     From a later step there is no way back, and a stalled disk would hold up every ID;
//   draining          it serves from its reserve, and stores start no job, so no segment is on its way;
//   stopped           it issues nothing and saves as a clean stop does, but keeps its requests and claim.
//
// The new engine is built from the state that the old one's last save left, as at a start. Each part then
// takes over its struct `Kept` whole, if its numbers still mean the same. So a member belongs in that struct
// unless it comes from the config or the state, follows from the rest, or is about a job under way. That
// repeats nothing: the old engine is never used again, and all that is kept lies below a limit that its last
// save made durable.
#include "daemon/core/engine.hpp"

namespace idmint::core {
namespace {

// A job that takes longer is abandoned, as at a restart, since requests may be waiting for other stores.
constexpr Millis longest_job_awaited = 500ms;

}  // namespace

Outcome<Reply> Engine::attempt(const Reload& reload, Waiter& /*waiter*/) {
  if (last_reload_.round < reload.round)
    return Blocked{Wait{never, "the reload; check the disks under the config and the state", Code::timeout}};
  if (!last_reload_.applied) return Blocked{Refusal{Code::invalid, last_reload_.message}};
  return Confirmation{last_reload_.message};
}

// Requests wait from the old engine's last save until the new one's first has recorded its settings. A change
// that has been made only needs the last save to be confirmed.
bool Engine::waits_for_reload(const Waiter& waiter) const {
  if (!last_save_ && saves_.has_saved_start()) return false;
  return !std::holds_alternative<Ready>(waiter.request) && !std::holds_alternative<Reload>(waiter.request) &&
         !waiter.change;
}

void Engine::advance_reload(Effects& effects) {
  const BootMs now = clock_.boot();
  if (last_save_) {
    if (!saves_.is_durable(*last_save_)) return;
    effects.may_hand_over = true;
    disk_check_save_.reset();
    return;
  }

  if (!saves_.is_durable(disk_check_save_.value())) {
    const Blocked blocked = saves_.wait_for_disk(now);
    if (const auto* wait = std::get_if<Wait>(&blocked)) {
      effects.wake = std::min(effects.wake, wait->until);
    } else {
      effects.reload_refused = std::get<Refusal>(blocked).message;
      disk_check_save_.reset();
    }
    return;
  }

  BootMs drained_at = now;
  for (Fleet& fleet : fleets_) {
    StoreQueue& store = fleet.store();
    store.suspend();
    if (store.health().busy())
      drained_at = std::max(drained_at, store.health().started_at() + longest_job_awaited);
  }
  if (drained_at > now) {
    effects.wake = std::min(effects.wake, drained_at);
    return;
  }
  for (Fleet& fleet : fleets_) {
    fleet.stop();
    fleet.store().suspend();
  }
  end_issuing();
}

void Engine::take_over(Engine& old, Now now, Effects& effects) {
  IDMINT_ASSERT(old.last_save_ && old.saves_.is_durable(*old.last_save_) && !old.stopping_);
  std::vector<Waiter> waiters = old.waiting_.take_all();
  for (Waiter& waiter : waiters) {
    auto* next = std::get_if<Next>(&waiter.request);
    if (next == nullptr) continue;
    old.on_given_up(waiter, nullptr);  // or `max_rate` would count it twice
    next->count = std::max(next->count, 1U);
  }

  notices_.clear();  // They are about the clock, as a start sees it.
  clock_.take_over(old.clock_);
  saves_.take_over(old.saves_);
  gate_.take_over(old.gate_);
  loans_.take_over(old.loans_);
  for (Fleet& fleet : fleets_) {
    for (Fleet& before : old.fleets_)
      if (before.name() == fleet.name()) fleet.take_over(before);
  }
  const bool same_node = pool_ ? old.pool_ && pool_->claims.has_pool_of(old.pool_->claims)
                               : !old.pool_ && fixed_node_.number() == old.fixed_node_.number();
  if (same_node && pool_) {
    pool_->claims.take_over(old.pool_->claims);
    pool_->monitor.take_over(old.pool_->monitor);
  }
  generators_.take_over(old.generators_, same_node);

  // The first save begins before any request changes the state, which would have it copied.
  step(now, Wake{}, effects);
  for (Waiter& waiter : waiters) {
    on_asked({waiter.ticket, std::move(waiter.request), waiter.deadline - waiter.asked_at, waiter.asker},
             waiter.asked_at, effects);
  }
  step(now, Wake{}, effects);
}

}  // namespace idmint::core
