#include "daemon/core/counters/shared_counters.hpp"

#include <algorithm>
#include <utility>

#include "daemon/core/counters/shared_names.hpp"
#include "protocol/base/overloaded.hpp"
#include "protocol/base/text.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::core {
namespace {

constexpr Millis retry_refused_after = 250ms;

AddResult as_add_result(const JobResult& result) {
  if (const auto* segment = std::get_if<Segment>(&result)) return *segment;
  if (const auto* error = std::get_if<StoreError>(&result)) return *error;
  return Missing{};
}

}  // namespace

BootMs SharedCounters::Counter::may_ask_at() const {
  if (job_in_flight) return never;
  return std::visit(Overloaded{
                        [](const Refused& refused) { return refused.retry_at; },
                        [](const RowLocked& locked) { return locked.retry_at; },
                        [](const Paused& paused) { return paused.until; },
                        [](const Unmade&) { return never; },
                        [](const auto&) { return BootMs{}; },
                    },
                    condition);
}

SharedCounters::SharedCounters(config::Generator generator, const Rules& rules, const Snapshot& start,
                               Deps deps)
    : generator_(std::move(generator)),
      rules_(rules),
      deps_(deps),
      sizing_{rules.smallest_segment,
              largest_segment(generator_, generator_.segment.value_or(config::most_per_segment)),
              rules.segment_should_last},
      floor_at_start_(start.settings.at(generator_.name).floor.value_or(0)),
      counters_(generator_, start, deps.saves),
      new_keys_(start.other_keys_of(generator_.name)) {
  start.counters_of(generator_.name).for_each([this](std::string_view key, const CounterRecord& record) {
    if (record.limit > 0 && kept_.shown.size() < store_keys_shown && record.day == counters_.day())
      kept_.shown.insert(counter_name(generator_.name, key));
    if (!record.lost) return;
    const std::string name = counter_name(generator_.name, key);
    if (counters_.find(name) != nullptr) lists_.lost.insert(name);
  });
  deps_.store.after_each_probe([this] { read_after_probe(); });
}

void SharedCounters::take_over(Counters& old) {
  auto& before = dynamic_cast<SharedCounters&>(old);
  kept_ = std::move(before.kept_);
  counters_.take_over(before.counters_);

  const bool is_same_place = deps_.store.is_same_place(before.deps_.store);
  const bool segments_fit = is_same_place && generator_.max == before.generator_.max &&
                            generator_.progression == before.generator_.progression;
  lists_ = {};
  for (auto& [name, counter] : counters_.all_active()) {
    forget_jobs(counter);
    if (!is_same_place) counter.seen_at = {};
    if (!segments_fit || (counter.spare && sizing_.most == 1)) {
      counter.held.clear();
      counter.spare.reset();
    }
    add_to_reserve(counter);
    segments_fit ? update_lists(name, counter) : track(name, counter);
  }
}

void SharedCounters::add_to_reserve(const Counter& counter) {
  for (const HeldSegment& segment : counter.held)
    lists_.reserve.add(segment.expires, ids_in(segment.values), now());
}

// The old engine's jobs will get no answer. What was refused may be asked for again at once, as the admin may
// have mended it.
void SharedCounters::forget_jobs(Counter& counter) {
  counter.is_due = counter.job_in_flight = counter.wants_reading = false;
  if (counter.is<Unmade>() || counter.is<MayBeMade>()) counter.condition = Usable{};
  if (auto* refused = std::get_if<Refused>(&counter.condition)) refused->retry_at = {};
}

// An add of 0 reads a counter, so status sees a loss, or a fix, before a client does.
void SharedCounters::read_after_probe() {
  const auto read = [this](const std::string& name, Counter& counter) {
    counter.wants_reading = true;
    make_due(name, counter);
  };
  if (wants_reading(own())) read(generator_.name, own());

  std::size_t looked_at = 0;
  for (auto name = lists_.troubled.begin(); name != lists_.troubled.end() && ++looked_at <= AddMany::most;) {
    Counter& counter = *counters_.active(*name);
    if (!counter.is<Paused>()) read(*name, counter);
    name =
        counter.is<Paused>() && now() >= counter.may_ask_at() ? lists_.troubled.erase(name) : std::next(name);
  }
}

