#include "daemon/core/counters/shared_counters.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "protocol/base/text.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::core {
namespace {

constexpr std::uint64_t most_per_segment = 1U << 24U;
constexpr Millis retry_rejected_after = 250ms;

}  // namespace

std::uint64_t SharedCounters::Counter::in_hand(BootMs now) const {
  std::uint64_t count = 0;
  for (const Held& segment : held)
    count += now < segment.expires ? segment.values.end - segment.values.first : 0;
  return count;
}

SharedCounters::SharedCounters(config::Generator generator, const Snapshot& start, Host& host,
                               StoreQueue& store)
    : generator_(std::move(generator)),
      host_(host),
      store_(store),
      sizing_{.least = is_daily() ? 1U : 32U,
              .most = largest_segment(generator_, most_per_segment),
              .should_last = is_daily() ? daily_expiry / 4 : Millis{5min}} {
  counters_[generator_.name] = {};
  start.for_each_counter(generator_.name, [this](const std::string& name, const CounterRecord& record) {
    counters_[name] = {.record = record, .seen = record.limit};
  });
  // Adding nothing shows in `status` that a counter is missing, lowered or mended, before any app asks.
  store_.after_each_probe([this] {
    Counter& counter = counters_.at(generator_.name);
    const bool worth_a_look = is_daily() ? counter.trouble.has_value() : !counter.record.lost;
    if (worth_a_look && !counter.busy) add(generator_.name, counter, SegmentSize{});
  });
}

CounterName SharedCounters::store_name(const std::string& name, const Counter& counter) const {
  const auto [generator, key] = split_name(name);
  return {std::string{key.empty() ? generator : key},
          is_daily() ? std::optional{counter.record.day} : std::nullopt};
}

SharedCounters::Counter* SharedCounters::find(const std::string& name) {
  if (const auto found = counters_.find(name); found != counters_.end()) return &found->second;
  if (counters_.size() > generator_.max_keys) {
    // Keys that the store never had, such as misspelt ones, don't use up the room.
    std::erase_if(counters_, [this](const auto& entry) {
      return entry.second.trouble && entry.second.seen == 0 && !entry.second.busy &&
             entry.first != generator_.name;
    });
  }
  return counters_.size() > generator_.max_keys ? nullptr : &counters_[name];
}

Take SharedCounters::take(const std::string& name, Day day, std::uint64_t floor, std::uint32_t count) {
  Counter* counter = find(name);
  if (counter == nullptr) return too_many_keys(generator_);
  if (counter->record.lost) return lost(name).as_refusal(Code::unavailable);
  if (day > counter->record.day)
    *counter = {.record = {.day = day}, .size = counter->size, .busy = counter->busy};
  floor = std::max(floor, counter->floor);

  const BootMs now = host_.boot();
  const Run run = issue(*counter, floor, count);
  const bool more_exist = std::max(counter->seen, floor + 1) <= generator_.max;
  const std::uint64_t in_hand = counter->in_hand(now);
  const bool low = run.count == 0 ? in_hand == 0 : in_hand < counter->size.last() / 2;
  if (low && more_exist && !counter->busy && now >= counter->paused_until)
    refill(name, *counter, floor, count);

  if (run.count > 0) return run;
  if (in_hand > 0) return host_.ledger.await(counter->held.front().save, now);
  if (!more_exist) return counter_exhausted(generator_, name).as_refusal(Code::exhausted);
  if (counter->busy) return store_.await(now);
  if (counter->trouble) return counter->trouble->as_refusal(Code::unavailable);
  return Wait{counter->paused_until, "other hosts' segments to expire, as the store lost data; try again"};
}

Run SharedCounters::issue(Counter& counter, std::uint64_t floor, std::uint32_t count) {
  for (Held& segment : counter.held) segment.values.first = std::max(segment.values.first, floor + 1);
  std::erase_if(counter.held, [this](const Held& segment) {
    return segment.values.first >= segment.values.end || host_.boot() >= segment.expires;
  });
  if (counter.held.empty() || !host_.ledger.holds(counter.held.front().save)) return {};

  Segment& values = counter.held.front().values;
  const Run run{values.first, 1,
                static_cast<std::uint32_t>(std::min<std::uint64_t>(count, values.end - values.first))};
  values.first += run.count;
  counter.issued_lately += run.count;
  return run;
}

