// What status says of shared counters. None of it depends on how many there are.
#include <algorithm>

#include "daemon/core/counters/shared_counters.hpp"
#include "protocol/base/text.hpp"

namespace idmint::core {

Finding missing_counter(const config::Generator& generator, const std::string& name) {
  // A host that never saw the counter can't tell its first raise from a repair, so it sets no floor for keys.
  const bool stands_for_keys = generator.create_keys && name == generator.name;
  return {
      "counter_missing",
      fmt::format("{} has no counter in the store {}, under the store key {}", quote(name),
                  quote(generator.store), quote(generator.key_format.render(split_name(name).key))),
      fmt::format(
          "first find out whether any host has ever used it. If one has, the store has lost "
          "data, and N must be above every "
          "host's IDs and segments{}. If none has, N is the highest ID in its table. Then run "
          "`idmint raise {} --above N`",
          stands_for_keys
              ? " under any key; give every host start_after: N first, since a key that was lost looks new"
              : "",
          name)};
}

Finding SharedCounters::loss_finding(const std::string& name) const {
  const bool stands_for_keys = (generator_.create_keys || generator_.needs_key()) && name == generator_.name;
  return {
      "counter_lost",
      fmt::format("the store {} lost data: the counter of {}{} is missing or lower than before",
                  quote(generator_.store), quote(name), stands_for_keys ? ", or of one of its keys," : ""),
      fmt::format("find the highest ID that any host issued{}, add a margin for the segments they hold, "
                  "and run `idmint raise {} --above N` here{}",
                  stands_for_keys ? " under any key" : "", name,
                  stands_for_keys && generator_.create_keys
                      ? "; give every host start_after: N too, since a key that was lost looks new"
                      : "")};
}

Finding rejected_counter(const config::Generator& generator, const std::string& name,
                         const std::string& why) {
  return {"counter_rejected", fmt::format("{} can't use the store {}", quote(name), quote(generator.store)),
          why};
}

Refusal store_not_heard(const config::Generator& generator) {
  return {Code::unavailable,
          fmt::format("the store {} has not answered yet; ask again in a moment", quote(generator.store))};
}

// Keeps what status and the search for room go by. It follows every change to a counter.
void SharedCounters::track(const std::string& name, const Counter& counter) {
  update_lists(name, counter);
  if (counter.seen > 0 && kept_.shown.size() < store_keys_shown) kept_.shown.insert(name);
  counters_.note_next(name, counter.saved.record().day, counter.next());
}

void SharedCounters::update_lists(const std::string& name, const Counter& counter) {
  const auto keep_in = [&name](std::set<std::string>& names, bool belongs) {
    if (belongs) {
      names.insert(name);
    } else if (!names.empty()) {
      names.erase(name);
    }
  };
  // A key that the store never had is some client's mistake, and no problem of the daemon's.
  const bool is_known = name == generator_.name || counter.seen > 0 || is_guarded();
  keep_in(lists_.lost, counter.is<Lost>());
  keep_in(lists_.troubled,
          counter.is<Paused>() || counter.is<RowLocked>() || (counter.is<Refused>() && is_known));
  keep_in(lists_.unknown,
          !is_known && counter.saved.save() == 0 && !counter.is<Paused>() && !counter.is<Lost>());
}

std::optional<Finding> SharedCounters::problem(const std::string& name, const Counter& counter) const {
  if (counter.is<Lost>()) return loss_finding(name);
  if (ids_held(counter) > 0) return std::nullopt;
  if (counter.is<Refused>()) return std::get<Refused>(counter.condition).reason;
  // Other hosts' adds hold locks too, but only for moments.
  if (const auto* locked = std::get_if<RowLocked>(&counter.condition);
      locked != nullptr && locked->retry_at - locked->since >= 2s)
    return rejected_counter(generator_, name, "its row is locked; end the transaction that holds the lock");
  if (counter.is<Paused>() && now() < std::get<Paused>(counter.condition).until)
    return Finding{"counter_lost", loss_finding(name).message, "it goes on by itself in a few seconds"};
  return std::nullopt;
}

std::optional<Refusal> SharedCounters::obstacle(Day day, std::uint64_t floor) const {
  const Counter& counter = *counters_.active(generator_.name);
  if (day <= counter.saved.record().day) {
    if (const auto finding = problem(generator_.name, counter)) return finding->as_refusal(Code::unavailable);
    const std::uint64_t ids = ids_held(counter) + ids_spare(counter);
    if (ids > 0 && deps_.saves.is_durable(counter.saved.save())) return std::nullopt;
    if (ids == 0 && generator_.progression.first_from(
                        std::max({counter.seen, floor + 1, floor_of(counter) + 1})) > generator_.max)
      return counter_exhausted(generator_, generator_.name).as_refusal(Code::exhausted);
  }
  const Health& store = deps_.store.health();
  if (store.failing() || store.down(now())) return store.finding("", now()).as_refusal(Code::unavailable);
  if (now() < kept_.late_until) {
    return Refusal{
        Code::unavailable,
        fmt::format("the store {} is so slow that segments have expired when they come; find what delays it",
                    quote(generator_.store))};
  }
  // A counter that this host can't make must have been seen.
  if (!store.report(now()).last_ago ||
      (rules_.made_by == Rules::MadeBy::admin && counter.seen_at == UnixMs{}))
    return store_not_heard(generator_);
  return deps_.saves.disk().outage(now());
}

std::vector<Finding> SharedCounters::first_problems(Day day) const {
  constexpr std::size_t most_shown = 5;
  constexpr std::size_t most_looked_at = 100;
  std::vector<Finding> problems;
  std::size_t looked_at = 0;
  for (const std::set<std::string>* names : {&lists_.lost, &lists_.troubled}) {
    for (const std::string& name : *names) {
      if (problems.size() == most_shown || ++looked_at > most_looked_at) return problems;
      const Counter& counter = *counters_.active(name);
      if (counter.saved.record().day < day) continue;
      if (auto finding = problem(name, counter)) problems.push_back(*std::move(finding));
    }
  }
  return problems;
}

// Goes by the counters that were refilled last.
std::optional<Millis> SharedCounters::reserve_lasts() const {
  std::optional<Millis> lasts;
  for (const std::string& name : kept_.refilled_last) {
    const Counter& counter = *counters_.active(name);
    if (counter.issued_lately == 0) continue;
    const double share = static_cast<double>(ids_held(counter)) / static_cast<double>(counter.issued_lately);
    const auto at_this_rate = std::chrono::duration_cast<Millis>((now() - counter.size.last_at()) * share);
    lasts = std::min(
        {lasts.value_or(at_this_rate), at_this_rate, rules_.segment_expires_after.value_or(at_this_rate)});
  }
  return lasts;
}

void SharedCounters::describe(Day day, std::uint64_t floor, GeneratorReport& own, Report& report) const {
  const auto fullest = counters_.fullest(day);
  const std::size_t keys = counters_.keys(day);
  describe_fullest(fullest.name, std::max(fullest.next, floor + 1),
                   keys - std::min(keys, lists_.unknown.size()), own, report);
  own.unique_by = "store " + generator_.store;

  CounterReport& counters = *own.counters;
  counters.store_keys[generator_.name] = store_key(generator_.name, day);
  for (const std::string& name : kept_.shown) {
    if (keys > 0 && counters.store_keys.size() < store_keys_shown)
      counters.store_keys[name] = store_key(name, day);
  }
  counters.positions = counters_.positions(day, kept_.shown, [&](const Counter& counter) -> std::uint64_t {
    const CounterRecord& record = counter.saved.record();
    if (day > record.day || counter.seen == 0) return 0;  // Only the store knows.
    return std::max({counter.next(), floor + 1, record.floor_on(day) + 1});
  });
  counters.reserve = lists_.reserve.total(now()) + ids_spare(*counters_.active(generator_.name));
  counters.reserve_lasts = reserve_lasts();

  const std::vector<Finding> problems = first_problems(day);
  report.problems.insert(report.problems.end(), problems.begin(), problems.end());
  const Health& health = deps_.store.health();
  if ((kept_.one_ran_out || counters.reserve == 0U) && (health.failing() || health.down(now()))) {
    Finding finding = health.finding("store_down", now());
    finding.message =
        fmt::format("{} has no IDs in reserve, and {}", quote(generator_.name), finding.message);
    report.problems.push_back(std::move(finding));
  }
  if (!deps_.store.risk().empty() && problems.empty())
    report.warnings.push_back(deps_.store.risk_finding(quote(generator_.name)));
}

}  // namespace idmint::core