std::string SharedCounters::store_key(const std::string& name, Day day) const {
  return generator_.key_format.render(split_name(name).key, day);
}

SharedCounters::Counter* SharedCounters::find(const std::string& name) {
  if (Counter* counter = counters_.find(name)) return counter;
  // Keys that the store never had, such as misspelt ones, don't use up the room.
  constexpr std::size_t most_looked_at = 100;
  std::size_t looked_at = 0;
  for (auto unknown = lists_.unknown.begin();
       unknown != lists_.unknown.end() && ++looked_at <= most_looked_at; ++unknown) {
    if (counters_.active(*unknown)->job_in_flight || deps_.waiters.ids_wanted(*unknown) > 0) continue;
    lists_.troubled.erase(*unknown);
    counters_.forget(*unknown);
    lists_.unknown.erase(unknown);
    return counters_.find(name);
  }
  return nullptr;
}

// Null when there is no room for a new key.
SharedCounters::Counter* SharedCounters::find(const std::string& name, Day day) {
  if (counters_.move_to(day)) {
    lists_ = {};
    kept_.shown.clear();
    kept_.refilled_last.clear();
    start_again(own(), day);
    add_to_reserve(own());  // It may have reached this day before the set did.
    track(generator_.name, own());
  }
  Counter* counter = find(name);
  if (counter != nullptr) start_again(*counter, day);
  return counter;
}

Outcome<Run> SharedCounters::take(const std::string& name, Day day, std::uint64_t floor, const Want& want) {
  Counter* counter = find(name, day);
  if (counter == nullptr) return too_many_keys(generator_);
  if (counter->is<Lost>()) return loss_finding(name).as_refusal(Code::unavailable);
  counter->floor = floor;
  if (counter->spare && (deps_.store.health().stalled(now()) || !more_exist(*counter))) use_spare(*counter);

  const Run run = issue(*counter, want);
  track(name, *counter);
  const std::uint64_t held = ids_held(*counter);
  kept_.one_ran_out = kept_.one_ran_out || (held == 0 && counter->size.last() > 0);
  const bool may_ask = more_exist(*counter) && now() >= counter->may_ask_at();
  if (run.count > 0) {
    if (may_ask && held < counter->size.last() / 2) {
      counter->refill_until = now() + rules_.segment_should_last;
      make_due(name, *counter);
    }
    return run;
  }

  if (held > 0) return deps_.saves.wait_for(counter->saved.save(), now());
  if (!more_exist(*counter)) return counter_exhausted(generator_, name).as_refusal(Code::exhausted);
  const bool is_down = deps_.store.health().down(now());
  kept_.one_ran_out = kept_.one_ran_out || is_down;
  if (may_ask && !is_down) make_due(name, *counter);
  const bool is_asking = may_ask || counter->may_ask_at() == never;
  if (counter->is<RowLocked>() && !is_down) {
    return Wait{is_asking ? now() + Health::stalls_after : counter->may_ask_at(),
                "its row in the store, which is locked; end the transaction that holds the lock",
                Code::unavailable, Awaits::nothing};
  }
  if (is_asking || counter->is<RowLocked>()) return deps_.store.wait_for_job(now(), Awaits::store);
  if (const auto* refused = std::get_if<Refused>(&counter->condition))
    return refused->reason.as_refusal(Code::unavailable);
  return Wait{counter->may_ask_at(), "other hosts' segments to expire, as the store lost data; try again",
              Code::unavailable, Awaits::nothing};
}

void SharedCounters::start_again(Counter& counter, Day day) {
  if (day <= counter.saved.record().day) return;
  counter.condition = Usable{};
  counter.seen = counter.floor = counter.issued_lately = 0;
  counter.seen_at = {};
  counter.held.clear();
  counter.saved.start_again(day);
}

std::uint64_t SharedCounters::floor_of(const Counter& counter) const {
  return std::max(counter.floor, counter.saved.record().floor_on(counter.saved.record().day));
}

bool SharedCounters::more_exist(const Counter& counter) const {
  return generator_.progression.first_from(std::max(counter.seen, floor_of(counter) + 1)) <= generator_.max;
}

std::uint64_t SharedCounters::ids_in(const Segment& values) const {
  return generator_.progression.count_in(values.first, values.end);
}

