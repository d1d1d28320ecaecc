#include "daemon/core/counters/shared_counters.hpp"

#include <algorithm>
#include <utility>

#include "protocol/base/text.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::core {
namespace {

constexpr std::uint64_t most_per_segment = 1U << 24U;
constexpr Millis retry_refused_after = 250ms;

}  // namespace

std::uint64_t SharedCounters::Counter::values_held(BootMs now) const {
  std::uint64_t count = 0;
  for (const HeldSegment& segment : held)
    count += now < segment.expires ? segment.values.end - segment.values.first : 0;
  return count;
}

BootMs SharedCounters::Counter::may_ask_at() const {
  if (job_in_flight) return never;
  if (const auto* refused = std::get_if<Refused>(&condition)) return refused->retry_at;
  return is<Paused>() ? std::get<Paused>(condition).until : BootMs{};
}

SharedCounters::SharedCounters(config::Generator generator, const Rules& rules, const Snapshot& start,
                               Deps deps)
    : generator_(std::move(generator)),
      rules_(rules),
      deps_(deps),
      sizing_{rules.smallest_segment, largest_segment(generator_, most_per_segment),
              rules.segment_should_last} {
  counters_[generator_.name] = {};
  start.for_each_counter(generator_.name, [this](const std::string& name, const CounterRecord& record) {
    Counter& counter =
        counters_[name] = {.day = record.day, .limit = CounterLimit{record.limit}, .seen = record.limit};
    if (record.lost) counter.condition = Lost{};
  });
  // An add of 0 reads the counter, so status sees a loss, or a fix, before a client does.
  deps_.store.after_each_probe([this] {
    Counter& counter = counters_.at(generator_.name);
    if (wants_reading(counter) && !counter.job_in_flight) add(generator_.name, counter, SegmentSize{});
  });
}

CounterName SharedCounters::store_name(const std::string& name, const Counter& counter) const {
  const auto [generator, key] = split_name(name);
  return {std::string{key.empty() ? generator : key},
          generator_.traits().is_daily() ? std::optional{counter.day} : std::nullopt};
}

SharedCounters::Counter* SharedCounters::find(const std::string& name) {
  if (const auto found = counters_.find(name); found != counters_.end()) return &found->second;
  if (counters_.size() > generator_.max_keys) {
    // Keys that the store never had, such as misspelt ones, don't use up the room.
    std::erase_if(counters_, [this](const std::pair<const std::string, Counter>& entry) {
      const Counter& counter = entry.second;
      return counter.is<Refused>() && counter.seen == 0 && !counter.job_in_flight &&
             entry.first != generator_.name;
    });
  }
  return counters_.size() > generator_.max_keys ? nullptr : &counters_[name];
}

Outcome<Run> SharedCounters::take(const std::string& name, Day day, std::uint64_t floor,
                                  std::uint32_t count) {
  Counter* counter = find(name);
  if (counter == nullptr) return too_many_keys(generator_);
  if (counter->is<Lost>()) return loss_finding(name).as_refusal(Code::unavailable);
  if (day > counter->day)
    *counter = {
        .job_in_flight = counter->job_in_flight, .day = day, .size = counter->size, .check = counter->check};
  floor = std::max(floor, counter->floor);

  const Run run = issue(*counter, floor, count);
  const bool more_exist = std::max(counter->seen, floor + 1) <= generator_.max;
  const std::uint64_t held = counter->values_held(now());
  const bool low = run.count == 0 ? held == 0 : held < counter->size.last() / 2;
  if (low && more_exist && now() >= counter->may_ask_at()) refill(name, *counter, floor, count);

  if (run.count > 0) return run;
  if (held > 0) return deps_.saves.wait_for(counter->limit.save(), now());
  if (!more_exist) return counter_exhausted(generator_, name).as_refusal(Code::exhausted);
  if (counter->job_in_flight) return deps_.store.wait_for_job(now());
  if (const auto* refused = std::get_if<Refused>(&counter->condition))
    return refused->reason.as_refusal(Code::unavailable);
  return Wait{counter->may_ask_at(), "other hosts' segments to expire, as the store lost data; try again"};
}

