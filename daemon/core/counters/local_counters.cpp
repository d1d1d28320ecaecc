#include "daemon/core/counters/local_counters.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "protocol/base/text.hpp"

namespace idmint::core {

LocalCounters::LocalCounters(config::Generator generator, const Snapshot& start, Host& host)
    : generator_(std::move(generator)),
      host_(host),
      sizing_{.least = 32, .most = largest_segment(generator_, 1U << 30U), .should_last = 5s} {
  counters_[generator_.name] = {};
  start.for_each_counter(generator_.name, [this](const std::string& name, const CounterRecord& record) {
    counters_[name] = {record.day, record.limit, record.limit, record.limit};
  });
}

LocalCounters::Counter* LocalCounters::find(const std::string& name) {
  auto found = counters_.find(name);
  if (found == counters_.end()) {
    if (keys() >= generator_.max_keys) return nullptr;
    found = counters_.try_emplace(name).first;
  }
  Counter& counter = found->second;
  if (host_.ledger.holds(counter.save)) counter.durable = counter.proposed;
  return &counter;
}

Take LocalCounters::take(const std::string& name, Day day, std::uint64_t floor, std::uint32_t count) {
  Counter* counter = find(name);
  if (counter == nullptr) return too_many_keys(generator_);
  if (day > counter->day) *counter = {.day = day, .size = counter->size};

  const config::Progression& progression = generator_.progression;
  const std::uint64_t first = progression.first_from(std::max(counter->next, floor + 1));
  if (first > generator_.max) return counter_exhausted(generator_, name).as_refusal(Code::exhausted);

  const std::uint64_t ready = progression.count_in(first, std::min(counter->durable, generator_.max + 1));
  const Run run{first, progression.increment,
                static_cast<std::uint32_t>(std::min<std::uint64_t>(count, ready))};
  if (run.count > 0) counter->next = run.at(run.count - 1) + 1;

  // The next segment is reserved when half of this one is gone, so that steady use never waits.
  const bool low = ready - run.count <= counter->size.last() / 2;
  if (low && counter->proposed == counter->durable && counter->durable <= generator_.max) {
    reserve_ahead(name, *counter, std::max(first, counter->durable), count);
  }
  if (run.count == 0) return host_.ledger.await(counter->save, host_.boot());
  return run;
}

void LocalCounters::reserve_ahead(const std::string& name, Counter& counter, std::uint64_t from,
                                  std::uint32_t wanted) {
  // A slow counter can leave its save for a moment, and share it with others.
  const Millis patience = std::min((host_.boot() - counter.size.last_at()) / 8, Millis{250});
  const std::uint64_t size = counter.size.next(sizing_, wanted, host_.boot());
  const std::uint64_t limit = std::min(from + size * generator_.progression.increment, generator_.max + 1);
  propose(name, counter, limit, host_.boot() + patience);
}

void LocalCounters::propose(const std::string& name, Counter& counter, std::uint64_t limit, BootMs due) {
  counter.proposed = limit;
  host_.ledger.write(name, CounterRecord{counter.day, limit});
  counter.save = host_.ledger.save_by(due);
}

std::optional<Obstacle> LocalCounters::raise(const std::string& name, std::uint64_t above) {
  Counter* counter = find(name);
  if (counter == nullptr) return too_many_keys(generator_);
  counter->next = std::max(counter->next, above + 1);
  if (counter->durable > above) return std::nullopt;
  if (counter->proposed <= above) propose(name, *counter, above + 1, host_.boot());
  return host_.ledger.await(counter->save, host_.boot());
}

void LocalCounters::stop() {
  for (const auto& [name, counter] : counters_) {
    if (counter.next != counter.proposed) host_.ledger.write(name, CounterRecord{counter.day, counter.next});
  }
}

void LocalCounters::describe(Day day, std::uint64_t floor, GeneratorReport& own, Report& report) const {
  const auto next_of = [day](const auto& entry) { return entry.second.day < day ? 0 : entry.second.next; };
  const auto& fullest = *std::ranges::max_element(counters_, {}, next_of);
  describe_fullest(fullest.first, std::max(next_of(fullest), floor + 1), keys(), own, report);

  const config::Progression& progression = generator_.progression;
  if (progression.increment > 1)
    own.unique_by = fmt::format("offset {} of {}", progression.offset, progression.increment);
}

}  // namespace idmint::core
