#include "daemon/core/counters/period_guard.hpp"

#include <algorithm>
#include <utility>

#include "protocol/base/text.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::core {
namespace {

constexpr Millis look_again_if_refused = 250ms;
constexpr Millis look_again_if_locked = 5ms;
constexpr std::size_t most_in_round = 500;

// It starts as the counters' keys do, so that a store's user who may use those may use it too.
std::string record_key(const config::Generator& generator, std::string_view what) {
  const std::string& format = generator.key_format.text;
  return fmt::format("{}{}#{}", format.substr(0, format.find('{')), generator.name, what);
}

// It has no date as people write it, so that it stays when counters are deleted by their dates. It does
// not end with the key, since MySQL ignores trailing blanks: "a " would have the mark of "a", and no counter.
std::string mark_key(const config::Generator& generator, std::string_view key, Day period) {
  constexpr std::string_view units = "-ymd";  // in the order of SerialFormat::Period
  return record_key(generator,
                    fmt::format("{}{}#{}{}", units.at(static_cast<std::size_t>(generator.serial().period())),
                                period.time_since_epoch().count(), key, key.empty() ? "" : "#"));
}

std::string how_to_raise(const config::Generator& generator) {
  return fmt::format("run `idmint raise {} --above N`, where N is the highest ID that any host has issued{}",
                     generator.name, generator.needs_key() ? " under any key" : "");
}

}  // namespace

std::string witness_key(const config::Generator& generator) { return record_key(generator, "witness"); }

SerialRecord::Witness known_witness(const config::Generator& generator, const Snapshot& state) {
  const SerialRecord::Witness& saved = state.serials.at(generator.name).witness;
  const std::string place = fmt::format("{} {}", generator.store, witness_key(generator));
  return saved.place == place ? saved : SerialRecord::Witness{place};
}

Finding missing_witness(const config::Generator& generator) {
  return {"counter_missing",
          fmt::format("{} has not been set up in the store {}, which has no store key {}",
                      quote(generator.name), quote(generator.store), quote(witness_key(generator))),
          fmt::format("first find out whether any host has ever used it. If none has, run `idmint raise {} "
                      "--above 0`, once. If one has, the store has lost data: {}",
                      generator.name, how_to_raise(generator))};
}

PeriodGuard::PeriodGuard(config::Generator generator, const Snapshot& start, const SharedCounters::Deps& deps)
    : generator_(std::move(generator)), deps_(deps), record_(start.serials.at(generator_.name)) {
  record_.witness = known_witness(generator_, start);
  // Status then sees a loss, or a fix, before a client does. So does a host that issues nothing.
  deps_.store.after_each_probe([this] { start_round(); });
}

void PeriodGuard::take_over(PeriodGuard& old) {
  if (!deps_.store.is_same_place(old.deps_.store)) return;
  kept_ = std::move(old.kept_);
  // The admin may have mended what was refused.
  for (auto& [name, setback] : kept_.setbacks) setback.retry_at = {};
}

Outcome<std::uint64_t> PeriodGuard::open(const std::string& name, Day period, const Want& want) {
  if (record_.witness.lost) return problem()->as_refusal(Code::unavailable);
  if (std::exchange(kept_.period, period) != period) {
    kept_.floor = 0;
    kept_.opened.clear();
    kept_.setbacks.clear();
  }
  if (kept_.opened.contains(name)) return kept_.floor;
  // An admin may have just made the witness from another host, so an older look does not count.
  if (kept_.is_missing && kept_.looked_at >= want.asked_at) return problem()->as_refusal(Code::unavailable);

  std::erase_if(kept_.setbacks, [this](const auto& entry) { return entry.second.retry_at <= now(); });
  for (const std::string& suffers : {std::string{}, name}) {
    if (const auto found = kept_.setbacks.find(suffers); found != kept_.setbacks.end())
      return wait(found->second, Awaits::store);
  }
  if (!deps_.store.health().down(now())) {
    waiting_.insert(name);
    start_round();
  }
  return wait(std::nullopt, Awaits::store);
}

Blocked PeriodGuard::wait(const std::optional<Setback>& setback, Awaits awaits) const {
  if (!setback) return deps_.store.wait_for_job(now(), awaits);
  if (setback->reason) return setback->reason->as_refusal(Code::unavailable);
  return Wait{setback->retry_at,
              "its row in the store, which is locked; end the transaction that holds the lock",
              Code::unavailable, Awaits::nothing};
}

