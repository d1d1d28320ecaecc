// What shared counters ask of their store, and their part in its fleet.
#include <algorithm>
#include <utility>

#include "daemon/core/counters/shared_counters.hpp"
#include "daemon/core/counters/shared_names.hpp"
#include "daemon/core/state/pauses.hpp"

namespace idmint::core {
namespace {

constexpr Millis retry_refused_after = 250ms;

// The highest that the store knew the counter to have been.
std::uint64_t height_of(const Counted& counted) {
  return std::min(std::max(counted.before, counted.mark), counted.segment.first);
}

}  // namespace

std::optional<Blocked> SharedCounters::store_obstacle() const {
  if (auto blocked = deps_.fleet.obstacle(generator_)) return blocked;
  if (const auto finding = generator_problem()) return finding->as_refusal(Code::unavailable);
  if (restoring_ || (old_serial_ && !old_serial_->is_read())) return deps_.fleet.wait_until_open();
  return std::nullopt;
}

// The store makes a counter that has a mark in any case. One with none is new, if the fleet has lost nothing.
bool SharedCounters::may_make(const std::string& name, const Counter& counter) {
  if (counter.seen > 0) return false;
  if (!is_sequence()) return counter.has_old_mark != true;
  if (name != generator_.name) return generator_.create_keys && own().was_read;
  return generator_.start_after && deps_.fleet.rules().is_set_up;
}

// A daily counter's spare would expire, and a serial's would leave a gap in each period's numbers for each
// host. Segments of one ID promise no gaps at all. And a pause may be for work on the store.
bool SharedCounters::wants_spare(const Counter& own) const {
  return is_sequence() && sizing_.most > 1 && own.held.empty() && own.is<Usable>() && own.was_read &&
         more_exist(own) && own.seen > floor_of(own) &&
         !PauseList{deps_.saves.host().paused}.refusal(generator_.name) &&
         !deps_.saves.host().awaiting_fleet.contains(generator_.name);
}

// An add of 0 reads a counter, so that status sees a fault, or a fix, before a client does.
void SharedCounters::read_soon(const std::string& name, Counter& counter) {
  counter.wants_reading = true;
  make_due(name, counter);
}

void SharedCounters::read_troubled() {
  std::size_t looked_at = 0;
  for (auto name = lists_.troubled.begin(); name != lists_.troubled.end() && ++looked_at <= AddMany::most;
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
  if (counter == nullptr || store_obstacle()) {
    deps_.waiters.wake(name);
    return std::nullopt;
  }
  if (!was_due || counter->job_in_flight) return std::nullopt;

  if (is_sequence()) counter->floor = std::max({counter->floor, floor_at_start_, shared_floor()});
  const bool reads = std::exchange(counter->wants_reading, false);
  const bool is_low =
      now() < std::exchange(counter->refill_until, {}) || (counter == &own() && wants_spare(own()));
  const std::uint64_t wanted = ids_held(*counter) == 0 ? deps_.waiters.ids_wanted(name) : 0;
  const bool refills = (wanted > 0 || is_low) && more_exist(*counter) && now() >= counter->may_ask_at();
  if (!refills && !reads) return std::nullopt;

  const std::uint64_t seen = counter->seen;
  if (old_serial_ && old_serial_->exists() && seen == 0 && !counter->has_old_mark)
    return read_old_mark(name, *counter);

  const std::uint64_t floor =
      std::max(floor_of(*counter), seen == 0 && counter != &own() ? new_keys_floor_ : 0);
  Add add{.key = store_key(name, counter->day()),
          .create = may_make(name, *counter),
          .needs_durability = !expiry_ && !generator_.accept_data_loss,
          .above = floor,
          .has_mark = !expiry_};
  if (auto reading = read_if_harmful(name, *counter, add)) return reading;

  // The size becomes the counter's only once a segment has come of it, since a retry is no sign of use. Any
  // range of this length holds just so many of this host's values.
  SegmentSize size = counter->size;
  if (refills) add.amount = size.next(sizing_, wanted, now()) * generator_.progression.increment;
  return planned(name, *counter, std::move(add),
                 [this, name, seen, refills, size](Counter& asker, const AddResult& result) {
                   if (accept(name, asker, seen, result) && refills)
                     hold(name, asker, std::get<Counted>(result).segment, size);
                 });
}

StoreQueue::PlannedAdd SharedCounters::read_old_mark(const std::string& name, Counter& counter) {
  return planned(name, counter, {old_serial_.value().mark_key(name, counter.day())},
                 [this, name](Counter& asker, const AddResult& result) {
                   if (std::holds_alternative<Counted>(result) || std::holds_alternative<Missing>(result)) {
                     asker.has_old_mark = std::holds_alternative<Counted>(result);
                   } else {
                     accept(name, asker, 0, result);
                   }
                 });
}

// A move to the floor is harmless to another sequence if it takes less than a hundredth of that one's range,
// or if the counter is past that range already. Until that is known, the counter is only read.
std::optional<StoreQueue::PlannedAdd> SharedCounters::read_if_harmful(const std::string& name,
                                                                      Counter& counter, const Add& add) {
  const std::uint64_t seen = counter.seen;
  if (add.above == 0 || seen > add.above) return std::nullopt;
  const std::uint64_t harmed_up_to = std::min(generator_.max - 1, std::min(add.above, max_id / 100) * 100);
  const config::Generator* other =
      narrow_neighbour(deps_.all_generators, generator_, add.key, seen, harmed_up_to);
  if (other == nullptr) return std::nullopt;
  return planned(name, counter, {.key = add.key, .has_mark = true},
                 [this, name, other, add, seen](Counter& asker, const AddResult& result) {
                   const auto* read = std::get_if<Counted>(&result);
                   const bool harms =
                       read != nullptr
                           ? height_of(*read) >= seen && read->segment.end <= std::min(add.above, other->max)
                           : add.create && std::holds_alternative<Missing>(result);
                   if (harms) return refuse(asker, harm_finding(name, *other, add.above));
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
            if (asker->day() != day || store_obstacle()) return;
            on_result(*asker, result);
            track(name, *asker);
          }};
}

void SharedCounters::refuse(Counter& counter, Finding reason) {
  counter.condition = Refused{std::move(reason), now() + retry_refused_after};
}

// Gives true for a segment that may be used. `seen` is the counter's, as it was when the add was planned.
bool SharedCounters::accept(const std::string& name, Counter& counter, std::uint64_t seen,
                            const AddResult& result) {
  if (const auto* error = std::get_if<StoreError>(&result)) {
    if (error->kind == StoreError::Kind::refused) refuse(counter, rejection(name, error->what()));
  } else if (std::holds_alternative<Locked>(result)) {
    const BootMs since = counter.is<RowLocked>() ? std::get<RowLocked>(counter.condition).since : now();
    counter.condition = RowLocked{since, now() + std::clamp((now() - since) / 4, 1ms, retry_refused_after)};
  } else if (const auto* counted = std::get_if<Counted>(&result)) {
    if (!is_whole(name, seen, *counted)) return false;
    note_seen(name, counter, counted->segment.end);
    return true;
  } else if (seen > 0) {
    is_whole(name, seen, {});
  } else if (!may_make(name, counter)) {
    const bool lacks_own = generator_.create_keys && !own().was_read;
    refuse(counter, missing_counter(generator_, lacks_own ? generator_.name : name, counter.day()));
  }
  return false;
}

// A counter that idmint finds with no mark may be Leaf's, or that of hosts which have yet to be upgraded.
bool SharedCounters::shows_other_writer(const Counted& counted) const {
  return !expiry_ && counted.before > counted.mark &&
         (counted.mark > 0 || !deps_.fleet.rules().is_sole_writer);
}

// Holds what the store has shown of a counter against its mark, and against what this host saw before. No
// receipt is missing, so a loss here comes from a change to these records alone, of which the list of hosts
// says nothing.
bool SharedCounters::is_whole(const std::string& name, std::uint64_t seen, const Counted& counted) {
  const auto lower = [&] {
    return fmt::format("the counter of {} is missing or lower than before", quote(name));
  };
  if (height_of(counted) < seen) {
    deps_.fleet.report_loss(lower(), expiry_ ? "" : "hosts that have left may have taken from it",
                            height_of(counted) > 1);
    return false;
  }
  if (shows_other_writer(counted)) kept_.saw_other_writer = true;
  if (counted.before >= counted.mark) return true;
  if (kept_.saw_other_writer || deps_.fleet.rules_for(generator_.name)->has_other_writers) {
    deps_.fleet.report_loss(lower(), "", false);
    return false;
  }
  deps_.notices.push_back({Severity::warning,
                           fmt::format("in the store {}, {}; it goes on from its mark, {}",
                                       quote(generator_.store), lower(), counted.mark),
                           "counter_lost"});
  return true;
}

// It is saved, so that a restart can put it back just as this run would.
void SharedCounters::note_seen(const std::string& name, Counter& counter, std::uint64_t end) {
  counter.condition = Usable{};
  counter.was_read = true;
  counter.seen = std::max(counter.seen, end);
  if (counter.seen > counter.saved.record().limit)
    counter.saved.propose(name, counter.seen, now(), deps_.saves);
}

void SharedCounters::begin_restore() {
  counters_.find_all();
  const Day long_ago = std::chrono::floor<std::chrono::days>(deps_.clock.now() - 72h);
  std::vector<Add> adds;
  for (const auto& [name, counter] : counters_.all_active()) {
    if (counter.seen == 0 || (expiry_ && counter.day() < long_ago)) continue;
    // The own counter of a serial with keys only holds their floor.
    const bool has_mark = !expiry_ && !(generator_.needs_key() && name == generator_.name);
    adds.push_back({store_key(name, counter.day()), 0, true, false, counter.seen - 1, has_mark});
  }
  // Hosts that lock rows in one order don't deadlock.
  std::ranges::sort(adds, {}, &Add::key);
  marks_ = adds.size() > AddMany::most && !expiry_ ? deps_.fleet.list_marks() : nullptr;
  restoring_.emplace(std::move(adds));
}

bool SharedCounters::advance_restore(BootMs& wake) {
  if (!restoring_) return true;
  if (marks_ && !*marks_) return false;
  if (const Fleet::Marks marks = std::exchange(marks_, nullptr)) {
    // To read many marks is far quicker than to write them, and a counter goes on from its mark by itself.
    std::vector<Add> adds = restoring_->adds();
    const std::size_t intact = std::erase_if(adds, [&marks](const Add& add) {
      const auto mark = (*marks)->find(std::string{mark_prefix} + add.key);
      return mark != (*marks)->end() && to_number(mark->second.value) > add.above;
    });
    if (intact > 0) deps_.fleet.note_restored(false);
    restoring_.emplace(std::move(adds));
  }
  if (auto done = restoring_->advance(deps_.fleet.store(), now()); !done) {
    if (const auto* wait = std::get_if<Wait>(&done.blocked())) wake = std::min(wake, wait->until);
    return false;
  }
  refusal_ = restoring_->refusal();
  if (refusal_) {
    restoring_->retry_refused(now() + 1s);
    wake = std::min(wake, now() + 1s);
    return false;
  }
  for (std::size_t index = 0; index < restoring_->adds().size(); ++index) {
    const auto* counted = std::get_if<Counted>(&restoring_->results()[index]);
    const Add& add = restoring_->adds()[index];
    if (!add.has_mark) continue;
    deps_.fleet.note_restored(counted == nullptr || height_of(*counted) <= add.above);
    if (counted != nullptr && shows_other_writer(*counted)) {
      kept_.saw_other_writer = true;
      deps_.fleet.tell_again();
    }
  }
  restoring_.reset();
  return true;
}

void SharedCounters::drop_reserve() {
  for (auto& [name, counter] : counters_.all_active()) skip_to(counter, max_id + 1);
}

void SharedCounters::amend(FleetRules& rules) {
  const GeneratorRules* known = deps_.fleet.rules_for(generator_.name);
  const auto found = rules.generators.find(generator_.name);
  if (known == nullptr || found == rules.generators.end() || found->second.editions != known->editions)
    return;
  if (kept_.saw_other_writer || (old_serial_ && old_serial_->exists() && !rules.is_sole_writer))
    found->second.has_other_writers = true;
  // This host has forgotten the counters of earlier periods, so after a fork no host may go on in one.
  if (old_serial_ && deps_.fleet.must_sign())
    found->second.floor = std::max({found->second.floor, floor_at_start_, Serial{counters_.day()}.number()});
}

void SharedCounters::follow_fleet() {
  const GeneratorRules* rules = deps_.fleet.rules_for(generator_.name);
  if (rules == nullptr) return;
  if (rules->has_other_writers) kept_.saw_other_writer = false;
  if (const std::uint64_t seen = kept_.raises_seen.value_or(rules->raises); rules->raises > seen + 1) {
    drop_reserve();
  } else if (Counter* raised = rules->raises > seen ? counters_.active(rules->last_raised) : nullptr) {
    const Serial above = old_serial_ ? Serial::of(rules->last_above) : Serial{Day{}, rules->last_above};
    if (raised->day() == above.period) skip_to(*raised, above.count + 1);
  }
  kept_.raises_seen = rules->raises;
  if (std::exchange(revision_seen_, deps_.fleet.rules().revision) != deps_.fleet.rules().revision) {
    for (const std::string& name : lists_.troubled) counters_.active(name)->condition = Usable{};
    read_troubled();
  }

  if (old_serial_ && !old_serial_->is_read() && deps_.fleet.is_open() && !restoring_) {
    const Outcome<> read = old_serial_->read(deps_.fleet.store(), now());
    const auto* refusal = read || health().down(now()) ? nullptr : std::get_if<Refusal>(&read.blocked());
    if (read || refusal != nullptr) refusal_ = read ? std::nullopt : std::optional{*refusal};
  }
  if (!is_sequence() || store_obstacle()) return;
  if (own().is<Usable>() && !own().was_read) read_soon(generator_.name, own());
  if (wants_spare(own())) make_due(generator_.name, own());
}

}  // namespace idmint::core