std::uint64_t SharedCounters::ids_held(const Counter& counter) const {
  std::uint64_t count = 0;
  for (const HeldSegment& segment : counter.held)
    count += now() < segment.expires ? ids_in(segment.values) : 0;
  return count;
}

// Moves the segment's start to this host's first value from `value` on.
void SharedCounters::skip_to(HeldSegment& segment, std::uint64_t value) {
  if (value <= segment.values.first) return;
  const std::uint64_t before = ids_in(segment.values);
  segment.values.first = generator_.progression.first_from(value);
  lists_.reserve.remove(segment.expires, before - ids_in(segment.values));
}

void SharedCounters::drop_segments(Counter& counter) {
  for (HeldSegment& segment : counter.held) skip_to(segment, segment.values.end);
  counter.held.clear();
  counter.spare.reset();
}

Run SharedCounters::issue(Counter& counter, const Want& want) {
  for (HeldSegment& segment : counter.held) {
    // `segment: 1` promises order across hosts, so a value that was left by a request which failed won't do.
    const bool is_stale = generator_.segment == 1U && segment.asked_at < want.asked_at;
    skip_to(segment, is_stale ? segment.values.end : floor_of(counter) + 1);
  }
  const auto is_over = [this](const HeldSegment& segment) {
    return segment.values.first >= segment.values.end || now() >= segment.expires;
  };
  std::erase_if(counter.held, is_over);
  if (counter.held.empty() || counter.held.front().values.end > counter.saved.durable_limit(deps_.saves))
    return {};

  HeldSegment& segment = counter.held.front();
  const Run run{segment.values.first, generator_.progression.increment,
                static_cast<std::uint32_t>(std::min<std::uint64_t>(want.count, ids_in(segment.values)))};
  skip_to(segment, run.last() + 1);
  std::erase_if(counter.held, is_over);
  counter.issued_lately += run.count;
  return run;
}

// A borrower can't be held to a segment's expiry, nor to the order across hosts that `segment: 1` promises.
std::optional<Segment> SharedCounters::offer(const std::string& name, Day /*day*/, std::uint64_t floor) {
  const Counter* counter = counters_.active(name);
  if (rules_.segment_expires_after || generator_.segment == 1U || counter == nullptr || counter->is<Lost>() ||
      counter->held.empty())
    return std::nullopt;
  const Segment& values = counter->held.front().values;
  if (values.first <= std::max(floor, floor_of(*counter)) ||
      values.end > counter->saved.durable_limit(deps_.saves))
    return std::nullopt;
  const bool has_asked = counter->held.size() > 1 || ids_held(*counter) < counter->size.last() / 2;
  return lendable_part(generator_, values, has_asked ? 0 : counter->size.last() / 2);
}

void SharedCounters::skip_past(const std::string& name, Day /*day*/, std::uint64_t last) {
  Counter* counter = counters_.active(name);
  if (counter == nullptr || counter->held.empty()) return;
  HeldSegment& segment = counter->held.front();
  counter->issued_lately += ids_in({segment.values.first, std::min(last + 1, segment.values.end)});
  skip_to(segment, last + 1);
  track(name, *counter);
}

RunBounds SharedCounters::bounds(const std::string& name) {
  Counter& counter = *counters_.active(name);
  return {counter.check, counter.saved.durable_limit(deps_.saves)};
}

void SharedCounters::make_due(const std::string& name, Counter& counter) {
  if (!std::exchange(counter.is_due, true))
    deps_.store.add_when_free([this, name] { return plan_add(name); });
}