Outcome<> PeriodGuard::look(std::uint64_t number) {
  if (kept_.look_answered >= number) return {};
  if (const auto found = kept_.setbacks.find("");
      found != kept_.setbacks.end() && now() < found->second.retry_at)
    return wait(found->second, Awaits::any_event);
  if (!deps_.store.health().down(now())) start_round();
  return wait(std::nullopt, Awaits::any_event);
}

Outcome<> PeriodGuard::restore(Serial above) {
  if (!needs_restoring()) {
    if (deps_.saves.is_durable(save_)) return {};
    return deps_.saves.wait_for(save_, now());
  }
  if (const auto found = kept_.setbacks.find("");
      found != kept_.setbacks.end() && now() < found->second.retry_at)
    return wait(found->second, Awaits::any_event);
  if (!is_busy_ && !deps_.store.health().down(now())) {
    // If IDs were issued, nothing is known of the counters of earlier periods, so no host may use those.
    const std::uint64_t earliest = above.count > 0 ? Serial{above.period}.number() : 0;
    is_busy_ = true;
    deps_.store.submit(RaiseCounter{witness_key(generator_), std::max(earliest + 1, record_.witness.seen) - 1,
                                    true, !generator_.accept_data_loss},
                       [this](const JobResult& result) {
                         if (const auto* segment = std::get_if<Segment>(&result)) {
                           kept_.is_missing = false;
                           remember(segment->end, false);
                         } else if (const auto* error = std::get_if<StoreError>(&result)) {
                           accept("", *error);
                         }
                         end_round();
                       });
  }
  return wait(std::nullopt, Awaits::any_event);
}

std::optional<Finding> PeriodGuard::problem() const {
  if (record_.witness.lost) {
    return Finding{
        "counter_lost",
        fmt::format("the store {} lost data: the store key {} of {} is missing or lower than before",
                    quote(generator_.store), quote(witness_key(generator_)), quote(generator_.name)),
        "on this host, " + how_to_raise(generator_) + ", plus a margin for the segments they hold"};
  }
  if (kept_.is_missing) return missing_witness(generator_);
  const auto found = kept_.setbacks.find("");
  return found != kept_.setbacks.end() ? found->second.reason : std::nullopt;
}

Add PeriodGuard::add_to(std::string key, std::uint64_t amount, bool create) const {
  return {std::move(key), amount, create, !generator_.accept_data_loss};
}

// The round is made up when the store is free, so that all who have come by then share it.
void PeriodGuard::start_round() {
  if (std::exchange(is_busy_, true)) return;
  deps_.store.add_when_free([this] {
    look_now();
    return std::nullopt;
  });
}

void PeriodGuard::look_now() {
  ++kept_.looks_begun;
  Round round{kept_.period};
  // The generator's own counter counts nothing if it has keys. It is where a raise leaves their floor.
  std::vector<Add> adds{add_to(witness_key(generator_), 0),
                        add_to(generator_.key_format.render("", kept_.period), 0)};
  for (auto name = waiting_.begin(); name != waiting_.end() && round.names.size() < most_in_round; ++name) {
    round.names.push_back(*name);
    adds.push_back(add_to(mark_key(generator_, split_name(*name).key, kept_.period), 0));
  }
  if (round.names.empty() && !generator_.needs_key()) adds.pop_back();
  run(std::move(adds), std::move(round), &PeriodGuard::on_looked);
}

void PeriodGuard::run(std::vector<Add> adds, Round round, Step then) {
  auto on_result = [this, round = std::move(round), then](const JobResult& result) {
    if (const auto* added = std::get_if<Added>(&result)) return (this->*then)(round, *added);
    accept("", std::get<StoreError>(result));
    end_round();
  };
  deps_.store.submit(AddMany{std::move(adds)}, std::move(on_result));
}

