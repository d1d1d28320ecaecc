#include "daemon/core/counters/counter_guard.hpp"

#include <algorithm>
#include <utility>

namespace idmint::core {

Finding missing_counter(const config::Generator& generator, const std::string& name, Day day) {
  const bool may_be_new = name == generator.name && !generator.traits().is_serial();
  return {"counter_missing",
          fmt::format("{} has no counter in the store {}, under the store key {}", quote(name),
                      quote(generator.store), quote(generator.store_key(name, day))),
          may_be_new && generator.start_after
              ? fmt::format(
                    "if the store is new, run `idmint store init {}`, once; if it has lost data, run `idmint "
                    "raise {} --above N`, where N is the highest ID in its table",
                    generator.store, name)
              : fmt::format("run `idmint raise {} --above N`, where N is the highest ID in its table{}", name,
                            may_be_new ? ", or give it that as `start_after`" : "")};
}

Finding not_set_up(const config::Generator& serial) {
  return {
      "counter_missing",
      fmt::format("{} has no counter, as the store {} has not been set up", quote(serial.name),
                  quote(serial.store)),
      fmt::format("if the store is new, run `idmint store init {}`, once; if it has lost data, run `idmint "
                  "raise {} --above N`, where N is the highest ID under any key",
                  serial.store, serial.name)};
}

Finding rejected_counter(const config::Generator& generator, const std::string& name,
                         const std::string& why) {
  return {"counter_rejected", fmt::format("{} can't use the store {}", quote(name), quote(generator.store)),
          why};
}

CounterGuard::CounterGuard(const config::Generator& generator, const Snapshot& start,
                           CounterSet<StoredCounter>& counters, Deps deps)
    : generator_(generator),
      counters_(counters),
      deps_(deps),
      floor_at_start_(start.settings.at(generator.name).floor.value_or(0)),
      new_keys_floor_(generator.create_keys ? start.other_keys_of(generator.name).floor.highest : 0) {
  deps.fleet.add(*this);
  if (!generator.traits().is_serial()) return;
  legacy_serial_.emplace(generator, generator.period_at(deps.clock.now()));
  SerialRecord record = start.serials.at(generator.name);
  if (std::exchange(record.legacy.lost, false)) report_legacy_loss();
  deps.saves.write(generator.name, record);
}

void CounterGuard::check_loaded(std::string_view key, const CounterRecord& record) {
  if (!record.lost) return;
  deps_.saves.write(counter_name(generator_.name, key), SavedCounter{record}.record());
  report_legacy_loss();
}

// Release 0.1.0 kept a flag in its state from a store's loss until an admin repaired it. The flag is cleared,
// and the fleet takes the loss over.
void CounterGuard::report_legacy_loss() {
  deps_.fleet.report_loss("it lost data before the upgrade", "that was never repaired");
}

void CounterGuard::take_over(const CounterGuard& old) {
  kept_ = old.kept_;
  if (!deps_.fleet.store().is_same_place(old.deps_.fleet.store())) return kept_.refusal.reset();
  if (legacy_serial_) legacy_serial_->take_over(old.legacy_serial_.value());
  if (old.restoring_) begin_restore();
}

std::optional<Blocked> CounterGuard::obstacle() const {
  if (auto blocked = deps_.fleet.obstacle(generator_)) return blocked;
  if (const auto finding = problem()) return finding->as_refusal(Code::unavailable);
  if (restoring_ || (legacy_serial_ && !legacy_serial_->is_read())) return deps_.fleet.wait_until_open();
  return std::nullopt;
}

std::optional<Finding> CounterGuard::problem() const {
  if (kept_.refusal) return rejected_counter(generator_, generator_.name, kept_.refusal->message);
  if (!legacy_serial_ || !legacy_serial_->is_read() || legacy_serial_->exists() ||
      deps_.fleet.rules().is_set_up || deps_.fleet.finding())
    return std::nullopt;
  return not_set_up(generator_);
}

std::uint64_t CounterGuard::floor() const {
  const GeneratorRules* rules = deps_.fleet.rules_for(generator_.name);
  return generator_.higher(rules != nullptr ? rules->floor : 0, legacy_serial_ ? legacy_serial_->floor() : 0);
}

std::optional<std::string> CounterGuard::created_flag_to_read(const std::string& name,
                                                              const StoredCounter& counter) const {
  if (!legacy_serial_ || !legacy_serial_->exists() || counter.seen > 0 || counter.has_created_flag)
    return std::nullopt;
  return legacy_serial_->created_flag_key(name, counter.day());
}

Add CounterGuard::add_for(const std::string& name, const StoredCounter& counter) const {
  const bool is_new_key = counter.seen == 0 && name != generator_.name;
  return {.key = generator_.store_key(name, counter.day()),
          .create = may_make(name, counter),
          .needs_durability = has_marks() && !generator_.accept_data_loss,
          .above = std::max(counter.full_floor(), is_new_key ? new_keys_floor_ : 0),
          .has_mark = has_marks()};
}

// The store makes a counter that has a mark in any case. One with none is new, if the fleet has lost nothing.
bool CounterGuard::may_make(const std::string& name, const StoredCounter& counter) const {
  if (counter.seen > 0) return false;
  if (generator_.type != config::Type::sequence) return counter.has_created_flag != true;
  if (name != generator_.name) return generator_.create_keys && counters_.own().was_read;
  return generator_.start_after && deps_.fleet.rules().is_set_up;
}

// A counter that idmint finds with no mark may be Leaf's, or that of hosts which have yet to be upgraded.
bool CounterGuard::shows_other_writer(const Counted& counted) const {
  return has_marks() && counted.before > counted.mark &&
         (counted.mark > 0 || !deps_.fleet.rules().is_sole_writer);
}

// The state does not keep that time. So after a start, it is only known that the counter's day or period had
// begun, which in any zone is less than a day before it does in UTC.
UnixMs CounterGuard::last_intact_at(const std::string& name) const {
  const StoredCounter* counter = counters_.active(name);
  return std::max(counter != nullptr ? counter->seen_at : UnixMs{}, UnixMs{counters_.day() - 24h});
}

// No receipt is missing, so a loss here comes from a change to the counter or its mark alone, of which the
// list of hosts says nothing.
bool CounterGuard::check_not_lost(const std::string& name, std::uint64_t seen, const Counted& counted) {
  const auto lower = [&] {
    return fmt::format("the counter of {} is missing or lower than before", quote(name));
  };
  if (highest_known_value(counted) < seen) {
    deps_.fleet.report_loss(lower(), has_marks() ? "hosts that have left may have taken from it" : "");
    if (highest_known_value(counted) > 1)
      deps_.fleet.report_duplicates(last_intact_at(name), generator_.name);
    return false;
  }
  if (shows_other_writer(counted)) kept_.saw_other_writer = true;
  if (counted.before >= counted.mark) return true;
  if (kept_.saw_other_writer || deps_.fleet.rules_for(generator_.name)->has_other_writers) {
    deps_.fleet.report_loss(lower());
    return false;
  }
  deps_.notices.push_back({Severity::warning,
                           fmt::format("in the store {}, {}; it goes on from its mark, {}",
                                       quote(generator_.store), lower(), counted.mark),
                           "counter_lost"});
  return true;
}

void CounterGuard::begin_restore() {
  counters_.find_all();
  const Day long_ago = std::chrono::floor<std::chrono::days>(deps_.clock.now() - 72h);
  std::vector<Add> adds;
  for (const auto& [name, counter] : counters_.all_active()) {
    if (counter.seen == 0 || (!has_marks() && counter.day() < long_ago)) continue;
    // The own counter of a serial with keys only holds their floor.
    const bool has_mark = has_marks() && !(generator_.needs_key() && name == generator_.name);
    adds.push_back({.key = generator_.store_key(name, counter.day()),
                    .create = true,
                    .above = counter.seen - 1,
                    .has_mark = has_mark});
  }
  // Hosts that lock rows in one order don't deadlock.
  std::ranges::sort(adds, {}, &Add::key);
  marks_ = adds.size() > AddMany::most && has_marks() ? deps_.fleet.list_marks() : nullptr;
  restoring_.emplace(std::move(adds));
}

// To read many marks is far quicker than to write them, and a counter goes on from its mark by itself.
void CounterGuard::leave_out_intact(const Records& marks) {
  std::vector<Add> adds = restoring_.value().adds();
  const std::size_t intact = std::erase_if(adds, [&marks](const Add& add) {
    const auto mark = marks.find(mark_name(add.key));
    return mark != marks.end() && to_number(mark->second.value) > add.above;
  });
  if (intact > 0) deps_.fleet.note_restored(false);
  restoring_.emplace(std::move(adds));
}

bool CounterGuard::advance_restore(BootMs& wake) {
  if (!restoring_) return true;
  if (marks_ && !*marks_) return false;
  if (const Fleet::Marks marks = std::exchange(marks_, nullptr)) leave_out_intact(marks->value());
  const BootMs now = deps_.clock.boot();
  if (auto done = restoring_->advance(deps_.fleet.store(), now); !done) {
    if (const auto* wait = std::get_if<Wait>(&done.blocked())) wake = std::min(wake, wait->until);
    return false;
  }
  kept_.refusal = restoring_->refusal();
  if (kept_.refusal) {
    restoring_->retry_refused(now + 1s);
    wake = std::min(wake, now + 1s);
    return false;
  }
  report_restored(*restoring_);
  restoring_.reset();
  return true;
}

void CounterGuard::report_restored(const AddBatch& batch) {
  for (std::size_t index = 0; index < batch.adds().size(); ++index) {
    const auto* counted = std::get_if<Counted>(&batch.results()[index]);
    const Add& add = batch.adds()[index];
    if (!add.has_mark) continue;
    deps_.fleet.note_restored(counted == nullptr || highest_known_value(*counted) <= add.above);
    if (counted != nullptr && shows_other_writer(*counted)) {
      kept_.saw_other_writer = true;
      deps_.fleet.report_again();
    }
  }
}

void CounterGuard::update_rules(FleetRules& rules) {
  const GeneratorRules* known = deps_.fleet.rules_for(generator_.name);
  const auto found = rules.generators.find(generator_.name);
  if (known == nullptr || found == rules.generators.end() || found->second.editions != known->editions)
    return;
  if (kept_.saw_other_writer || (legacy_serial_ && legacy_serial_->exists() && !rules.is_sole_writer))
    found->second.has_other_writers = true;
  // This host has forgotten the counters of earlier periods, so after a fork no host may go on in one.
  if (legacy_serial_ && deps_.fleet.must_sign())
    found->second.floor = generator_.higher(
        found->second.floor, generator_.higher(floor_at_start_, Serial{counters_.day()}.number()));
}

void CounterGuard::on_store_answer() {
  const GeneratorRules* rules = deps_.fleet.rules_for(generator_.name);
  if (rules == nullptr) return;
  if (rules->has_other_writers) kept_.saw_other_writer = false;
  if (!legacy_serial_ || legacy_serial_->is_read() || !deps_.fleet.is_open() || restoring_) return;

  const BootMs now = deps_.clock.boot();
  const Outcome<> read = legacy_serial_->read(deps_.fleet.store(), now);
  if (read) {
    kept_.refusal.reset();
  } else if (const auto* refusal = std::get_if<Refusal>(&read.blocked());
             refusal != nullptr && !deps_.fleet.store().health().down(now)) {
    kept_.refusal = *refusal;
  }
}

}  // namespace idmint::core
