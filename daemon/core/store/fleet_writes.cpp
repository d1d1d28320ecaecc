// What a host writes to a store's records, and when.
#include "daemon/core/store/fleet.hpp"

namespace idmint::core {
namespace {

// These keep a fleet of any size to 250 check-ins and 2 listings a second.
constexpr Millis period_per_host = 4ms;
constexpr Millis listing_interval_per_host = 500ms;

// By then the daily segments of a host that is missing have expired, and their last second is over.
constexpr Millis least_wait_for_host = 3s;
constexpr Millis most_wait_for_host = 20s;  // even if it is making progress, so that no claim runs out

bool writes(const Job& job) {
  const auto* many = std::get_if<AddMany>(&job);
  const auto changes = [](const Add& add) {
    return add.amount > 0 || add.create || add.above > 0 || add.has_mark;
  };
  return many != nullptr ? std::ranges::any_of(many->adds, changes) : std::holds_alternative<Swap>(job);
}

std::string cause_of_fork(const Server& before, const Server& now) {
  if (now.identity != before.identity) return "its server has failed over, or been restored";
  if (now.tables != before.tables) return "its tables are new, or have been restored";
  return "its server has restarted, and can lose writes";
}

}  // namespace

std::optional<Exchange> Fleet::begin_due_exchange(BootMs& wake) {
  note_absence();
  if (is_restoring_ && !is_restored_ && !is_stopping_ && is_consistent()) advance_restore(wake);
  const bool is_leaving = leave_by_ != never && !has_left();
  if (is_leaving) wake = std::min(wake, leave_by_);
  const BootMs list_at = kept_.missing_since ? never : list_at_;
  const BootMs check_in_at = is_leaving ? now() : is_stopping_ ? never : std::min(check_in_at_, list_at);
  BootMs store_wake = never;
  std::optional<Job> job =
      store_.begin_due_job(now(), {!is_consistent(), check_in_at, period() * 10}, store_wake);
  wake = std::min(wake, store_wake);
  next_step_by_ = store_wake != never ? store_wake : now() + store_.config().timeout * 5;
  if (!job) return std::nullopt;

  const bool is_new_here = memory().fleet_id.empty() || memory().place != place_;
  sent_ = {writes(*job),
           writes(*job) || std::holds_alternative<AddMany>(*job) || std::holds_alternative<ListNodes>(*job)};
  // A table that has gone may be in the middle of a restore, which a new one would spoil.
  Exchange exchange{*std::move(job), {}, {std::string{fleet_record_name}, own_name()}, {}, is_new_here};
  // Before it is deleted, the host's record is written once more, after all its adds. If the store loses any
  // of those adds, it loses that token too. The delete then does not apply, and the host is still missed.
  sent_.leaves = is_leaving && has_written_at_stop_;
  if (sent_.leaves) {
    exchange.swaps.push_back({own_name(), kept_.own_token});
    return exchange;
  }

  add_swaps(exchange, is_leaving);
  exchange.list_prefix = sent_.list_prefix = next_listing();
  check_in_at_ = never;
  return exchange;
}

void Fleet::add_swaps(Exchange& exchange, bool is_leaving) {
  if (std::optional<FleetRecord> next = is_stopping_ ? std::nullopt : next_record(sent_)) {
    sent_.fleet_token = random_text();
    exchange.swaps.push_back({std::string{fleet_record_name}, kept_.missing_since ? "" : kept_.token,
                              Record{sent_.fleet_token, encode(*next)}});
  }
  if (sent_.needs_receipt || sent_.joins || is_leaving || own_record_is_due()) {
    sent_.entry = own_entry();
    // A write that makes the record can be held up until after a clean stop, so it is no receipt.
    sent_.entry.receipt = kept_.own ? std::max(memory().receipt, kept_.own->receipt) + 1 : 0;
    sent_.entry.heard = deps_.clock.now();
    sent_.own_token = random_text();
    exchange.swaps.push_back({own_name(), kept_.own_token, Record{sent_.own_token, encode(sent_.entry)}});
  }
  for (RecordSwap& removal : kept_.roster.take_removals())
    if (is_open() && removal.name != own_name()) exchange.swaps.push_back(std::move(removal));
}

std::string Fleet::next_listing() {
  if (!marks_.expired() && is_consistent()) return std::string{mark_prefix};
  if (kept_.missing_since || now() < list_at_) return {};
  const Millis interval = listing_interval_per_host * std::ssize(kept_.roster.hosts());
  if (kept_.record && kept_.record->call.awaits_signatures()) {
    list_at_ = now() + (kept_.started_call ? period() / 4 : period() / 2 + random_up_to(interval / 2));
  } else {
    list_at_ = now() + std::max<Millis>(30s, interval);
  }
  return std::string{host_prefix};
}

void Fleet::plan_next_exchange(bool lost_a_race) {
  const bool is_calling = !kept_.record || !is_consistent() || kept_.record->call.is_on;
  check_in_by(store_.health().started_at() + (is_calling ? period() / 4 : period()));
  if (!kept_.record && !kept_.missing_since) return;
  if (now() < kept_.strict_from && has_strict()) check_in_by(kept_.strict_from);
  if (!kept_.is_joined && !kept_.roster.was_read_since(BootMs{})) list_at_ = now();
  if (is_calling && now() < kept_.call_seen_at + grace()) check_in_by(kept_.call_seen_at + grace());

  // Hosts that start together all swap the one record, so those who lose spread out.
  backoff_ = lost_a_race ? std::clamp(backoff_ * 2, 2ms, period()) : 0ms;
  Sent dry_run;
  if (next_record(dry_run) || own_record_is_due() || kept_.roster.has_removals() ||
      (!marks_.expired() && is_consistent()))
    check_in_by(now() + random_up_to(backoff_));
}

// The fleet's record as it should be, if that is not how it is.
std::optional<FleetRecord> Fleet::next_record(Sent& sent) {
  if (kept_.missing_since) {
    // Each host then compares the new record with what it remembers, and so finds the loss.
    if (!memory().fleet_id.empty() && now() < *kept_.missing_since + period()) return std::nullopt;
    return FleetRecord{
        random_text(), {}, 1, kept_.server, store_.config().heartbeat, {}, {.number = 1, .is_on = true}};
  }
  if (!kept_.record) return std::nullopt;

  FleetRecord next = *kept_.record;
  const Loss& loss = memory().loss;
  if (const ServerChange change = server_change(); change == ServerChange::fork || loss.needs_call) {
    call_for_fork(next, change == ServerChange::fork ? cause_of_fork(next.server, kept_.server) : loss.cause,
                  random_text().substr(4), std::max(deps_.clock.now(), memory().signed_since + 1ms));
    sent.calls = true;
  } else if (change == ServerChange::restart) {
    call_for_restart(next);
  } else if (is_consistent()) {
    answer_call(next, sent);
    const bool has_reported = !must_sign() || kept_.fork.has_reported || kept_.fork.is_late;
    if (next.call.is_on && has_reported) end_call_if_due(next);
    if (!kept_.record->call.is_on && has_reported && !kept_.is_joined) join(next, sent);
    if (is_open() || sent.joins) change_rules(next, sent);
  }
  if (next == *kept_.record && sent.changes.empty()) return std::nullopt;
  ++next.version;
  next.server = kept_.server;
  if (!sent.calls) next.server.position = std::max(next.server.position, kept_.record->server.position);
  return next;
}

void Fleet::answer_call(FleetRecord& next, Sent& sent) {
  RollCall& call = next.call;
  if (call.is_settled()) return;
  if (!must_sign()) {
    // It signed too late for the host that ended the call to see.
    if (call.awaits_signatures()) return;
    call.missing.erase(host_id());
    call.lacks_witness = call.lacks_witness && !kept_.is_witness;
  } else if (!kept_.fork.has_reported) {
    add_loss(next, memory().loss);
    next.rules = kept_.rules;
    update_rules(next.rules, sent);
    if (!call.is_on) make_shared_counters_wait(next);
    sent.reports = true;
    kept_.fork.has_reported = next == *kept_.record;
  }
}

void Fleet::end_call_if_due(FleetRecord& next) {
  const BootMs began = kept_.call_seen_at;
  if (now() < began + grace()) return;
  if (!next.call.is_fork) {
    next.call.is_on = false;
    return;
  }
  if (!kept_.roster.is_current_for(*kept_.record)) return;
  FleetRecord ended = next;
  if (must_sign()) ended.call.missing.insert(host_id());
  end_call(ended, kept_.roster.hosts(), deps_.clock.now(), configured_entry_.window);
  const bool is_complete =
      ended.call.is_complete() && ended.call.nodes_unsure_until == next.call.nodes_unsure_until;
  const BootMs quiet_since = std::clamp(kept_.roster.progress_at(), began, began + most_wait_for_host);
  // A healthy host can miss the store's return by a call that hangs, and the backoff after it.
  const Millis lateness = std::min(store_.config().timeout, most_wait_for_host) + longest_quick_backoff;
  const Millis wait_for_host = std::max({grace(), least_wait_for_host, lateness + period()});
  if (is_complete || kept_.roster.was_read_since(quiet_since + wait_for_host)) next = std::move(ended);
}

void Fleet::join(FleetRecord& next, Sent& sent) {
  next.add_join(host_id());
  next.period = std::max(store_.config().heartbeat, period_per_host * std::ssize(kept_.roster.hosts()));
  sent.joins = true;
}

void Fleet::update_rules(FleetRules& rules, Sent& sent) {
  for (Member* member : members_) member->update_rules(rules);
  sent.voids = pending_void();
  if (!sent.voids) return;
  for (auto& [name, generator] : rules.generators)
    if (sent.voids->generators.contains(name)) generator.void_segments(deps_.clock.now());
}

void Fleet::change_rules(FleetRecord& next, Sent& sent) {
  update_rules(next.rules, sent);
  if (!is_open()) return;
  std::erase_if(changes_, [&](const std::weak_ptr<Change>& weak) {
    const std::shared_ptr<Change> change = weak.lock();
    if (!change || change->stored_at) return true;
    change->apply(next);
    sent.changes.push_back(change);
    return false;
  });
  if (sent.changes.empty()) return;
  next.rules.revision = std::max(next.rules.revision + 1,
                                 static_cast<std::uint64_t>(deps_.clock.now().time_since_epoch().count()));
}

HostEntry Fleet::own_entry() const {
  HostEntry entry = configured_entry_;
  if (kept_.own) std::tie(entry.receipt, entry.heard) = std::tie(kept_.own->receipt, kept_.own->heard);
  entry.node = kept_.node;
  entry.answering = kept_.fork.code;
  entry.signed_call = is_restored_ ? kept_.fork.code : memory().signed_call;
  entry.is_witness = kept_.is_witness;
  entry.revision = kept_.rules.revision;
  for (const auto& [generator, settings] : settings_)
    if (const GeneratorRules* rules = rules_for(generator))
      entry.editions[generator] = rules->editions.size();
  return entry;
}

bool Fleet::own_record_is_due() const {
  if (!is_consistent() || is_stopping_ || !(kept_.is_joined || must_sign())) return false;
  return own_entry() != kept_.own || kept_.own->receipt == 0 ||
         now() >= kept_.own_written_at + Roster::written_every;
}

}  // namespace idmint::core
