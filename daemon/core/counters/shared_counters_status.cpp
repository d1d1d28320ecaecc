// What status says of shared counters. None of it depends on how many there are.
#include <algorithm>

#include "daemon/core/counters/shared_counters.hpp"
#include "protocol/base/text.hpp"

namespace idmint::core {

Finding SharedCounters::range_conflict_finding(const std::string& name, const config::Generator& other,
                                               std::uint64_t above) const {
  return {
      "counter_rejected",
      fmt::format("{} counts in the store key {}, which {} can use too, and moving that above {} would use "
                  "up its range, which ends at {}",
                  quote(name), quote(generator_.store_key(name, Day{})), quote(other.name), above, other.max),
      fmt::format(
          "give {} store keys of its own, as with key_format: \"{{name}}\", with it stopped on every host",
          quote(generator_.name))};
}

// Updates the lists that status and find() use. Call it after every change to a counter.
void SharedCounters::track(const std::string& name, const Counter& counter) {
  update_lists(name, counter);
  if (counter.seen > 0) counters_.show(name);
  counters_.note_next(name, counter.day(), counter.next());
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
  const bool is_known = name == generator_.name || counter.seen > 0 || counter.has_created_flag == true;
  keep_in(lists_.failing, counter.is<RowLocked>() || (counter.is<Refused>() && is_known));
  keep_in(lists_.unknown, !is_known && counter.saved.save() == 0);
}

std::optional<Finding> SharedCounters::problem(const std::string& name, const Counter& counter) const {
  if (ids_held(counter) > 0) return std::nullopt;
  if (counter.is<Refused>()) return std::get<Refused>(counter.condition).reason;
  // Other hosts' adds hold locks too, but only for moments.
  if (const auto* locked = std::get_if<RowLocked>(&counter.condition);
      locked != nullptr && locked->retry_at - locked->since >= 2s)
    return rejected_counter(generator_, name, "its row is locked; end the transaction that holds the lock");
  return std::nullopt;
}

std::optional<Refusal> SharedCounters::obstacle(Day day, std::uint64_t floor) const {
  const Counter& counter = counters_.own();
  if (day <= counter.day()) {
    if (const auto finding = problem(generator_.name, counter)) return finding->as_refusal(Code::unavailable);
    const std::uint64_t ids = ids_held(counter);
    if (ids > 0 && deps_.saves.is_durable(counter.saved.save())) return std::nullopt;
    if (ids == 0 && generator_.progression.first_from(
                        std::max({counter.seen, floor + 1, counter.full_floor() + 1})) > generator_.max)
      return counter_exhausted(generator_, generator_.name).as_refusal(Code::exhausted);
  }
  if (health().failing_or_down(now())) return health().finding("", now()).as_refusal(Code::unavailable);
  if (now() < kept_.late_until) {
    return Refusal{
        Code::unavailable,
        fmt::format("the store {} is so slow that segments have expired when they come; find what delays it",
                    quote(generator_.store))};
  }
  const std::optional<Blocked> blocked = guard_.obstacle();
  if (const auto* refusal = blocked ? std::get_if<Refusal>(&*blocked) : nullptr) return *refusal;
  if (blocked || (is_sequence() && !counter.was_read)) {
    return Refusal{
        Code::unavailable,
        fmt::format(
            "the store {} has not answered yet, or its hosts are in a roll call; ask again in a moment",
            quote(generator_.store))};
  }
  return deps_.saves.disk().outage(now());
}

std::vector<Finding> SharedCounters::first_problems(Day day) const {
  constexpr std::size_t most_shown = 5;
  constexpr std::size_t most_looked_at = 100;
  std::vector<Finding> problems;
  if (auto finding = guard_.problem()) return {*std::move(finding)};
  std::size_t looked_at = 0;
  for (const std::string& name : lists_.failing) {
    if (problems.size() == most_shown || ++looked_at > most_looked_at) break;
    const Counter& counter = *counters_.active(name);
    if (auto finding = counter.day() >= day ? problem(name, counter) : std::nullopt)
      problems.push_back(*std::move(finding));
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
    lasts = std::min({lasts.value_or(at_this_rate), at_this_rate, expiry_.value_or(at_this_rate)});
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
  counters.store_keys[generator_.name] = generator_.store_key(generator_.name, day);
  for (const std::string& name : counters_.shown()) {
    if (keys > 0 && counters.store_keys.size() < counters_shown)
      counters.store_keys[name] = generator_.store_key(name, day);
  }
  counters.positions = counters_.positions(day, [&](const Counter& counter) -> std::uint64_t {
    const CounterRecord& record = counter.saved.record();
    if (day > record.day || counter.seen == 0) return 0;  // Only the store knows.
    return std::max({counter.next(), floor + 1, record.floor_on(day) + 1});
  });
  counters.reserve = lists_.reserve.total(now());
  counters.reserve_lasts = reserve_lasts();

  const std::vector<Finding> problems = first_problems(day);
  report.problems.insert(report.problems.end(), problems.begin(), problems.end());
  if ((kept_.one_ran_out || counters.reserve == 0U) && health().failing_or_down(now())) {
    Finding finding = health().finding("store_down", now());
    finding.message =
        fmt::format("{} has no IDs in reserve, and {}", quote(generator_.name), finding.message);
    report.problems.push_back(std::move(finding));
  }
  if (!deps_.fleet.store().risk().empty() && problems.empty())
    report.warnings.push_back(deps_.fleet.store().risk_finding(quote(generator_.name)));
}

}  // namespace idmint::core
