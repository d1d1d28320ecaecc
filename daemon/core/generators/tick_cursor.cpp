#include "daemon/core/generators/tick_cursor.hpp"

#include <algorithm>

#include "daemon/core/generators/timestamp_source.hpp"

namespace idmint::core {

TickCursor::TickCursor(Layout layout, TickGate& gate, NodeSource& nodes, Random& random)
    : layout_(std::move(layout)),
      gate_(gate),
      nodes_(nodes),
      random_(random),
      kept_{.horizon_at = gate.clock().boot()} {
  skip_to(std::max(layout_.first_tick_from(gate.watermark().loaded()), Tick{0}));
  if (gate.is_watermark_guessed()) kept_.horizon = gate.clock().now() + gate.rules().max_lead;
}

void TickCursor::skip_to(Tick tick) {
  if (tick < kept_.unopened) return;
  kept_.unopened = tick;
  kept_.left = 0;
  kept_.horizon = std::max(kept_.horizon, layout_.start_of(tick));
}

// Bursts may reach max_lead past the clock. A cursor that is already further ahead may open one tick for each
// tick of real time, and unused ones don't add up, so its lead never grows.
void TickCursor::advance_horizon() {
  const UnixMs paced =
      std::min(kept_.horizon + (gate_.clock().boot() - kept_.horizon_at), layout_.start_of(kept_.unopened));
  kept_.horizon = std::max(paced, gate_.clock().now() + gate_.rules().max_lead);
  kept_.horizon_at = gate_.clock().boot();
}

Outcome<Run> TickCursor::take(const Layout& asker, std::uint32_t count, std::size_t queue_length) {
  Outcome<UnixMs> time = gate_.time_to_follow();
  if (!time) return time.blocked();
  advance_horizon();

  const Tick clock_tick = layout_.tick_at(*time);
  if (clock_tick >= kept_.unopened || kept_.left == 0) {
    const bool overflowed = clock_tick < kept_.unopened && kept_.next_id != 0;
    if (auto opened = open(std::max(clock_tick, kept_.unopened), overflowed, asker); !opened)
      return opened.blocked();
  } else if (kept_.unopened > asker.end_tick()) {
    return time_exhausted(asker).as_refusal(Code::exhausted);
  }

  const std::uint64_t share = (kept_.left - 1) / queue_length + 1;
  const Run run{kept_.next_id, std::uint64_t{1} << layout_.sequence().shift,
                static_cast<std::uint32_t>(std::min<std::uint64_t>(count, share))};
  kept_.next_id = run.at(run.count);
  kept_.left -= run.count;
  return run;
}

std::optional<Offer> TickCursor::offer(const Layout& asker) {
  const std::optional<UnixMs> until = gate_.lendable_until();
  const UnixMs start = layout_.start_of(next_tick());
  if (!until || start >= *until) return std::nullopt;
  Outcome<Claim> claim = nodes_.claim_for(start);
  if (!claim || claim->node != kept_.node || claim->from > start) return std::nullopt;
  const Tick limit = std::min(layout_.first_tick_from(std::min(*until, claim->until)), asker.end_tick());
  if (next_tick() >= limit) return std::nullopt;
  return Offer{{next_tick(), kept_.left > 0 ? per_tick() - kept_.left : 0},
               {limit, per_tick()},
               layout_.compose(0, kept_.node, 0)};
}

void TickCursor::skip_past(CursorPosition last) {
  IDMINT_ASSERT(last.tick >= kept_.unopened - 1);
  gate_.note_lent_tick(layout_.start_of(last.tick));
  skip_to(last.tick);
  kept_.unopened = last.tick + 1;
  kept_.left = per_tick() - 1 - last.count;
  kept_.next_id =
      layout_.compose(last.tick, kept_.node, last.count) + (std::uint64_t{1} << layout_.sequence().shift);
}

std::optional<Refusal> TickCursor::lack_of_node() {
  // The steady time leaves out an unconfirmed step of the clock, which must not lengthen the claim.
  const Outcome<Claim> claim =
      nodes_.claim_for(std::max(layout_.start_of(next_tick()), gate_.clock().steady()));
  if (claim) return std::nullopt;
  if (const auto* refusal = std::get_if<Refusal>(&claim.blocked())) return *refusal;
  return Refusal{Code::unavailable, "a node number is being claimed; ask again in a moment"};
}

Outcome<> TickCursor::open(Tick tick, bool overflowed, const Layout& asker) {
  IDMINT_ASSERT(tick >= kept_.unopened);
  Claim claim;
  while (true) {
    if (tick >= asker.end_tick()) return time_exhausted(asker).as_refusal(Code::exhausted);
    Outcome<Claim> found = nodes_.claim_for(layout_.start_of(tick));
    if (!found) return found.blocked();
    claim = *found;
    if (layout_.start_of(tick) >= claim.from) break;
    tick = layout_.first_tick_from(claim.from);  // the time before it is the last owner's
    skip_to(tick);
  }

  const UnixMs start = layout_.start_of(tick);
  if (start > kept_.horizon) {
    return Wait{gate_.clock().boot() + (start - kept_.horizon),
                "a free tick, as IDs are wanted faster than the layout makes them; widen its sequence field",
                Code::timeout};
  }
  if (auto admitted = gate_.admit_tick(start); !admitted) return admitted;
  IDMINT_ASSERT(start < claim.until && claim.node <= layout_.max_node());

  // A random start spreads id % shards when each tick sees only a few IDs.
  const std::uint64_t first = overflowed ? 0 : random_() % (per_tick() / 2);
  kept_.unopened = tick + 1;
  kept_.node = claim.node;
  kept_.next_id = layout_.compose(tick, kept_.node, first);
  kept_.left = per_tick() - first;
  return {};
}

}  // namespace idmint::core
