// What a host makes of the records that a store shows it.
#include "daemon/core/store/fleet.hpp"

#include "daemon/core/state/possible_duplicates.hpp"

namespace idmint::core {
namespace {

constexpr Millis longest_leave = 1s;

std::string ascii_name(std::string name) {
  std::ranges::replace_if(name, [](char letter) { return letter <= ' ' || letter > '~'; }, '_');
  return name.substr(0, 64);
}

}  // namespace

Fleet::Fleet(const config::Config& config, const config::Store& store, const Identity& identity, Deps deps)
    : store_(store),
      place_(place_of(store)),
      deps_(std::move(deps)),
      configured_entry_{.name = identity.host_name, .version = IDMINT_VERSION} {
  if (config.node.pool && config.node.pool->store == name())
    configured_entry_.window = config.node.pool->window;
  std::set<std::string> strict;
  for (const config::Generator& generator : config.generators) {
    if (config.store_of(generator) != name()) continue;
    const FleetIdSettings& settings = settings_[generator.name] = FleetIdSettings::of(generator);
    if (is_strict(generator.type))
      strict.insert(fmt::format("{} {} {}", generator.name, settings.key_format, settings.format));
  }

  FleetMemory& known = deps_.saves.edit_host().fleets[name()];
  // Any other instance may be a clone or an old copy, so it can't sign for the one that wrote the state.
  if (std::exchange(known.instance, identity.instance) != identity.instance) {
    known.host_id = fmt::format("{}.{}", ascii_name(identity.host_name), random_text());
    known.receipt = known.complete_from = 0;
    known.is_witness = false;
  }
  kept_.is_witness = std::exchange(known.is_witness, false) &&
                     std::chrono::abs(deps_.clock.wall() - deps_.saves.host().clock) <= longest_absence;
  if (!std::ranges::includes(strict, known.strict_generators)) known.complete_from = known.receipt;
  configured_entry_.has_strict = !strict.empty();
  known.strict_generators = std::move(strict);
  kept_.last_intact_at = deps_.saves.host().clock;
}

void Fleet::take_over(Fleet& old) {
  store_.take_over(old.store_);
  if (!store_.is_same_place(old.store_)) return;
  kept_ = std::move(old.kept_);
  set_rules(kept_.rules);
}

ServerChange Fleet::server_change() const {
  return change_of(kept_.record->server, kept_.server, store_.config(), !store_.risk().empty());
}

// Whether the records, as last read, show all that this host knows to have happened to the store.
bool Fleet::is_consistent() const {
  return kept_.record && !kept_.missing_since && !memory().loss.needs_call &&
         server_change() == ServerChange::none &&
         (!must_sign() || kept_.fork.code == kept_.record->call.code);
}

// The process may have been stopped, or the machine suspended.
void Fleet::note_absence() {
  if (now() - longest_absence > next_step_by_) kept_.is_witness = false;
}

void Fleet::end_exchange(Exchanged exchanged) {
  const Sent sent = std::exchange(sent_, {});
  note_absence();
  bool is_trusted = true;
  try {
    if (exchanged.view) is_trusted = process_view(*exchanged.view, sent);
  } catch (const BadInput& error) {
    exchanged = {StoreError::no_answer(error.what())};
  }
  if (!exchanged.view) restart_waits();
  if (store_.health().failing()) kept_.call_seen_at = now();  // The store may be back only since now.
  store_.end_job(now(), exchanged.result, is_trusted, deps_.notices);
  if (is_stopping_) {
    if (leave_by_ != never && (sent.leaves || !exchanged.view || !may_leave())) leave_by_ = now();
    return;
  }
  if (exchanged.view && kept_.record) {
    if (std::exchange(revision_followed_, rules().revision) != rules().revision)
      std::ranges::for_each(members_, &Member::on_admin_change);
    std::ranges::for_each(members_, &Member::on_store_answer);
  }
  plan_next_exchange(!exchanged.view || (!sent.fleet_token.empty() && sent.fleet_token != kept_.token));
}

// Other hosts may not have been able to read the store either.
void Fleet::restart_waits() {
  kept_.call_seen_at = now();
  if (store_.health().started_at() < kept_.strict_from) kept_.strict_from = now() + period() * 5 / 4;
  kept_.roster.restart_ages();
}

// Gives whether the job's result can be trusted.
bool Fleet::process_view(const View& view, const Sent& sent) {
  const auto fleet = view.records.find(std::string{fleet_record_name});
  if (fleet == view.records.end()) {
    kept_.server = view.server;
    if (!kept_.missing_since) kept_.missing_since = now();
    return !sent.uses_records;
  }
  const std::shared_ptr<const FleetRecord> before = kept_.record;
  if (fleet->second.token != kept_.token)
    kept_.record = std::make_shared<FleetRecord>(decode_fleet(fleet->second.value));
  const FleetRecord& record = *kept_.record;
  kept_.token = fleet->second.token;
  kept_.missing_since.reset();
  // If a fork's roll call has just begun, that already covers a fall since this host's last reading.
  const std::optional<std::uint64_t> position = view.server.position;
  const bool is_called = before != nullptr && before->call.code != record.call.code;
  const bool has_fallen = std::exchange(kept_.revision, view.revision) > view.revision ||
                          (position && position < kept_.server.position);
  const bool went_back = (has_fallen && !is_called) || (position && position < record.server.position);
  kept_.server = {view.server.identity, view.server.start, position ? position : kept_.server.position,
                  view.server.tables};

  const bool was_written = process_own_record(view, sent);
  const bool has_receipt = was_written && sent.entry.receipt > 0;
  if (sent.fleet_token == kept_.token) note_stored(sent);

  look_for_loss(before.get(), went_back);
  if (has_receipt) memory().receipt = sent.entry.receipt;
  follow_call(before.get());
  if (sent.joins && sent.fleet_token == kept_.token && was_written) {
    kept_.is_joined = true;
    list_at_ = std::min(list_at_, now() + grace());  // Hosts that start together then count each other.
    kept_.strict_from = now() + std::max(record.period, before->period) * 5 / 4;
  }
  // A restart's roll call may yet find a loss, of which a host that has come since has seen nothing.
  if (is_consistent() && record.call.is_settled() && !must_sign() &&
      (!record.call.is_on || record.call.number == 1)) {
    kept_.is_witness = true;
    kept_.last_intact_at = deps_.clock.now();
  }

  if (sent.list_prefix == host_prefix)
    kept_.roster.update(view.records, record, store_.health().started_at(), now());
  if (const Marks marks = marks_.lock(); marks && sent.list_prefix == mark_prefix && is_consistent()) {
    *marks = view.records;
    marks_.reset();
  }
  has_written_at_stop_ = has_written_at_stop_ || (has_receipt && leave_by_ != never && !sent.uses_records);
  return !sent.uses_records || (is_consistent() && (has_receipt || !sent.needs_receipt));
}

// Gives whether the exchange wrote this host's record.
bool Fleet::process_own_record(const View& view, const Sent& sent) {
  const auto own = view.records.find(own_name());
  const bool was_written = own != view.records.end() && own->second.token == sent.own_token;
  if (own == view.records.end()) {
    kept_.own.reset();
    kept_.is_joined = false;
  } else if (own->second.token != kept_.own_token) {
    kept_.own = was_written ? sent.entry : decode_host(own->second.value);
  }
  kept_.own_token = kept_.own ? own->second.token : "";
  if (was_written) kept_.own_written_at = now();
  return was_written;
}

// The store has acknowledged this host's swap of the fleet's record.
void Fleet::note_stored(const Sent& sent) {
  if (sent.reports) kept_.fork.has_reported = true;
  if (sent.calls) kept_.started_call = true;
  if (sent.voids && sent.voids == pending_void()) {
    deps_.saves.edit_host().pending_voids.erase(name());
    raise_alarm(sent.voids->found_at);  // The other hosts can have issued from those segments until now.
  }
  for (const std::weak_ptr<Change>& weak : sent.changes) {
    const std::shared_ptr<Change> change = weak.lock();
    if (!change) continue;
    change->stored_at = now();
    change->revision = kept_.record->rules.revision;
  }
}

void Fleet::look_for_loss(const FleetRecord* before, bool went_back) {
  const FleetRecord& record = *kept_.record;
  FleetMemory& known = memory();
  const bool has_moved = std::exchange(known.place, place_) != place_;
  // With no strict generator, timestamps keep this host's IDs apart, and NodeClaims has its own rules for a
  // pool that moves.
  if (has_moved && record.id != known.fleet_id && !has_strict()) known.fleet_id.clear();

  const bool is_same_server = server_change() == ServerChange::none && !went_back;
  const bool is_new_fork = is_same_server && must_sign() && record.call.code != kept_.fork.code &&
                           record.call.since > known.signed_since;
  const bool is_lost = find_loss(record, kept_.own ? kept_.own->receipt : 0, known);
  if (went_back && known.loss.cause.empty()) known.loss.cause = "it has been restored from a snapshot";
  const bool others_went_on = is_same_server && !is_new_fork && !record.call.is_on && !known.loss.needs_call;
  if (is_lost && others_went_on && (has_strict() || record.id == known.fleet_id))
    report_duplicates(kept_.last_intact_at);
  if (is_lost || went_back) known.loss.needs_call = true;
  if (is_new_fork) known.loss.needs_call = false;

  // The writes that settled an earlier call, or that made it wait, may be among those that were lost.
  const bool is_fork = is_lost || went_back || is_new_fork || server_change() == ServerChange::fork;
  if (is_fork && before != nullptr && !before->call.is_settled()) {
    known.loss.hosts.insert(before->call.missing.begin(), before->call.missing.end());
    if (known.loss.doubt.empty()) known.loss.doubt = before->call.doubt;
  }
  if (is_fork || known.fleet_id != record.id) deps_.saves.save_by(now());
  known.fleet_id = record.id;
  known.version = record.version;
  known.joins = record.joins;
  if (!is_lost) return;
  known.receipt = kept_.own ? kept_.own->receipt : 0;
  known.complete_from = std::min(known.complete_from, known.receipt);
}

void Fleet::follow_call(const FleetRecord* before) {
  const RollCall& call = kept_.record->call;
  const bool is_new_call =
      before == nullptr || before->call.number != call.number || before->call.code != call.code;
  if (is_new_call) {
    restart_waits();
    const Millis spread = period() * std::ssize(kept_.roster.hosts()) / 4;
    if (call.awaits_signatures())
      list_at_ = now() + grace() + (kept_.started_call ? 0ms : period() / 2 + random_up_to(spread));
    if (call.is_on && call.number > 1) ++kept_.roll_calls;
  }
  if (!call.is_on) kept_.started_call = false;

  const bool is_sound = !memory().loss.needs_call && server_change() == ServerChange::none;
  if (is_sound && must_sign()) answer_fork();
  const FleetRules& stored = kept_.record->rules;
  const bool remembers_more = !is_sound || (must_sign() && !kept_.fork.has_reported);
  if (kept_.rules != stored) set_rules(remembers_more ? merged(stored, kept_.rules) : stored);
  if (before != nullptr && before->call != call) log_call(before->call);
}

void Fleet::answer_fork() {
  const RollCall& call = kept_.record->call;
  if (kept_.own && kept_.own->signed_call == call.code) {
    memory().signed_call = call.code;
    memory().signed_since = call.since;
    memory().loss = {};
    deps_.saves.save_by(now());
    return;
  }
  if (kept_.fork.code != call.code) {
    kept_.fork = {call.code, kept_.strict_from != BootMs{}};
    is_restoring_ = is_restored_ = false;
  }
  if (!std::exchange(is_restoring_, true)) {
    for (Member* member : members_) member->begin_restore();
  }
  if (!is_restored_ && call.is_settled() && !std::exchange(kept_.fork.is_late, true)) {
    deps_.end_loans();
    for (Member* member : members_) member->drop_reserve();
  }
}

void Fleet::set_rules(FleetRules rules) {
  if (rules != kept_.rules) deps_.end_loans();
  kept_.rules = std::move(rules);
  agreeing_.clear();
  for (const auto& [generator, settings] : settings_) {
    const auto found = kept_.rules.generators.find(generator);
    if (found != kept_.rules.generators.end() && found->second.editions.back().same_ids_as(settings))
      agreeing_.insert(generator);
  }
}

void Fleet::advance_restore(BootMs& wake) {
  bool is_done = true;
  for (Member* member : members_) is_done = member->advance_restore(wake) && is_done;
  if (!is_done || !(kept_.fork.has_reported || kept_.fork.is_late)) return;
  is_restored_ = true;
  check_in_by(now());
  if (!kept_.fork.is_late || !has_strict()) return;

  // Other hosts may have moved a counter past this host's values since, so that it no longer looks lower.
  const RollCall& call = kept_.record->call;
  const Loss& loss = memory().loss;
  const bool was_left_out =
      loss.hosts.contains(host_id()) || !loss.fleet_id.empty() || call.missing.contains(host_id());
  // An admin's recovery covers what a host issued before it stopped, but not what it issues while it is cut
  // off.
  if ((kept_.fork.found_lower || (was_left_out && kept_.fork.has_taken)) &&
      (!call.is_recovered || kept_.fork.was_running))
    report_duplicates(kept_.last_intact_at);
  if ((kept_.fork.found_lower || !loss.cause.empty()) && !call.is_recovered)
    report_loss("a host has found a loss after the roll call had ended");
}

void Fleet::report_loss(std::string cause, std::string doubt) {
  Loss& loss = memory().loss;
  loss.cause = std::move(cause);
  if (!doubt.empty()) loss.doubt = std::move(doubt);
  loss.needs_call = true;
  deps_.saves.save_by(now());
  check_in_by(now());
}

void Fleet::report_duplicates(UnixMs last_intact_at, const std::string& generator) {
  PendingVoid& pending = deps_.saves.edit_host().pending_voids[name()];
  if (pending.generators.empty()) pending.found_at = deps_.clock.now();
  for (const auto& [name, rules] : merged(kept_.record->rules, kept_.rules).generators)
    if (generator.empty() || name == generator) pending.generators.insert(name);
  check_in_by(now());
  raise_alarm(last_intact_at);
}

std::optional<PendingVoid> Fleet::pending_void() const {
  const auto& all = deps_.saves.host().pending_voids;
  const auto found = all.find(name());
  return found != all.end() ? std::optional{found->second} : std::nullopt;
}

void Fleet::raise_alarm(UnixMs last_intact_at) {
  const UnixMs present = std::max(deps_.clock.now(), deps_.saves.host().watermark);
  const UnixMs from = std::max(std::min(last_intact_at, present) - grace(), UnixMs{});
  report_possible_duplicates(
      fmt::format("the store {} lost data, and IDs may have been taken from it before that was noticed",
                  quote(name())),
      {from, present + grace()}, now(), deps_.saves, deps_.notices);
}

const GeneratorRules* Fleet::rules_for(const std::string& generator) const {
  return agreeing_.contains(generator) ? &kept_.rules.generators.at(generator) : nullptr;
}

Outcome<> Fleet::list_hosts(BootMs time) {
  if (kept_.roster.was_read_since(time)) return {};
  list_at_ = std::min(list_at_, time);
  Blocked blocked = store_.wait_for_job(now());
  if (auto* wait = std::get_if<Wait>(&blocked); wait != nullptr && time > now()) wait->until = time;
  return blocked;
}

void Fleet::submit(const std::shared_ptr<Change>& change) {
  changes_.push_back(change);
  check_in_by(now());
}

Fleet::Marks Fleet::list_marks() {
  Marks marks = marks_.expired() ? std::make_shared<std::optional<Records>>() : marks_.lock();
  marks_ = marks;
  check_in_by(now());
  return marks;
}

// Only a clean stop is sure to save all the joins that the host has seen.
void Fleet::stop() {
  memory().is_witness = kept_.is_witness;
  is_stopping_ = true;
  store_.stop();
}

// The record must stay if the host may still have something to put back.
bool Fleet::may_leave() const {
  return kept_.own && is_consistent() && !must_sign() && !kept_.record->call.awaits_signatures();
}

void Fleet::leave() {
  if (leave_by_ == never)
    leave_by_ = may_leave() && !store_.health().stalled(now()) ? now() + longest_leave : now();
}

Fleet& fleet_named(std::deque<Fleet>& fleets, const std::string& name) {
  const auto found = std::ranges::find(fleets, name, &Fleet::name);
  IDMINT_ASSERT(found != fleets.end());
  return *found;
}

}  // namespace idmint::core
