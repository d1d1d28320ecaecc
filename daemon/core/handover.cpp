// What each part of a new engine keeps of the old one's at a reload. It is in one file so that it can be
// reviewed as a whole.
//
// The new engine is built from the state that the old one's last save left, as at a start, and would be safe
// without any of this. But a start wastes what was in hand, and trusts the clock afresh. So a part goes on
// where the old one stopped, if its numbers still mean the same. That repeats nothing: the old engine is
// never used again, and all that is kept lies below a limit that its last save made durable.
#include "daemon/core/counters/period_guard.hpp"
#include "daemon/core/fleet/node_claims.hpp"
#include "daemon/core/generators/registry.hpp"
#include "daemon/core/generators/serial_source.hpp"
#include "protocol/base/overloaded.hpp"

namespace idmint::core {
namespace {

std::string counters_place(const config::Store& store) {
  return std::visit(
      Overloaded{
          [](const config::Redis& redis) { return std::to_string(redis.database.value_or(0)); },
          [](const config::SqlServer& sql) { return fmt::format("{}.{}", quote(sql.database), sql.table); },
          [](const config::Etcd& etcd) { return etcd.prefix; },
      },
      store.server);
}

// Whether a segment that was taken under one is just as good under the other.
bool take_same_segments(const config::Generator& before, const config::Generator& after) {
  if (before.type != after.type || before.store != after.store || before.max != after.max ||
      before.progression != after.progression || before.key_format.text != after.key_format.text)
    return false;
  if (after.traits().is_daily())
    return before.layout.same_ids_as(after.layout) && before.utc_offset == after.utc_offset;
  return !after.traits().is_serial() || before.serial().text() == after.serial().text();
}

}  // namespace

// A reload is no downtime, so it must not let in a jump that only max_downtime allows.
void TrustedClock::take_over(const TrustedClock& old) {
  const Millis max_jump = max_jump_;
  *this = old;
  if (allowance_ == max_jump_) allowance_ = max_jump;
  max_jump_ = max_jump;
}

// The lead that is left is no restart's, so it is not waited off.
void TickGate::take_over(const TickGate& old) {
  last_followed_ = old.last_followed_;
  idle_until_ = old.idle_until_;
  started_at_ = old.started_at_;
  holds_until_ = old.holds_until_;
}

bool StoreQueue::is_same_place(const StoreQueue& other) const {
  const config::Store& theirs = other.config_;
  return config_.type() == theirs.type() && config_.address() == theirs.address() &&
         config_.nodes_place() == theirs.nodes_place() && counters_place(config_) == counters_place(theirs);
}

void StoreQueue::take_over(const StoreQueue& old) {
  health_.take_over(old.health_, is_same_place(old));
  if (!is_same_place(old)) return;
  risk_ = old.risk_;
  most_adds_ = old.most_adds_;
  slow_until_ = old.slow_until_;
  mention_slow_at_ = old.mention_slow_at_;
  slow_wait_ = old.slow_wait_;
}

bool NodeClaims::has_pool_of(const NodeClaims& other) const {
  return pool_.store == other.pool_.store && pool_.from == other.pool_.from && pool_.to == other.pool_.to &&
         store_.is_same_place(other.store_);
}

// From the watermark it would skip the rest of its tick, and so each reload could add a tick to the lead.
void TickCursor::take_over(const TickCursor& old) {
  check_ = old.check_;
  unopened_ = old.unopened_;
  next_id_ = old.next_id_;
  node_ = old.node_;
  left_ = old.left_;
  horizon_ = old.horizon_;
  horizon_at_ = old.horizon_at_;
}

void SharedCounters::take_over(const Counters& old) {
  const auto& before = dynamic_cast<const SharedCounters&>(old);
  for (const auto& [name, was] : before.counters_.all_active()) {
    if (was.held.empty() && name != generator_.name) continue;
    Counter* counter = find(name, before.counters_.day());
    // The state must stand behind the segments, as it must for any that are used.
    if (counter == nullptr || counter->is<Lost>() || counter->saved.record().day != was.saved.record().day ||
        counter->seen != was.seen)
      continue;
    counter->seen_at = was.seen_at;
    counter->size = was.size;
    counter->issued_lately = was.issued_lately;
    counter->check = was.check;
    counter->held = was.held;
    for (const HeldSegment& segment : counter->held) {
      if (now() < segment.expires) lists_.reserve.add(segment.expires, ids_in(segment.values), now());
    }
    track(name, *counter);
  }
  for (const std::string& name : before.lists_.refilled_last)
    if (counters_.active(name) != nullptr) lists_.refilled_last.push_back(name);
  one_ran_out_ = before.one_ran_out_;
}

// Without this, a serial could not use the segments that it has in hand while its store is down.
void PeriodGuard::take_over(const PeriodGuard& old) {
  is_missing_ = old.is_missing_;
  looks_begun_ = old.looks_begun_;
  look_answered_ = old.look_answered_;
  looked_at_ = old.looked_at_;
  period_ = old.period_;
  floor_ = old.floor_;
  opened_ = old.opened_;
}

void SerialSource::take_over(const Source& old) {
  const auto& before = dynamic_cast<const SerialSource&>(old);
  counters_->take_over(*before.counters_);
  if (guard_) guard_->take_over(*before.guard_);
}

void Registry::take_over(Registry& old, bool same_node, const std::vector<std::string>& same_stores) {
  for (SharedCursor& shared : cursors_) {
    const bool has_node = shared.nodes != &no_node_bits_;
    for (const SharedCursor& before : old.cursors_) {
      if (has_node == (before.nodes != &old.no_node_bits_) && (same_node || !has_node) &&
          shared.cursor.layout().same_ids_as(before.cursor.layout()))
        shared.cursor.take_over(before.cursor);
    }
  }

  for (Generator& generator : generators_) {
    const config::Generator& config = generator.config();
    // A cursor that was kept may be behind a new floor, such as that of a generator which has just joined it.
    if (const auto floor = generator.source->floor().value();
        floor && config.traits().source == config::Source::ticks)
      generator.source->skip_until(config.layout.start_of(config.layout.first_tick_above(*floor)));

    const auto found = old.by_name_.find(config.name);
    if (found == old.by_name_.end()) continue;
    Generator& before = *found->second;
    generator.issued = before.issued;
    generator.takers.take_over(before.takers);
    if (config.max == before.config().max) generator.range = before.range;
    if (std::ranges::count(same_stores, config.store) > 0 && take_same_segments(before.config(), config))
      generator.source->take_over(*before.source);
  }
}

}  // namespace idmint::core
