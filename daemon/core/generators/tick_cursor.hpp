#pragma once

#include <cstdint>

#include "daemon/core/base/offer.hpp"
#include "daemon/core/base/run_check.hpp"
#include "daemon/core/clock/tick_gate.hpp"
#include "daemon/core/nodes/node_source.hpp"
#include "protocol/ids/layout.hpp"

namespace idmint::core {

// Walks through a layout's ticks, each at most once and in order. It follows the clock when the clock is
// ahead, and otherwise moves only when a tick is used up.
class TickCursor {
 public:
  TickCursor(Layout layout, TickGate& gate, NodeSource& nodes, Random& random);

  // `queue_length` requests, this one included, divide what is left of the tick.
  // `asker` makes the same IDs as this layout, but its time field may end sooner or later.
  Outcome<Run> take(const Layout& asker, std::uint32_t count, std::size_t queue_length);

  // Why the next tick would have no node number.
  [[nodiscard]] std::optional<Refusal> lack_of_node();

  // See the functions of the same names in Source.
  [[nodiscard]] std::optional<Offer> offer(const Layout& asker);
  void skip_past(CursorPosition last);

  // Makes `tick` the lowest that is still used.
  void skip_to(Tick tick);

  // Goes on where `old` stopped at a reload. It has the same layout and node number. From the watermark it
  // would skip the rest of its tick, and so each reload could add a tick to the lead.
  void take_over(const TickCursor& old) { kept_ = old.kept_; }

  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] Tick next_tick() const { return kept_.left > 0 ? kept_.unopened - 1 : kept_.unopened; }

  [[nodiscard]] RunCheck& check() { return kept_.check; }

 private:
  // What outlasts a reload.
  struct Kept {
    RunCheck check;

    Tick unopened = 0;
    std::uint64_t node = 0;     // of the open tick, fixed when it opened
    std::uint64_t next_id = 0;  // in that tick
    std::uint64_t left = 0;

    UnixMs horizon;  // no tick that starts after it may open yet
    BootMs horizon_at;
  };

  [[nodiscard]] std::uint64_t per_tick() const { return layout_.sequence().max() + 1; }
  void advance_horizon();
  Outcome<> open(Tick tick, bool overflowed, const Layout& asker);

  Layout layout_;
  TickGate& gate_;
  NodeSource& nodes_;
  Random& random_;
  Kept kept_;
};

}  // namespace idmint::core