void SharedCounters::refill(const std::string& name, Counter& counter, std::uint64_t floor,
                            std::uint32_t wanted) {
  if (counter.seen > 0 && counter.seen <= floor && !counter.trouble) {
    // The counter exists, but stands below start_after.
    counter.busy = true;
    store_.submit(Lift{store_name(name, counter), floor}, [this, name](const JobResult& result) {
      Counter& lifted = counters_.at(name);
      lifted.busy = false;
      on_added(name, lifted, result);
    });
    return;
  }
  SegmentSize size = counter.size;
  size.next(sizing_, wanted, host_.boot());
  add(name, counter, size);
}

// `size` counts as the counter's only once a segment has come of it: a retry is no sign of use.
void SharedCounters::add(const std::string& name, Counter& counter, SegmentSize size) {
  counter.busy = true;
  const bool needs_durability = !is_daily() && !generator_.accept_data_loss;
  store_.submit(Add{store_name(name, counter), size.last(), needs_durability},
                [this, name, size, day = counter.record.day](const JobResult& result) {
                  Counter& asker = counters_.at(name);
                  asker.busy = false;
                  if (asker.record.day != day) return;
                  if (size.last() > 0 && std::holds_alternative<Segment>(result)) {
                    asker.size = size;
                    asker.issued_lately = 0;
                  }
                  on_added(name, asker, result);
                });
}

void SharedCounters::on_added(const std::string& name, Counter& counter, const JobResult& result) {
  if (std::holds_alternative<Fault>(result)) return;
  counter.trouble.reset();
  const auto* segment = std::get_if<Segment>(&result);
  if (const auto* rejected = std::get_if<Rejected>(&result)) {
    counter.trouble = {"counter_rejected",
                       fmt::format("{} can't use the store {}", quote(name), quote(generator_.store)),
                       rejected->reason};
  } else if (segment == nullptr ? counter.seen > 0 : segment->first < counter.seen) {
    on_loss(name, counter);
  } else if (segment == nullptr) {
    counter.trouble = {
        "counter_missing",
        fmt::format("{} has no counter in the store {}", quote(name), quote(generator_.store)),
        fmt::format("make it with `idmint raise {} --above N`, where N is the highest ID in use, or 0",
                    name)};
  } else {
    counter.seen = segment->end;
    remember(name, counter);
    const Segment usable{std::max<std::uint64_t>(segment->first, 1),
                         std::min(segment->end, generator_.max + 1)};
    const BootMs expires = is_daily() ? store_.link().started_at() + daily_expiry : never;
    if (usable.first < usable.end) counter.held.push_back({usable, counter.save, expires});
  }
  if (counter.trouble) counter.paused_until = host_.boot() + retry_rejected_after;
}

void SharedCounters::on_loss(const std::string& name, Counter& counter) {
  ++losses_;
  counter.held.clear();
  if (is_daily()) {
    // An old segment's last second must be over before its values are used again.
    counter.paused_until = host_.boot() + daily_expiry + 1s;
    counter.seen = 0;
    host_.notices.push_back({Severity::warning, fmt::format("{}; it goes on when old segments have expired",
                                                            lost(name).message)});
    return;
  }
  counter.record.lost = true;
  host_.ledger.write(name, counter.record);
  counter.save = host_.ledger.save_by(host_.boot());
  host_.notices.push_back({Severity::error, lost(name).as_refusal(Code::unavailable).message});
}

// The limit never falls within a day, so a restart after a loss is as wary as this run was.
void SharedCounters::remember(const std::string& name, Counter& counter) {
  if (counter.seen <= counter.record.limit) return;
  counter.record.limit = counter.seen;
  host_.ledger.write(name, counter.record);
  counter.save = host_.ledger.save_by(host_.boot());
}

