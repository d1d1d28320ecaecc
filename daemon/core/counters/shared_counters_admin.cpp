// How an admin raises a shared counter.
#include <algorithm>

#include "daemon/core/counters/shared_counters.hpp"
#include "daemon/core/counters/shared_names.hpp"
#include "protocol/base/text.hpp"

namespace idmint::core {
namespace {

constexpr Millis retry_locked_after = 20ms;

}  // namespace

Finding SharedCounters::harm_finding(const std::string& name, const config::Generator& other,
                                     std::uint64_t above) const {
  return {
      "counter_rejected",
      fmt::format("{} counts in the store key {}, which {} can use too, and moving that above {} would use "
                  "up its range, which ends at {}",
                  quote(name), quote(store_key(name, Day{})), quote(other.name), above, other.max),
      fmt::format(
          "give {} store keys of its own, as with key_format: \"{{name}}\", with it stopped on every host",
          quote(generator_.name))};
}

Outcome<std::string> SharedCounters::raise(const std::string& name, Day day, std::uint64_t above,
                                           std::uint64_t floor, const SharedProgress& progress) {
  Counter* counter = find(name, day);
  if (counter == nullptr) return too_many_keys(generator_);
  track(name, *counter);
  above = std::max(above, floor);
  if (const config::Generator* other =
          narrow_neighbour(deps_.all_generators, generator_, store_key(name, day), counter->seen, above))
    return harm_finding(name, *other, above).as_refusal(Code::invalid);

  if (!progress->result) {
    if (auto refusal = check_repair(name, *counter, day, above, floor)) return *std::move(refusal);
    // While the store is down the admin is told so, and nothing may be left to happen later.
    if (!counter->job_in_flight && !deps_.store.health().down(now()))
      start_raise(name, *counter, above, progress);
    if (!progress->with_store || deps_.store.health().failing()) return deps_.store.wait_for_job(now());
    return Wait{never, "a shared store; see `idmint status`", Code::timeout};
  }
  if (const auto* error = std::get_if<StoreError>(&*progress->result))
    return Refusal{Code::unavailable, error->what()};
  if (!deps_.saves.is_durable(progress->save)) return deps_.saves.wait_for(progress->save, now());
  const Segment moved = std::get<Segment>(*progress->result);
  return fmt::format(
      "the store key {} was {}, and is now at {}; other hosts first use up the segments that they hold, "
      "which may be lower",
      quote(store_key(name, day)), moved.first == 0 ? "missing" : fmt::format("at {}", moved.first - 1),
      moved.end - 1);
}

Outcome<RaisePlan> SharedCounters::plan_raise(const std::string& name, Day day, std::uint64_t above,
                                              std::uint64_t floor, const SharedProgress& progress) {
  if (auto read = read_for_admin(name, day, progress); !read) return read.blocked();
  std::optional<Counter> counter = counters_.peek(name, day);
  // find() gives the room of a key that the store never had to a new one.
  if (!counter && !lists_.unknown.empty()) counter.emplace(CounterRecord{});
  if (!counter) return too_many_keys(generator_);
  start_again(*counter, day);
  above = std::max(above, floor);
  if (const config::Generator* other =
          narrow_neighbour(deps_.all_generators, generator_, store_key(name, day), counter->seen, above))
    return harm_finding(name, *other, above).as_refusal(Code::invalid);
  if (auto refusal = check_repair(name, *counter, day, above, floor)) return *std::move(refusal);

  const auto* stored = std::get_if<Segment>(&*progress->result);
  // After a loss, this host knows of higher values than the store does.
  const std::uint64_t before = std::max({stored != nullptr ? stored->end : 0, counter->seen, floor + 1}) - 1;
  const std::uint64_t after = std::max(before, above);
  return RaisePlan{
      fmt::format("the store key {} is {}, and would be at {}", quote(store_key(name, day)),
                  stored != nullptr ? fmt::format("at {}", std::max(stored->end, {1}) - 1) : "missing",
                  after),
      raise_warnings(generator_, name, stored != nullptr || counter->seen > 0, before, after)};
}

// Succeeds once `progress` has what the store shows of the counter. A loss that this brings to light is
// reported like any other. Nothing else comes of it, so a misspelt key is not made.
Outcome<> SharedCounters::read_for_admin(const std::string& name, Day day, const SharedProgress& progress) {
  if (progress->result) {
    const auto* error = std::get_if<StoreError>(&*progress->result);
    if (error == nullptr) return {};
    return Refusal{Code::unavailable, error->what()};
  }
  const auto wait = [&]() -> Blocked {
    if (progress->read_again_at == BootMs{} || deps_.store.health().stalled(now()))
      return deps_.store.wait_for_job(now());
    return Wait{now() + retry_locked_after,
                "its row in the store, which is locked; end the transaction that holds the lock"};
  };
  if (now() < progress->read_again_at) return wait();
  Counter* counter = counters_.has(name, day) ? find(name) : nullptr;
  if (progress->with_store || deps_.store.health().down(now()) ||
      (counter != nullptr && counter->job_in_flight))
    return wait();

  const auto look_for_loss = [this, name, progress](Counter& known, const AddResult& result) {
    const auto* stored = std::get_if<Segment>(&result);
    const bool is_lower = stored != nullptr ? stored->first < known.seen
                                            : std::holds_alternative<Missing>(result) && known.seen > 0;
    if (!is_lower || known.is<Lost>()) return;
    accept_reading(name, known, result);
    progress->found_loss = loss_finding(name);
  };
  progress->with_store = true;
  deps_.store.submit(
      AddMany{{Add{store_key(name, day)}}},
      [this, progress,
       then = counter != nullptr ? in_flight(name, *counter, look_for_loss) : nullptr](const JobResult& job) {
        const auto* added = std::get_if<Added>(&job);
        const AddResult result = added != nullptr ? added->at(0) : std::get<StoreError>(job);
        if (then) then(result);
        progress->with_store = false;
        if (std::holds_alternative<Locked>(result)) {
          progress->read_again_at = now() + retry_locked_after;
        } else if (error_in(job, StoreError::Kind::no_answer) == nullptr) {
          progress->result = result;
        }
      });
  return wait();
}

// Any host may have issued IDs since an earlier raise, so repeating that one repairs nothing.
std::optional<Refusal> SharedCounters::check_repair(const std::string& name, const Counter& counter, Day day,
                                                    std::uint64_t above, std::uint64_t floor) const {
  const std::uint64_t raised_before =
      std::max(counter.saved.record().floor_on(day), is_guarded() ? floor : 0);
  if (!awaits_repair(name, counter) || above > raised_before) return std::nullopt;
  return Refusal{Code::unavailable,
                 fmt::format("{}, with an N above {}", loss_finding(name).text(), raised_before)};
}

// Whether status reports a loss that a raise of this counter would repair. A serial's own counter stands for
// all of its keys.
bool SharedCounters::awaits_repair(const std::string& name, const Counter& counter) const {
  if (!is_guarded()) return counter.is<Lost>();
  const auto finding = problem(name, counter);
  return (finding && finding->code == "counter_lost") || (name == generator_.name && !lists_.lost.empty());
}

// An admin who doesn't know of a loss, or a script that raises to the same value at every deployment, must
// not paper it over. So unless the loss has been reported, or the raise goes past all that this host has
// seen, the counter is held to what it was. A guard has vouched that its counter exists, so one that is
// missing was lost, even if this host has never seen it.
void SharedCounters::start_raise(const std::string& name, Counter& counter, std::uint64_t above,
                                 const SharedProgress& progress) {
  const bool repairs = awaits_repair(name, counter) || progress->repairs_loss;
  const bool may_repair = repairs || (above >= counter.seen && (counter.seen > 0 || !is_guarded()));
  const RaiseCounter job{store_key(name, counter.saved.record().day),
                         repairs ? std::max(above + 1, counter.seen) - 1 : above, may_repair,
                         rules_.needs_durable_store};
  progress->with_store = true;
  submit(name, counter, job,
         [this, name, above, may_repair, repairs, progress](Counter& asker, const AddResult& result) {
           progress->with_store = false;
           const auto* error = std::get_if<StoreError>(&result);
           if (error == nullptr || error->kind == StoreError::Kind::refused) progress->result = result;
           if (error != nullptr) return;
           // A loss that another key has shown meanwhile is not one that this admin knew of.
           if (may_repair ? asker.is<Lost>() && !repairs : !accept_reading(name, asker, result)) {
             progress->result = StoreError{StoreError::Kind::refused, loss_finding(name).text()};
             return;
           }
           if (repairs && name == generator_.name) start_new_keys_above(above);
           if (repairs && name == generator_.name && generator_.needs_key()) repair_keys(above);
           asker.condition = Usable{};
           asker.saved.raise_floor(above);
           asker.seen = std::get<Segment>(result).end;
           asker.seen_at = deps_.clock.now();
           remember(name, asker);
           progress->save = asker.saved.save();
         });
}

// The repair of a serial covers all of its keys, so what the store showed of them before the loss is now only
// a floor.
void SharedCounters::repair_keys(std::uint64_t above) {
  counters_.find_all();
  for (const auto& entry : counters_.all_active()) {
    const std::string& name = entry.first;
    if (name == generator_.name) continue;
    Counter& counter = *counters_.active(name);
    drop_segments(counter);
    counter.saved.raise_floor(std::max(above + 1, std::exchange(counter.seen, 0)) - 1);
    counter.saved.start_again(counter.saved.record().day);
    counter.condition = Usable{};
    remember(name, counter);
    track(name, counter);
  }
}

}  // namespace idmint::core