Run SharedCounters::issue(Counter& counter, std::uint64_t floor, std::uint32_t count) {
  for (HeldSegment& segment : counter.held) segment.values.first = std::max(segment.values.first, floor + 1);
  std::erase_if(counter.held, [this](const HeldSegment& segment) {
    return segment.values.first >= segment.values.end || now() >= segment.expires;
  });
  if (counter.held.empty() || counter.held.front().values.end > counter.limit.durable(deps_.saves)) return {};

  Segment& values = counter.held.front().values;
  const Run run{values.first, 1,
                static_cast<std::uint32_t>(std::min<std::uint64_t>(count, values.end - values.first))};
  values.first += run.count;
  counter.issued_lately += run.count;
  return run;
}

RunBounds SharedCounters::bounds(const std::string& name) {
  Counter& counter = counters_.at(name);
  return {counter.check, counter.limit.durable(deps_.saves)};
}

void SharedCounters::refill(const std::string& name, Counter& counter, std::uint64_t floor,
                            std::uint32_t wanted) {
  if (counter.seen > 0 && counter.seen <= floor && !counter.is<Refused>()) {
    // The counter exists, but stands below start_after.
    return submit(name, counter, RaiseCounter{store_name(name, counter), floor},
                  [this, name](Counter& asker, const JobResult& result) { on_added(name, asker, result); });
  }
  SegmentSize size = counter.size;
  size.next(sizing_, wanted, now());
  add(name, counter, size);
}

// A result that comes after the counter's day has ended is dropped.
void SharedCounters::submit(const std::string& name, Counter& counter, Job job,
                            std::function<void(Counter&, const JobResult&)> on_result) {
  IDMINT_ASSERT(!counter.job_in_flight);
  counter.job_in_flight = true;
  deps_.store.submit(std::move(job), [this, name, day = counter.day,
                                      on_result = std::move(on_result)](const JobResult& result) {
    Counter& asker = counters_.at(name);
    asker.job_in_flight = false;
    if (asker.day == day && error_in(result, StoreError::Kind::no_answer) == nullptr)
      on_result(asker, result);
  });
}

// `size` becomes the counter's only once a segment has come of it, since a retry is no sign of use.
void SharedCounters::add(const std::string& name, Counter& counter, SegmentSize size) {
  submit(name, counter, Add{store_name(name, counter), size.last(), rules_.needs_durable_store},
         [this, name, size](Counter& asker, const JobResult& result) {
           if (size.last() > 0 && std::holds_alternative<Segment>(result)) {
             asker.size = size;
             asker.issued_lately = 0;
           }
           on_added(name, asker, result);
         });
}

void SharedCounters::on_added(const std::string& name, Counter& counter, const JobResult& result) {
  const auto refuse = [&](Finding reason) {
    counter.condition = Refused{std::move(reason), now() + retry_refused_after};
  };
  const auto* segment = std::get_if<Segment>(&result);
  if (const auto* error = std::get_if<StoreError>(&result)) {
    refuse({"counter_rejected",
            fmt::format("{} can't use the store {}", quote(name), quote(generator_.store)), error->what()});
  } else if (segment == nullptr ? counter.seen > 0 : segment->first < counter.seen) {
    counter.held.clear();
    on_loss(name, counter);
  } else if (segment == nullptr) {
    refuse({"counter_missing",
            fmt::format("{} has no counter in the store {}", quote(name), quote(generator_.store)),
            fmt::format("make it with `idmint raise {} --above N`, where N is the highest ID in use, or 0",
                        name)});
  } else {
    counter.condition = Usable{};
    counter.seen = segment->end;
    if (counter.seen > counter.limit.proposed()) remember(name, counter);
    const Segment usable{std::max<std::uint64_t>(segment->first, 1),
                         std::min(segment->end, generator_.max + 1)};
    const auto lifetime = rules_.segment_expires_after;
    if (usable.first < usable.end)
      counter.held.push_back({usable, lifetime ? deps_.store.health().started_at() + *lifetime : never});
  }
}

// The limit never falls within a day, so a restart sees a loss just as this run would.
void SharedCounters::remember(const std::string& name, Counter& counter) {
  counter.limit.propose(name,
                        {counter.day, std::max(counter.seen, counter.limit.proposed()), counter.is<Lost>()},
                        now(), deps_.saves);
}

