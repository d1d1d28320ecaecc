#include "daemon/core/counters/shared_counters.hpp"

#include <algorithm>
#include <utility>

#include "daemon/core/counters/stored_raise.hpp"

namespace idmint::core {

SharedCounters::SharedCounters(config::Generator generator, const Snapshot& start, Deps deps)
    : generator_(std::move(generator)),
      deps_(deps),
      expiry_(generator_.traits().is_daily() ? std::optional{daily_expiry} : std::nullopt),
      sizing_{expiry_ ? 1U : 32U,
              largest_segment(generator_, generator_.segment.value_or(config::most_per_segment)),
              expiry_ ? *expiry_ / 4 : 5min},
      counters_(generator_, start, deps.saves),
      guard_(generator_, start, counters_, {deps.clock, deps.saves, deps.fleet, deps.notices}) {
  start.counters_of(generator_.name).for_each([&](std::string_view key, const CounterRecord& record) {
    guard_.check_loaded(key, record);
  });
  deps_.fleet.add(*this);
  deps_.fleet.store().after_each_probe([this] { read_failing(); });
}

void SharedCounters::take_over(Counters& old) {
  auto& before = dynamic_cast<SharedCounters&>(old);
  kept_ = std::move(before.kept_);
  counters_.take_over(before.counters_);
  guard_.take_over(before.guard_);

  const bool is_same_place = deps_.fleet.store().is_same_place(before.deps_.fleet.store());
  const bool segments_fit = is_same_place && generator_.max == before.generator_.max &&
                            generator_.progression == before.generator_.progression;
  lists_ = {};
  for (auto& [name, counter] : counters_.all_active()) {
    // The old engine's jobs will get no answer, and the admin may have fixed what was refused.
    counter.is_due = counter.job_in_flight = counter.wants_reading = false;
    if (auto* refused = std::get_if<Refused>(&counter.condition)) refused->retry_at = {};
    counter.was_read = counter.was_read && is_same_place;
    if (!segments_fit) counter.held.clear();
    add_to_reserve(counter);
    segments_fit ? update_lists(name, counter) : track(name, counter);
  }
}

void SharedCounters::add_to_reserve(const Counter& counter) {
  for (const HeldSegment& segment : counter.held)
    lists_.reserve.add(segment.expires, ids_in(segment.values), now());
}

SharedCounters::Counter* SharedCounters::find_or_make_room(const std::string& name) {
  if (Counter* counter = counters_.find(name)) return counter;
  // Keys that the store never had, such as misspelt ones, don't use up the room.
  constexpr std::size_t most_looked_at = 100;
  std::size_t looked_at = 0;
  for (auto unknown = lists_.unknown.begin();
       unknown != lists_.unknown.end() && ++looked_at <= most_looked_at; ++unknown) {
    if (counters_.active(*unknown)->job_in_flight || deps_.waiters.ids_wanted(*unknown) > 0) continue;
    lists_.failing.erase(*unknown);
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
    kept_.refilled_last.clear();
    own().start_again(day);
    add_to_reserve(own());  // It may have reached this day before the set did.
    track(generator_.name, own());
  }
  Counter* counter = find_or_make_room(name);
  if (counter != nullptr) counter->start_again(day);
  return counter;
}

Outcome<Run> SharedCounters::take(const std::string& name, Day day, std::uint64_t floor, const Want& want) {
  Counter* counter = find(name, day);
  if (counter == nullptr) return too_many_keys(generator_);
  counter->floor = floor;

  const Run run = issue(*counter, want);
  track(name, *counter);
  const std::uint64_t held = ids_held(*counter);
  kept_.one_ran_out = kept_.one_ran_out || (held == 0 && counter->size.last() > 0);
  const bool may_ask = more_exist(*counter) && now() >= counter->may_ask_at();
  if (run.count > 0) {
    if (may_ask && held < counter->size.last() / 2) {
      counter->refill_until = now() + sizing_.should_last;
      make_due(name, *counter);
    }
    return run;
  }

  if (held > 0) return deps_.saves.wait_for(counter->saved.save(), now());
  if (!more_exist(*counter)) return counter_exhausted(generator_, name).as_refusal(Code::exhausted);
  const bool is_down = health().down(now());
  kept_.one_ran_out = kept_.one_ran_out || is_down;
  if (auto blocked = guard_.obstacle()) return *std::move(blocked);
  if (may_ask && !is_down) {
    // An admin may just have made the generator's own counter, which lets keys be made.
    if (generator_.create_keys && !own().was_read) read_soon(generator_.name, own());
    make_due(name, *counter);
  }
  const bool is_asking = may_ask || counter->job_in_flight;
  if (counter->is<RowLocked>() && !is_down) {
    return Wait{is_asking ? now() + Health::stalls_after : counter->may_ask_at(),
                "its row in the store, which is locked; end the transaction that holds the lock",
                Code::unavailable, Awaits::nothing};
  }
  if (const auto* refused = std::get_if<Refused>(&counter->condition); refused != nullptr && !is_asking)
    return refused->reason.as_refusal(Code::unavailable);
  return deps_.fleet.store().wait_for_job(now(), Awaits::store);
}

Outcome<Raised> SharedCounters::raise(const std::string& name, Day day, std::uint64_t above,
                                      std::uint64_t floor, RaiseProgress& progress) {
  if (!progress.stored || progress.stored->day() != day)
    progress.stored = std::make_shared<StoredRaise>(*this, name, day, std::max(above, floor));
  return progress.stored->advance(progress);
}

bool SharedCounters::more_exist(const Counter& counter) const {
  return generator_.progression.first_from(std::max(counter.seen, counter.full_floor() + 1)) <=
         generator_.max;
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

void SharedCounters::skip_to(Counter& counter, std::uint64_t value) {
  for (HeldSegment& segment : counter.held) skip_to(segment, std::min(value, segment.values.end));
  std::erase_if(counter.held,
                [](const HeldSegment& segment) { return segment.values.first >= segment.values.end; });
}

Run SharedCounters::issue(Counter& counter, const Want& want) {
  for (HeldSegment& segment : counter.held) {
    // `segment: 1` promises order across hosts, so a value that was left by a request which failed won't do.
    const bool is_stale = generator_.segment == 1U && segment.asked_at < want.asked_at;
    skip_to(segment, is_stale ? segment.values.end : counter.full_floor() + 1);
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

// A borrower can't enforce a segment's expiry, nor the order across hosts that `segment: 1` promises.
std::optional<Segment> SharedCounters::offer(const std::string& name, Day day, std::uint64_t floor) {
  const Counter* counter = counters_.active(name);
  if (expiry_ || generator_.segment == 1U || counter == nullptr || counter->day() != day ||
      counter->held.empty())
    return std::nullopt;
  const Segment& values = counter->held.front().values;
  if (values.first <= std::max(floor, counter->full_floor()) ||
      values.end > counter->saved.durable_limit(deps_.saves))
    return std::nullopt;
  const bool has_asked = counter->held.size() > 1 || ids_held(*counter) < counter->size.last() / 2;
  return lendable_part(generator_, values, has_asked ? 0 : counter->size.last() / 2);
}

void SharedCounters::skip_past(const std::string& name, Day day, std::uint64_t last) {
  Counter* counter = counters_.active(name);
  if (counter == nullptr || counter->day() != day || counter->held.empty()) return;
  HeldSegment& segment = counter->held.front();
  counter->issued_lately += ids_in({segment.values.first, std::min(last + 1, segment.values.end)});
  skip_to(segment, last + 1);
  track(name, *counter);
}

RunBounds SharedCounters::bounds(const std::string& name) {
  Counter& counter = *counters_.active(name);
  return {counter.check, counter.saved.durable_limit(deps_.saves)};
}

void SharedCounters::keep_segment(const std::string& name, Counter& counter, Segment segment,
                                  SegmentSize size) {
  IDMINT_ASSERT(segment.first < segment.end && segment.end <= counter.saved.record().limit);
  IDMINT_ASSERT(counter.held.empty() || counter.held.back().values.end <= segment.first);
  counter.size = size;
  counter.issued_lately = 0;
  constexpr std::size_t refills_kept = 32;
  if (kept_.refilled_last.size() == refills_kept) kept_.refilled_last.pop_front();
  kept_.refilled_last.push_back(name);

  const BootMs asked_at = health().started_at();
  const BootMs expires = expiry_ ? asked_at + *expiry_ : never;
  // A host that is not ready gets no requests, and so no segment that would show the store to be quick again.
  constexpr Millis lateness_lasts = 15s;
  kept_.late_until = now() >= expires ? now() + lateness_lasts : BootMs{};
  if (now() >= expires) return deps_.fleet.store().note_too_slow(now() - asked_at, now());

  const Segment usable{generator_.progression.first_from(segment.first),
                       std::min(segment.end, generator_.max + 1)};
  if (usable.first >= usable.end) return;
  counter.held.push_back({usable, asked_at, expires});
  lists_.reserve.add(expires, ids_in(usable), now());
  kept_.one_ran_out = false;
}

}  // namespace idmint::core
