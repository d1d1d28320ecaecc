#include "daemon/core/config_check/fleet_settings_check.hpp"

#include "daemon/core/config_check/serial_formats.hpp"
#include "daemon/core/counters/counter_guard.hpp"
#include "daemon/core/state/pauses.hpp"

namespace idmint::core {
namespace {

std::string differences(const FleetIdSettings& fleets, const FleetIdSettings& own) {
  std::vector<std::string> parts;
  const auto compare = [&](std::string_view setting, auto show) {
    if (show(fleets) != show(own))
      parts.push_back(fmt::format("{} is {} here, and {} there", setting, show(own), show(fleets)));
  };
  compare("type", [](const FleetIdSettings& s) { return name_of(s.type); });
  if (!parts.empty()) return parts.front();
  compare("layout", [](const FleetIdSettings& s) { return printable(s.layout); });
  compare("epoch", [](const FleetIdSettings& s) { return format_time(s.epoch + s.utc_offset); });
  compare("tick", [](const FleetIdSettings& s) { return format_duration(s.tick); });
  compare("utc_offset", [](const FleetIdSettings& s) {
    return format_utc_offset(std::chrono::floor<std::chrono::minutes>(s.utc_offset));
  });
  compare("format", [](const FleetIdSettings& s) {
    return s.format.empty() ? "" : SerialFormat::from_spec(s.format).describe();
  });
  compare("key_format", [](const FleetIdSettings& s) { return quote(s.key_format); });
  return join(parts, "; ");
}

Finding settings_differ(const config::Generator& generator, const GeneratorRules& rules,
                        std::string_view other_way) {
  return {
      "settings_differ",
      fmt::format("the settings of {} differ from its fleet's, so its IDs could repeat other hosts': {}",
                  quote(generator.name), differences(rules.editions.back(), FleetIdSettings::of(generator))),
      fmt::format("give it the fleet's settings; or, to change those, {}", other_way)};
}

}  // namespace

std::string SettingsChange::old_key() const {
  const FleetIdSettings& old = fleet.generators.at(generator.name).editions.back();
  const bool has_date = old.type == config::Type::serial;
  const Day day =
      has_date ? SerialFormat::from_spec(old.format).period_of(generator.zone.date_at(old_ids_until)) : Day{};
  try {
    return is_strict(old.type) && !generator.store.empty()
               ? config::KeyFormat{old.key_format, generator.name}.render("", day)
               : "";
  } catch (const fmt::format_error&) {
    return "";
  }
}

std::variant<GeneratorRules, Finding> SettingsChange::check() const {
  const GeneratorRules& before = fleet.generators.at(generator.name);
  const FleetIdSettings& old = before.editions.back();
  const FleetIdSettings own = FleetIdSettings::of(generator);
  const std::string new_name = "for a new table only, give the new settings a new name";
  GeneratorRules after = before;
  after.editions.push_back(own);
  if ((old.type == config::Type::serial) != generator.traits().is_serial())
    return settings_differ(generator, before, new_name);

  // Only an admin knows how far the keys of a counter have got, and says so with a new start_after.
  std::uint64_t highest = std::max(before.floor + 1, std::max(old_counter, {1}) - 1);
  if (generator.traits().is_serial()) {
    const SerialFormat& format = generator.serial();
    bool counts_again = false;
    for (const FleetIdSettings& edition : before.editions) {
      const SerialFormat earlier = SerialFormat::from_spec(edition.format);
      // A store has no record of the highest text over all hosts, keys and periods, so it could not skip past
      // that. Editions that share a text therefore give it the same date and period, and so the same counter.
      if (!earlier.reads_like(format) && earlier.can_meet(format))
        return settings_differ(generator, before, ways_to_change_format);
      counts_again = counts_again || (earlier.reads_like(format) && edition.key_format != own.key_format);
    }
    if (!SerialFormat::from_spec(old.format).counts_like(format)) after.floor = 0;
    if (!counts_again) return after;
    const Serial last{generator.date_at(old_ids_until),
                      std::min(std::max(old_counter, {1}) - 1, Serial::max_count)};
    highest = format.higher(before.floor + 1, last.number());
  } else if (!is_strict(old.type)) {
    const Layout layout = old.read_layout();
    highest = std::max(before.floor, layout.lower_bound(std::clamp(layout.first_tick_from(old_ids_until),
                                                                   Tick{1}, layout.end_tick())) -
                                         1);
  }
  after.floor = highest;
  const bool passes_in_time =
      generator.traits().has_timestamp() &&
      generator.layout.first_tick_above(highest) <= generator.layout.first_tick_from(old_ids_until + 1s);
  if (passes_in_time || generator.start_after >= highest) return after;
  return settings_differ(
      generator, before,
      generator.traits().has_counter()
          ? fmt::format("set start_after above every host's IDs, and to {} at least", generator.show(highest))
          : new_name);
}

std::optional<Finding> SettingsChange::refusal(const Hosts& hosts, const std::string& own_id) const {
  if (const auto checked = check(); std::holds_alternative<Finding>(checked))
    return std::get<Finding>(checked);
  const GeneratorRules& rules = fleet.generators.at(generator.name);
  // A host that has yet to get the new settings must not use the pause to bring the old ones back.
  const bool may_use_pause =
      PauseList{fleet.paused}.refusal(generator.name) &&
      std::ranges::none_of(rules.editions,
                           [own = FleetIdSettings::of(generator)](const FleetIdSettings& edition) {
                             return edition.same_ids_as(own);
                           });
  for (const auto& [id, host] : hosts) {
    const auto edition = host.editions.find(generator.name);
    if (id == own_id || edition == host.editions.end() || (may_use_pause && host.revision == fleet.revision))
      continue;
    return settings_differ(
        generator, rules,
        fmt::format("run `idmint pause --fleet {0}`, give every host the new settings, and run "
                    "`idmint resume --fleet {0}`",
                    generator.name));
  }
  return std::nullopt;
}

FleetSettingsCheck::FleetSettingsCheck(const config::Generator& generator, Fleet& fleet,
                                       const TrustedClock& clock, SaveTracker& saves, Notices& notices)
    : generator_(generator), fleet_(fleet), clock_(clock), saves_(saves), notices_(notices) {
  fleet_.add(*this);
}

// A host that has just joined with the old settings hears of the change within a period.
SettingsChange FleetSettingsCheck::change() const {
  UnixMs latest = clock_.now();
  for (const auto& [id, host] : fleet_.roster().hosts())
    if (host.heard < clock_.now() + 1min) latest = std::max(latest, host.heard);
  return {generator_, fleet_.rules(), latest + fleet_.period() + 1s, old_counter_value_};
}

void FleetSettingsCheck::update_rules(FleetRules& rules) {
  if (fleet_.record()->call.is_on) return;
  if (needs_legacy_check() && !rules.generators.contains(generator_.name)) return;
  const FleetIdSettings own = FleetIdSettings::of(generator_);
  GeneratorRules& recorded =
      rules.generators.try_emplace(generator_.name, GeneratorRules{{own}}).first->second;
  if (allowed_at_version_ == fleet_.record()->version && !recorded.editions.back().same_ids_as(own)) {
    const auto checked = change().check();
    if (const auto* after = std::get_if<GeneratorRules>(&checked)) recorded = *after;
  }
  if (is_strict(own.type) && recorded.editions.back().same_ids_as(own))
    recorded.floor = generator_.higher(recorded.floor, generator_.start_after.value_or(0));
}

void FleetSettingsCheck::on_store_answer() {
  const GeneratorRules* rules = fleet_.rules_for(generator_.name);
  if (rules == nullptr && needs_legacy_check()) check_legacy();
  if (!kept_.refusal && !fleet_.rules().generators.contains(generator_.name)) return;
  if (rules == nullptr) {
    if (!needs_legacy_check() && fleet_.rules().generators.contains(generator_.name)) try_change();
  } else {
    kept_.refusal.reset();
  }
  // After a change of settings, timestamps must first pass all that the old settings can have made.
  const bool is_above_floor =
      rules != nullptr &&
      (is_strict(generator_.type) || rules->floor == 0 || generator_.start_after >= rules->floor ||
       generator_.layout.tick_at(clock_.now()) >= generator_.layout.first_tick_above(rules->floor));
  std::set<std::string>& awaiting = saves_.edit_host().awaiting_fleet;
  const bool may_issue = is_above_floor && !PauseList{fleet_.rules().paused}.refusal(generator_.name);
  if (may_issue ? awaiting.erase(generator_.name) > 0 : awaiting.insert(generator_.name).second)
    saves_.save_by(clock_.boot());
}

// Release 0.1.0 records no format in a store, and its daemons read no record of the fleet. So if it has set
// this serial up, any text may have been issued, or may still be, from the counter that it would choose for
// that text. Settings that could choose another must stay out of the record.
bool FleetSettingsCheck::needs_legacy_check() const {
  if (is_clear_of_legacy_ || !generator_.traits().is_serial()) return false;
  return generator_.serial().has_fiscal_year() || generator_.serial().spec() != generator_.serial().text();
}

void FleetSettingsCheck::check_legacy() {
  const BootMs now = clock_.boot();
  if (!fleet_.is_open()) return;
  if (!setup_key_) setup_key_.emplace(std::vector{Add{LegacySerial::setup_key(generator_)}});
  if (!setup_key_->advance(fleet_.store(), now)) return;
  if (const auto refusal = setup_key_->refusal()) {
    kept_.refusal = rejected_counter(generator_, generator_.name, refusal->message);
    return setup_key_->retry_refused(now + 1s);
  }
  is_clear_of_legacy_ = std::holds_alternative<Missing>(setup_key_->results().front());
  if (is_clear_of_legacy_) return kept_.refusal.reset();
  const Finding finding{
      "settings_differ",
      fmt::format("release 0.1.0 has used {} in the store {} and left no record of its format, so with "
                  "{{fy}}, reset or year_starts it could repeat those texts",
                  quote(generator_.name), quote(generator_.store)),
      "change it back, and give the new settings a new name, with another prefix or a start_after"};
  if (!kept_.refusal) notices_.push_back(finding.as_notice(Severity::error));
  kept_.refusal = finding;
}

// It reads the old counter and the list of hosts, now and then. update_rules() makes the change.
void FleetSettingsCheck::try_change() {
  const BootMs now = clock_.boot();
  if (now < try_at_ || !fleet_.is_open()) return;
  if (const std::string key = change().old_key(); !key.empty()) {
    if (!old_counter_) old_counter_.emplace(std::vector{Add{key}});
    if (!old_counter_->advance(fleet_.store(), now)) return;
    const auto* counted = std::get_if<Counted>(&old_counter_->results().front());
    old_counter_value_ = counted != nullptr ? counted->before : old_counter_->refusal() ? max_id : 0;
  }
  if (!fleet_.list_hosts(fleet_.roster().is_current_for(*fleet_.record()) ? try_at_ : now + 1ms)) return;
  old_counter_.reset();

  std::optional<Finding> refusal = change().refusal(fleet_.roster().hosts(), fleet_.host_id());
  if (refusal && !kept_.refusal) notices_.push_back(refusal->as_notice(Severity::error));
  allowed_at_version_ = refusal ? std::nullopt : std::optional{fleet_.record()->version};
  try_at_ = now + (refusal ? fleet_.grace() : 1ms);
  kept_.refusal = std::move(refusal);
}

std::optional<Blocked> FleetSettingsCheck::obstacle() const {
  if (!saves_.host().awaiting_fleet.contains(generator_.name)) return std::nullopt;
  if (kept_.refusal) return kept_.refusal->as_refusal(Code::unavailable);
  const PauseList pauses{fleet_.rules().paused, true};
  if (const auto wait = pauses.wait(generator_.name, clock_.now(), clock_.boot())) return *wait;
  if (auto refusal = pauses.refusal(generator_.name)) return *std::move(refusal);
  // Other generators may share its queue.
  Blocked blocked = fleet_.wait_until_open();
  if (auto* wait = std::get_if<Wait>(&blocked)) wait->awaits = Awaits::resume;
  return blocked;
}

}  // namespace idmint::core
