// What shared counters ask of their store, and what they make of its answers.
#include <algorithm>
#include <utility>

#include "daemon/core/counters/shared_counters.hpp"
#include "daemon/core/counters/store_keys.hpp"
#include "daemon/core/state/pauses.hpp"

namespace idmint::core {
// Whether the generator's own counter should take a segment that no request has asked for, to ride out an
// outage. A daily counter's would expire, and a serial's would leave a gap in each period for each host.
// `segment: 1` promises no gaps at all. And a pause may be for work on the store.
bool SharedCounters::wants_idle_segment(const Counter& own) const {
  return is_sequence() && sizing_.most > 1 && own.held.empty() && own.is<Usable>() && own.was_read &&
         more_exist(own) && own.seen > own.full_floor() &&
         !PauseList{deps_.saves.host().paused}.refusal(generator_.name) &&
         !deps_.saves.host().awaiting_fleet.contains(generator_.name);
}

// An add of 0 reads a counter, so that status sees a fault, or a fix, before a client does.
void SharedCounters::read_soon(const std::string& name, Counter& counter) {
  counter.wants_reading = true;
  make_due(name, counter);
}

void SharedCounters::read_failing() {
  std::size_t looked_at = 0;
  for (auto name = lists_.failing.begin(); name != lists_.failing.end() && ++looked_at <= AddMany::most;
       ++name)
    read_soon(*name, *counters_.active(*name));
}

void SharedCounters::make_due(const std::string& name, Counter& counter) {
  if (!std::exchange(counter.is_due, true))
    deps_.fleet.store().add_when_free([this, name] { return plan_add(name); });
}

// What the counter needs of the store at this moment.
std::optional<StoreQueue::PlannedAdd> SharedCounters::plan_add(const std::string& name) {
  Counter* counter = counters_.active(name);
  const bool was_due = counter != nullptr && std::exchange(counter->is_due, false);
  // A request that is still waiting must ask for the new day's counter, or wait for the fleet.
  if (counter == nullptr || guard_.obstacle()) {
    deps_.waiters.wake(name);
    return std::nullopt;
  }
  if (!was_due || counter->job_in_flight) return std::nullopt;

  if (is_sequence()) counter->floor = std::max({counter->floor, guard_.floor_at_start(), guard_.floor()});
  const bool reads = std::exchange(counter->wants_reading, false);
  const bool is_low =
      now() < std::exchange(counter->refill_until, {}) || (counter == &own() && wants_idle_segment(own()));
  const std::uint64_t wanted = ids_held(*counter) == 0 ? deps_.waiters.ids_wanted(name) : 0;
  const bool refills = (wanted > 0 || is_low) && more_exist(*counter) && now() >= counter->may_ask_at();
  if (!refills && !reads) return std::nullopt;

  if (auto key = guard_.created_flag_to_read(name, *counter))
    return read_created_flag(name, *counter, *std::move(key));
  const std::uint64_t seen = counter->seen;
  Add add = guard_.add_for(name, *counter);
  if (auto reading = read_before_risky_raise(name, *counter, add)) return reading;

  // The size becomes the counter's only once a segment has come of it, since a retry is no sign of use. Any
  // range of this length holds just so many of this host's values.
  SegmentSize size = counter->size;
  if (refills) add.amount = size.next(sizing_, wanted, now()) * generator_.progression.increment;
  return planned(name, *counter, std::move(add),
                 [this, name, seen, refills, size](Counter& asker, const AddResult& result) {
                   if (accept(name, asker, seen, result) && refills)
                     keep_segment(name, asker, std::get<Counted>(result).segment, size);
                 });
}

StoreQueue::PlannedAdd SharedCounters::read_created_flag(const std::string& name, Counter& counter,
                                                         std::string key) {
  return planned(name, counter, {std::move(key)}, [this, name](Counter& asker, const AddResult& result) {
    if (std::holds_alternative<Counted>(result) || std::holds_alternative<Missing>(result)) {
      asker.has_created_flag = std::holds_alternative<Counted>(result);
    } else {
      accept(name, asker, 0, result);
    }
  });
}

// Raising the counter to its floor could use up the range of a smaller sequence that shares its store key.
// That is harmless if it takes less than a hundredth of that range, or if the counter is past that range
// already. Until that is known, the counter is only read.
std::optional<StoreQueue::PlannedAdd> SharedCounters::read_before_risky_raise(const std::string& name,
                                                                              Counter& counter,
                                                                              const Add& add) {
  const std::uint64_t seen = counter.seen;
  if (add.above == 0 || seen > add.above) return std::nullopt;
  const std::uint64_t harmed_up_to = std::min(generator_.max - 1, std::min(add.above, max_id / 100) * 100);
  const config::Generator* other =
      smaller_sequence_sharing(deps_.all_generators, generator_, add.key, seen, harmed_up_to);
  if (other == nullptr) return std::nullopt;
  return planned(name, counter, {.key = add.key, .has_mark = true},
                 [this, name, other, add, seen](Counter& asker, const AddResult& result) {
                   const auto* read = std::get_if<Counted>(&result);
                   const bool harms = read != nullptr
                                          ? highest_known_value(*read) >= seen &&
                                                read->segment.end <= std::min(add.above, other->max)
                                          : add.create && std::holds_alternative<Missing>(result);
                   if (harms) return asker.refuse(range_conflict_finding(name, *other, add.above), now());
                   accept(name, asker, seen, result);
                 });
}

// A result is dropped if its day has ended, or the records that came with it forbid its use.
StoreQueue::PlannedAdd SharedCounters::planned(const std::string& name, Counter& counter, Add add,
                                               OnResult on_result) {
  IDMINT_ASSERT(!counter.job_in_flight);
  counter.job_in_flight = true;
  return {std::move(add),
          [this, name, day = counter.day(), on_result = std::move(on_result)](const AddResult& result) {
            deps_.waiters.wake(name);
            Counter* asker = counters_.active(name);
            if (asker == nullptr) return;
            asker->job_in_flight = false;
            if (asker->day() != day || guard_.obstacle()) return;
            on_result(*asker, result);
            track(name, *asker);
          }};
}

// Gives true for a segment that may be used. `seen` is the counter's, as it was when the add was planned.
bool SharedCounters::accept(const std::string& name, Counter& counter, std::uint64_t seen,
                            const AddResult& result) {
  if (const auto* error = std::get_if<StoreError>(&result)) {
    if (error->kind == StoreError::Kind::refused)
      counter.refuse(rejected_counter(generator_, name, error->what()), now());
  } else if (std::holds_alternative<Locked>(result)) {
    counter.note_locked(now());
  } else if (const auto* counted = std::get_if<Counted>(&result)) {
    if (!guard_.check_not_lost(name, seen, *counted)) return false;
    counter.note_seen(name, counted->segment.end, deps_.clock, deps_.saves);
    return true;
  } else if (seen > 0) {
    guard_.check_not_lost(name, seen, {});
  } else if (!guard_.may_make(name, counter)) {
    const bool lacks_own = generator_.create_keys && !own().was_read;
    counter.refuse(missing_counter(generator_, lacks_own ? generator_.name : name, counter.day()), now());
  }
  return false;
}

void SharedCounters::drop_reserve() {
  for (auto& [name, counter] : counters_.all_active()) skip_to(counter, max_id + 1);
}

// The admin may have fixed what was refused.
void SharedCounters::on_admin_change() {
  for (const std::string& name : lists_.failing) counters_.active(name)->condition = Usable{};
  read_failing();
}

void SharedCounters::on_store_answer() {
  const GeneratorRules* rules = deps_.fleet.rules_for(generator_.name);
  if (rules == nullptr) return;
  if (const std::uint64_t seen = kept_.raises_seen.value_or(rules->raises); rules->raises > seen + 1) {
    drop_reserve();
  } else if (Counter* raised = rules->raises > seen ? counters_.active(rules->last_raised) : nullptr) {
    const Serial above =
        generator_.traits().is_serial() ? Serial::of(rules->last_above) : Serial{Day{}, rules->last_above};
    if (raised->day() == above.date) skip_to(*raised, above.count + 1);
  }
  kept_.raises_seen = rules->raises;

  if (!is_sequence() || guard_.obstacle()) return;
  if (own().is<Usable>() && !own().was_read) read_soon(generator_.name, own());
  if (wants_idle_segment(own())) make_due(generator_.name, own());
}

}  // namespace idmint::core
