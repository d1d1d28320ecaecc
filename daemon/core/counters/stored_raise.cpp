#include "daemon/core/counters/stored_raise.hpp"

#include "daemon/core/counters/store_keys.hpp"

namespace idmint::core {

Outcome<Raised> StoredRaise::advance(const RaiseProgress& progress) {
  if (!moved_) {
    if (auto checked = check(); !checked) return checked.blocked();
    if (auto moved = move(progress.is_dry_run); !moved) return moved.blocked();
  }

  const std::uint64_t before = std::max({moved_->before, moved_->mark, seen_, std::uint64_t{1}}) - 1;
  const std::uint64_t after = std::max(before, above_);
  Raised raised{progress.show("the store key " + quote(counters_.generator_.store_key(name_, day_)),
                              moved_->before > 0 ? fmt::format("at {}", moved_->before - 1) : "missing",
                              after)};
  if (progress.is_dry_run) {
    raised.warnings = raise_warnings(counters_.generator_, name_, moved_->before + seen_ > 0, before, after);
    return raised;
  }
  if (auto saved = save(); !saved) return saved.blocked();
  Outcome<std::string> remark = announce(std::max(day_, Serial::of(progress.target.value_or(0)).date));
  if (!remark) return remark.blocked();
  raised.change += *remark;
  return raised;
}

Outcome<> StoredRaise::check() {
  const config::Generator& generator = counters_.generator_;
  const auto counter = counters_.counters_.peek(name_, day_);
  // A new key gets the room of one that the store never had.
  if (!counter && counters_.lists_.unknown.empty()) return too_many_keys(generator);
  if (!add_) seen_ = counter && counter->day() == day_ ? counter->seen : 0;
  if (const config::Generator* other = smaller_sequence_sharing(
          counters_.deps_.all_generators, generator, generator.store_key(name_, day_), seen_, above_))
    return counters_.range_conflict_finding(name_, *other, above_).as_refusal(Code::invalid);
  return {};
}

// It works while the fleet waits for an admin, and does not end that wait.
Outcome<> StoredRaise::move(bool is_dry_run) {
  const config::Generator& generator = counters_.generator_;
  if (!fleet_.is_open() || counters_.guard_.is_restoring() || fleet_.rules_for(generator.name) == nullptr) {
    add_.reset();
    return fleet_.wait_until_open();
  }
  const bool has_mark = !generator.needs_key() || name_ != generator.name;
  const Add raising{generator.store_key(name_, day_), 0, true, !generator.accept_data_loss, above_, has_mark};
  if (!add_) add_.emplace(std::vector{is_dry_run ? Add{raising.key} : raising});
  if (auto done = add_->advance(fleet_.store(), counters_.now()); !done) {
    // An add that is with the store may yet be applied, so the admin must not be told that it failed.
    const bool is_under_way =
        !is_dry_run && fleet_.store().health().stalled(counters_.now()) && !fleet_.store().health().failing();
    return is_under_way ? Wait{never, "a shared store; see `idmint status`", Code::timeout} : done.blocked();
  }
  if (auto refusal = add_->refusal()) return *std::move(refusal);

  const auto* counted = std::get_if<Counted>(&add_->results().front());
  moved_ = counted != nullptr ? *counted : Counted{};
  if (is_dry_run || !has_mark || counters_.guard_.check_not_lost(name_, seen_, *moved_)) return {};
  return Refusal{Code::unavailable,
                 fmt::format("the store {} has lost data, which a raise does not repair; see `idmint status`",
                             quote(generator.store))};
}

Outcome<> StoredRaise::save() {
  SaveTracker& saves = counters_.deps_.saves;
  if (!save_) {
    SharedCounters::Counter* counter = counters_.find(name_, day_);
    if (counter == nullptr) return too_many_keys(counters_.generator_);
    counter->saved.raise_floor(above_);
    counter->note_seen(name_, moved_->segment.end, counters_.deps_.clock, saves);
    counter->saved.propose(name_, counter->seen, counters_.now(), saves);
    counters_.track(name_, *counter);
    save_ = counter->saved.save();
  }
  return saves.is_durable(*save_) ? Outcome<>{} : saves.wait_for(*save_, counters_.now());
}

Outcome<std::string> StoredRaise::announce(Day date) {
  const config::Generator& generator = counters_.generator_;
  return announcement_.advance(fleet_, counters_.now(), [this, &generator, date](FleetRecord& record) {
    record.rules.is_set_up = true;
    const auto found = record.rules.generators.find(generator.name);
    if (found == record.rules.generators.end()) return;
    GeneratorRules& rules = found->second;
    ++rules.raises;
    rules.last_raised = name_;
    rules.last_above = Serial{day_, above_}.number();
    // A serial's own name stands for all its keys, and its date moves on for all.
    if (generator.traits().is_serial())
      rules.floor =
          generator.higher(rules.floor, Serial{date, name_ == generator.name ? above_ : 0}.number());
  });
}

}  // namespace idmint::core