std::optional<Obstacle> SharedCounters::raise(const std::string& name, std::uint64_t above) {
  Counter* counter = find(name);
  if (counter == nullptr) return too_many_keys(generator_);
  if (counter->raised && !host_.ledger.holds(counter->save))
    return host_.ledger.await(counter->save, host_.boot());
  if (const auto raised = std::exchange(counter->raised, std::nullopt)) {
    if (const auto* obstacle = std::get_if<Obstacle>(&*raised)) return *obstacle;
    if (std::get<std::uint64_t>(*raised) >= above) return std::nullopt;
  }
  // While the store is down the admin is told so, and nothing may be left to happen later.
  if (!counter->busy && !store_.link().down(host_.boot())) {
    counter->busy = true;
    const std::uint64_t target = std::max(above, std::max<std::uint64_t>(counter->seen, 1) - 1);
    store_.submit(Lift{store_name(name, *counter), target}, [this, name, above](const JobResult& result) {
      on_raised(name, counters_.at(name), above, result);
    });
  }
  return store_.await(host_.boot());
}

void SharedCounters::on_raised(const std::string& name, Counter& counter, std::uint64_t above,
                               const JobResult& result) {
  counter.busy = false;
  if (const auto* rejected = std::get_if<Rejected>(&result))
    counter.raised = Refusal{Code::unavailable, rejected->reason};
  const auto* segment = std::get_if<Segment>(&result);
  if (segment == nullptr) return;
  counter.raised = above;
  counter.floor = std::max(counter.floor, above);
  counter.trouble.reset();
  counter.paused_until = {};
  counter.seen = segment->end;
  counter.record = {.limit = segment->end};
  host_.ledger.write(name, counter.record);
  counter.save = host_.ledger.save_by(host_.boot());
}

Finding SharedCounters::lost(const std::string& name) const {
  return {"counter_lost",
          fmt::format("the store {} lost data: the counter of {} is missing or lower than before",
                      quote(generator_.store), quote(name)),
          fmt::format("find the highest ID that any host issued, add a margin for the segments they hold, "
                      "and run `idmint raise {} --above N` here",
                      name)};
}

std::optional<Finding> SharedCounters::problem(const std::string& name, const Counter& counter) const {
  if (counter.record.lost) return lost(name);
  if (counter.in_hand(host_.boot()) > 0) return std::nullopt;
  if (counter.trouble) return name == generator_.name || counter.seen > 0 ? counter.trouble : std::nullopt;
  if (host_.boot() < counter.paused_until)
    return Finding{"counter_lost", lost(name).message, "it goes on by itself in a few seconds"};
  return std::nullopt;
}

void SharedCounters::describe(Day day, std::uint64_t floor, GeneratorReport& own, Report& report) const {
  const BootMs now = host_.boot();
  const auto next_of = [day](const auto& entry) -> std::uint64_t {
    const Counter& counter = entry.second;
    if (counter.record.day < day) return 0;
    return counter.held.empty() ? counter.seen : counter.held.front().values.first;
  };
  const auto& fullest = *std::ranges::max_element(counters_, {}, next_of);
  describe_fullest(fullest.first, std::max(next_of(fullest), floor + 1), counters_.size() - 1, own, report);
  own.unique_by = fmt::format("store {}", generator_.store);

  constexpr std::size_t most_problems = 5;
  std::size_t problems = 0;
  std::uint64_t reserve = 0;
  std::optional<Millis> lasts;
  bool dry = false;
  for (const auto& [name, counter] : counters_) {
    auto finding = problem(name, counter);
    if (finding && problems++ < most_problems) report.problems.push_back(*std::move(finding));
    const std::uint64_t in_hand = counter.in_hand(now);
    reserve += in_hand;
    dry = dry || (in_hand == 0 && counter.size.last() > 0);
    if (counter.issued_lately == 0) continue;
    const double share = static_cast<double>(in_hand) / static_cast<double>(counter.issued_lately);
    const auto at_this_rate = std::chrono::duration_cast<Millis>((now - counter.size.last_at()) * share);
    lasts = std::min({lasts.value_or(at_this_rate), at_this_rate, is_daily() ? daily_expiry : at_this_rate});
  }
  if (own.counters) {
    own.counters->reserve = reserve;
    own.counters->reserve_lasts = lasts;
  }

  if (store_.link().stalled(now) && (dry || reserve == 0) &&
      (store_.link().failing() || store_.link().down(now))) {
    Finding finding = store_.link().finding("store_down", now);
    finding.message = fmt::format("{} has no IDs in hand, and {}", quote(generator_.name), finding.message);
    report.problems.push_back(std::move(finding));
  }
  if (!store_.risk().empty() && problems == 0)
    report.warnings.push_back(store_.risk_finding(quote(generator_.name)));
}

}  // namespace idmint::core