// What the counter needs of the store at this moment.
std::optional<StoreQueue::PlannedAdd> SharedCounters::plan_add(const std::string& name) {
  Counter* counter = counters_.active(name);
  // Its day has ended, and a request that is still waiting must ask for the new day's.
  if (counter == nullptr) deps_.waiters.wake(name);
  if (counter == nullptr || !std::exchange(counter->is_due, false) || counter->job_in_flight)
    return std::nullopt;
  const bool reads = std::exchange(counter->wants_reading, false);
  const bool is_low = now() < std::exchange(counter->refill_until, {});

  const bool is_witness = name == generator_.name && !unmade_.empty();
  if (counter->is<Lost>()) {
    if (is_witness) on_witness(std::exchange(unmade_, {}), Missing{});
    return std::nullopt;
  }
  const std::uint64_t wanted = ids_held(*counter) == 0 ? deps_.waiters.ids_wanted(name) : 0;
  const bool refills = (wanted > 0 || is_low) && more_exist(*counter) && now() >= counter->may_ask_at();
  if (!refills && !is_witness && !reads)
    return wants_spare(name, *counter) ? std::optional{plan_spare(*counter)} : std::nullopt;

  if (const std::uint64_t floor = floor_of(*counter);
      refills && !is_witness && floor > 0 && counter->seen <= floor) {
    if (const config::Generator* other = harmed_by_floor(name, *counter))
      return read_beside(name, *counter, *other);
    // An ordinary add must first show that the counter exists. A missing one may have been lost, and only an
    // admin can know how far it had got.
    if (counter->seen > 0 && !counter->is<Refused>()) {
      submit(name, *counter,
             RaiseCounter{store_key(name, counter->saved.record().day), floor, false,
                          rules_.needs_durable_store},
             [this, name](Counter& asker, const AddResult& result) { accept_reading(name, asker, result); });
      return std::nullopt;
    }
  }

  // The size becomes the counter's only once a segment has come of it, since a retry is no sign of use.
  SegmentSize size = counter->size;
  std::uint64_t ids = refills ? size.next(sizing_, wanted, now()) : 0;
  if (counter->spare && counter->spare->end == counter->seen) ids -= std::min(ids, ids_spare(*counter));
  if (is_witness) ids = std::max<std::uint64_t>(ids, 1);
  return planned(
      name, *counter, ids,
      [this, name, refills, size, keys = is_witness ? std::exchange(unmade_, {}) : decltype(unmade_){}](
          Counter& asker, const AddResult& result) {
        if (accept_reading(name, asker, result) && refills)
          hold(name, asker, std::get<Segment>(result), size);
        on_witness(keys, result);
      });
}

// Another sequence whose range would suffer if the counter were moved to its floor; or null. A move is
// harmless if it takes less than a hundredth of that range, or if the counter is past that range already.
const config::Generator* SharedCounters::harmed_by_floor(const std::string& name,
                                                         const Counter& counter) const {
  const std::uint64_t harmed_up_to =
      std::min(generator_.max - 1, std::min(floor_of(counter), max_id / 100) * 100);
  return narrow_neighbour(deps_.all_generators, generator_, store_key(name, Day{}), counter.seen,
                          harmed_up_to);
}

// Even an add would use up the other's range, so the counter is only read.
StoreQueue::PlannedAdd SharedCounters::read_beside(const std::string& name, Counter& counter,
                                                   const config::Generator& other) {
  const std::uint64_t floor = floor_of(counter);
  if (counter.is<MayBeMade>()) counter.condition = Usable{};
  return planned(name, counter, 0, [this, name, &other, floor](Counter& asker, const AddResult& result) {
    const auto* read = std::get_if<Segment>(&result);
    const bool would_be_made =
        generator_.create_keys && asker.seen == 0 && std::holds_alternative<Missing>(result);
    if (would_be_made ||
        (read != nullptr && read->first >= asker.seen && read->end <= std::min(floor, other.max))) {
      refuse(asker, harm_finding(name, other, floor));
    } else {
      accept_reading(name, asker, result);
    }
  });
}

StoreQueue::PlannedAdd SharedCounters::planned(const std::string& name, Counter& counter, std::uint64_t ids,
                                               OnResult on_result) {
  const bool makes_key = ids > 0 && may_make(counter);
  // Any range of this length holds just so many of this host's values.
  Add add{store_key(name, counter.saved.record().day), ids * generator_.progression.increment,
          rules_.made_by == Rules::MadeBy::first_use || makes_key, rules_.needs_durable_store,
          makes_key ? std::max(counter.floor, new_keys_.floor.highest) : 0};
  return {std::move(add), in_flight(name, counter, std::move(on_result))};
}

void SharedCounters::submit(const std::string& name, Counter& counter, const RaiseCounter& job,
                            OnResult on_result) {
  deps_.store.submit(job, [then = in_flight(name, counter, std::move(on_result))](const JobResult& result) {
    then(as_add_result(result));
  });
}