void PeriodGuard::on_looked(Round round, const Added& results) {
  if (std::holds_alternative<Segment>(results.front()) || std::holds_alternative<Missing>(results.front())) {
    kept_.look_answered = kept_.looks_begun;
    kept_.looked_at = deps_.store.health().started_at();
  }
  if (!accept_witness(results.front())) return end_round();
  if (generator_.needs_key()) {
    if (!accept("", results.at(1))) return end_round();
    if (const auto* own = std::get_if<Segment>(&results.at(1))) round.floor = std::max(own->end, {1}) - 1;
  }
  // The raise may have been a repair on another host, after which any counter may have to be made again.
  if (round.period == kept_.period && round.floor > kept_.floor) {
    kept_.floor = round.floor;
    kept_.opened.clear();
  }
  Round unmarked{round.period, {}, round.floor};
  for (std::size_t i = 0; i < round.names.size(); ++i) {
    const AddResult& mark = results.at(i + 2);
    if (!accept(round.names[i], mark)) continue;
    if (std::holds_alternative<Missing>(mark)) {
      unmarked.names.push_back(round.names[i]);
    } else if (round.period == kept_.period) {
      kept_.opened.insert(round.names[i]);
      deps_.waiters.wake(round.names[i]);
    }
  }
  if (unmarked.names.empty() || round.period < generator_.serial().period_of(earliest_period()))
    return end_round();
  run({add_to(witness_key(generator_), 1)}, std::move(unmarked), &PeriodGuard::on_moved);
}

void PeriodGuard::on_moved(Round round, const Added& results) {
  if (!accept_witness(results.front())) return end_round();
  std::vector<Add> adds;
  for (const std::string& name : round.names) {
    adds.push_back(add_to(generator_.key_format.render(split_name(name).key, round.period), 0, true));
    adds.back().create_above = round.floor;
  }
  run(std::move(adds), std::move(round), &PeriodGuard::on_made);
}

void PeriodGuard::on_made(Round round, const Added& results) {
  std::vector<Add> adds{add_to(witness_key(generator_), 0)};
  const std::vector<std::string> names = std::exchange(round.names, {});
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!accept(names[i], results.at(i))) continue;
    round.names.push_back(names[i]);
    adds.push_back(add_to(mark_key(generator_, split_name(names[i]).key, round.period), 0, true));
  }
  run(std::move(adds), std::move(round), &PeriodGuard::on_marked);
}

void PeriodGuard::on_marked(Round round,
                            const Added& results) {  // NOLINT(performance-unnecessary-value-param)
  if (accept_witness(results.front()) && round.period == kept_.period) {
    for (std::size_t i = 0; i < round.names.size(); ++i)
      if (accept(round.names[i], results.at(i + 1))) kept_.opened.insert(round.names[i]);
  }
  end_round();
}

// All who still wait ask again, so the next round makes nothing for a client that has gone.
void PeriodGuard::end_round() {
  is_busy_ = false;
  for (const std::string& name : std::exchange(waiting_, {})) deps_.waiters.wake(name);
}

bool PeriodGuard::accept_witness(const AddResult& result) {
  if (!accept("", result) || record_.witness.lost) return false;
  const auto* segment = std::get_if<Segment>(&result);
  if (segment == nullptr ? record_.witness.seen > 0 : segment->first < record_.witness.seen) {
    kept_.opened.clear();
    remember(record_.witness.seen, true);
    deps_.notices.push_back(problem()->as_notice(Severity::error));
    return false;
  }
  kept_.is_missing = segment == nullptr;
  if (segment != nullptr && segment->end > record_.witness.seen) remember(segment->end, false);
  return segment != nullptr;
}

// Gives false if the store said nothing of the counter.
bool PeriodGuard::accept(const std::string& name, const AddResult& result) {
  const auto* error = std::get_if<StoreError>(&result);
  if (std::holds_alternative<Locked>(result)) {
    kept_.setbacks[name] = {std::nullopt, now() + look_again_if_locked};
  } else if (error == nullptr) {
    kept_.setbacks.erase(name);
    return true;
  } else if (error->kind == StoreError::Kind::refused) {
    kept_.setbacks[name] = {
        rejected_counter(generator_, name.empty() ? generator_.name : name, error->what()),
        now() + look_again_if_refused};
  }
  return false;
}

// A counter's first segment is saved later, so no ID is issued before this is durable.
void PeriodGuard::remember(std::uint64_t witness, bool lost) {
  record_.witness.seen = witness;
  record_.witness.lost = lost;
  deps_.saves.write(generator_.name, record_);
  save_ = deps_.saves.save_by(now());
}

}  // namespace idmint::core