Outcome<> SharedCounters::raise(const std::string& name, std::uint64_t above) {
  Counter* counter = find(name);
  if (counter == nullptr) return too_many_keys(generator_);
  if (finished_raises_.contains(name)) {
    if (!deps_.saves.is_durable(counter->limit.save()))
      return deps_.saves.wait_for(counter->limit.save(), now());
    Outcome<std::uint64_t> raised = std::move(finished_raises_.extract(name).mapped());
    if (!raised) return raised.blocked();
    if (*raised >= above) return {};
  }
  // While the store is down the admin is told so, and nothing may be left to happen later.
  if (!counter->job_in_flight && !deps_.store.health().down(now())) {
    const std::uint64_t target = std::max(above, std::max<std::uint64_t>(counter->seen, 1) - 1);
    submit(name, *counter, RaiseCounter{store_name(name, *counter), target},
           [this, name, above](Counter& asker, const JobResult& result) {
             on_raised(name, asker, above, result);
           });
  }
  return deps_.store.wait_for_job(now());
}

void SharedCounters::on_raised(const std::string& name, Counter& counter, std::uint64_t above,
                               const JobResult& result) {
  if (const auto* error = std::get_if<StoreError>(&result)) {
    finished_raises_[name] = Refusal{Code::unavailable, error->what()};
    return;
  }
  finished_raises_[name] = above;
  counter.condition = Usable{};
  counter.floor = std::max(counter.floor, above);
  counter.seen = std::get<Segment>(result).end;
  remember(name, counter);
}

Finding SharedCounters::loss_finding(const std::string& name) const {
  return {"counter_lost",
          fmt::format("the store {} lost data: the counter of {} is missing or lower than before",
                      quote(generator_.store), quote(name)),
          fmt::format("find the highest ID that any host issued, add a margin for the segments they hold, "
                      "and run `idmint raise {} --above N` here",
                      name)};
}

std::optional<Finding> SharedCounters::problem(const std::string& name, const Counter& counter) const {
  if (counter.is<Lost>()) return loss_finding(name);
  if (counter.values_held(now()) > 0) return std::nullopt;
  // A key that the store never had is some client's mistake, and no problem of the daemon's.
  if (counter.is<Refused>() && (name == generator_.name || counter.seen > 0))
    return std::get<Refused>(counter.condition).reason;
  if (counter.is<Paused>() && now() < std::get<Paused>(counter.condition).until)
    return Finding{"counter_lost", loss_finding(name).message, "it goes on by itself in a few seconds"};
  return std::nullopt;
}

void SharedCounters::describe(Day day, std::uint64_t floor, GeneratorReport& own, Report& report) const {
  const auto next_of = [day](const auto& entry) -> std::uint64_t {
    const Counter& counter = entry.second;
    if (counter.day < day) return 0;
    return counter.held.empty() ? counter.seen : counter.held.front().values.first;
  };
  const auto& fullest = *std::ranges::max_element(counters_, {}, next_of);
  describe_fullest(fullest.first, std::max(next_of(fullest), floor + 1), counters_.size() - 1, own, report);
  own.unique_by = "store " + generator_.store;

  constexpr std::size_t most_problems = 5;
  std::size_t problems = 0;
  std::uint64_t reserve = 0;
  std::optional<Millis>& lasts = own.counters->reserve_lasts;
  bool any_ran_out = false;
  for (const auto& [name, counter] : counters_) {
    auto finding = problem(name, counter);
    if (finding && problems++ < most_problems) report.problems.push_back(*std::move(finding));
    const std::uint64_t held = counter.values_held(now());
    reserve += held;
    any_ran_out = any_ran_out || (held == 0 && counter.size.last() > 0);
    if (counter.issued_lately == 0) continue;
    const double share = static_cast<double>(held) / static_cast<double>(counter.issued_lately);
    const auto at_this_rate = std::chrono::duration_cast<Millis>((now() - counter.size.last_at()) * share);
    lasts = std::min(
        {lasts.value_or(at_this_rate), at_this_rate, rules_.segment_expires_after.value_or(at_this_rate)});
  }
  own.counters->reserve = reserve;

  const Health& health = deps_.store.health();
  if ((any_ran_out || reserve == 0) && (health.failing() || health.down(now()))) {
    Finding finding = health.finding("store_down", now());
    finding.message =
        fmt::format("{} has no IDs in reserve, and {}", quote(generator_.name), finding.message);
    report.problems.push_back(std::move(finding));
  }
  if (!deps_.store.risk().empty() && problems == 0)
    report.warnings.push_back(deps_.store.risk_finding(quote(generator_.name)));
}

}  // namespace idmint::core