// Gives what must be called with the job's result. A result that comes after its day has ended is dropped.
std::function<void(const AddResult&)> SharedCounters::in_flight(const std::string& name, Counter& counter,
                                                                OnResult on_result) {
  IDMINT_ASSERT(!counter.job_in_flight);
  counter.job_in_flight = true;
  return [this, name, day = counter.saved.record().day,
          on_result = std::move(on_result)](const AddResult& result) {
    deps_.waiters.wake(name);
    Counter* asker = counters_.active(name);
    if (asker == nullptr) return;
    asker->job_in_flight = false;
    if (asker->saved.record().day != day) return;
    on_result(*asker, result);
    track(name, *asker);
    const bool takes_spare = std::holds_alternative<Segment>(result) && wants_spare(name, *asker);
    if (takes_spare || (name == generator_.name && !unmade_.empty())) make_due(name, *asker);
  };
}

void SharedCounters::refuse(Counter& counter, Finding reason) {
  counter.condition = Refused{std::move(reason), now() + retry_refused_after};
}

// Holds what the store has shown of a counter against what it showed before. It gives true for a Segment that
// can be trusted.
bool SharedCounters::accept_reading(const std::string& name, Counter& counter, const AddResult& result) {
  if (counter.is<Lost>()) return false;  // Another key's loss has stopped it meanwhile.
  const auto* segment = std::get_if<Segment>(&result);
  if (const auto* error = std::get_if<StoreError>(&result)) {
    if (error->kind == StoreError::Kind::refused)
      refuse(counter, rejected_counter(generator_, name, error->what()));
  } else if (std::holds_alternative<Locked>(result)) {
    const BootMs since = counter.is<RowLocked>() ? std::get<RowLocked>(counter.condition).since : now();
    counter.condition = RowLocked{since, now() + std::clamp((now() - since) / 4, 1ms, retry_refused_after)};
  } else if (segment == nullptr ? counter.seen > 0 : segment->first < counter.seen) {
    drop_segments(counter);
    ++kept_.losses;
    on_loss(name, counter);
  } else if (segment != nullptr) {
    counter.condition = Usable{};
    counter.seen = segment->end;
    counter.seen_at = deps_.clock.now();
    if (counter.seen > counter.saved.record().limit) remember(name, counter);
    return true;
  } else if (generator_.create_keys && name != generator_.name) {
    await_witness(name, counter);
  } else {
    // A guard has let it be asked for only because the store once had it.
    refuse(counter, is_guarded() ? loss_finding(name) : missing_counter(generator_, name));
  }
  return false;
}

void SharedCounters::hold(const std::string& name, Counter& counter, Segment segment, SegmentSize size) {
  if (const auto spare = std::exchange(counter.spare, std::nullopt); spare && spare->end == segment.first)
    segment.first = spare->first;
  if (segment.first == segment.end) return;
  counter.size = size;
  counter.issued_lately = 0;
  constexpr std::size_t refills_kept = 32;
  if (kept_.refilled_last.size() == refills_kept) kept_.refilled_last.pop_front();
  kept_.refilled_last.push_back(name);

  const BootMs asked_at = deps_.store.health().started_at();
  const BootMs expires = rules_.segment_expires_after ? asked_at + *rules_.segment_expires_after : never;
  // A host that is not ready gets no requests, and so no segment that would show the store to be quick again.
  constexpr Millis lateness_lasts = 15s;
  kept_.late_until = now() >= expires ? now() + lateness_lasts : BootMs{};
  if (now() >= expires) return deps_.store.note_too_slow(now() - asked_at, now());
  add_held(counter, segment, asked_at, expires);
}

void SharedCounters::add_held(Counter& counter, Segment segment, BootMs asked_at, BootMs expires) {
  const Segment usable{generator_.progression.first_from(segment.first),
                       std::min(segment.end, generator_.max + 1)};
  if (usable.first >= usable.end) return;
  counter.held.push_back({usable, asked_at, expires});
  lists_.reserve.add(expires, ids_in(usable), now());
  kept_.one_ran_out = false;
}

// A restart then sees a loss just as this run would.
void SharedCounters::remember(const std::string& name, Counter& counter) {
  counter.saved.set_lost(counter.is<Lost>());
  counter.saved.propose(name, counter.seen, now(), deps_.saves);
}

}  // namespace idmint::core
