#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "config/config.hpp"
#include "daemon/core/clock/tick_gate.hpp"
#include "daemon/core/events.hpp"
#include "daemon/core/fleet/node_claims.hpp"
#include "daemon/core/generators/registry.hpp"
#include "daemon/core/wait_queues.hpp"

namespace idmint::core {

// Everything that the daemon decides. It does no I/O and reads no clock: events come in, effects go out.
class Engine {
 public:
  static constexpr Millis max_timeout = 1min;

  // `start` comes from admit(). The first step must be Wake, and its save must be done before any Asked.
  Engine(const config::Config& config, const Snapshot& start, Now now, const Identity& identity);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  void step(Now now, Event event, Effects& effects);

  // As of the last step.
  [[nodiscard]] Report report() const;

 private:
  using Attempted = std::variant<Reply, Wait>;

  [[nodiscard]] NodeSource& nodes();

  void on_asked(Asked asked, Effects& effects);
  void on_stop();
  void start_due_work(Effects& effects);

  Attempted attempt(const Next& next, const Waiter& waiter, std::size_t sharers);
  Attempted attempt(const Raise& raise, const Waiter& waiter, std::size_t sharers);
  Attempted attempt(const AcceptClock& accept, const Waiter& waiter, std::size_t sharers);
  Attempted attempt(const WhoHoldsNodes& who, const Waiter& waiter, std::size_t sharers);

  Host host_;
  std::deque<StoreQueue> stores_;
  FixedNode fixed_node_;
  std::unique_ptr<NodeClaims> claims_;  // null unless the number comes from a store
  Generators generators_;
  WaitingRoom waiting_;
  std::optional<SaveNumber> clock_save_;  // of an accepted clock, until it has been confirmed
  std::optional<SaveNumber> last_save_;   // set by Stop
};

}  // namespace idmint::core
