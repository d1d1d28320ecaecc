#pragma once

#include <deque>
#include <optional>

#include "config/config.hpp"
#include "daemon/core/events.hpp"
#include "daemon/core/generators/registry.hpp"
#include "daemon/core/lending/loans.hpp"
#include "daemon/core/nodes/node_claims.hpp"
#include "daemon/core/nodes/pool_readers.hpp"
#include "daemon/core/wait_queues.hpp"

namespace idmint::core {

// Everything that the daemon decides. It does no I/O and reads no clock: events come in and effects go out,
// so the daemon, the unit tests and the simulator all run this same code. One thread uses it.
//
// It is serving until Stop, then stopping until its last save is durable and its node's claim is dealt with.
// Only the engine holds requests that must wait. A generator's Source never does. Every run of IDs leaves
// through one place, where it must be below the durable limit and above the run before it, or the process
// aborts. Only borrowers take IDs elsewhere, on the terms of a Loan.
class Engine {
 public:
  static constexpr Millis max_timeout = 1min;

  // `start` comes from apply_config(). The first step must be Wake, and its save must be done before any
  // Asked. With no `pages`, it lends no cursor.
  Engine(const config::Config& config, const Snapshot& start, Now now, const Identity& identity,
         PageMaker* pages = nullptr);
  Engine(Engine&&) = delete;

  void step(Now now, Asked&& asked, Effects& effects);
  void step(Now now, Event&& event, Effects& effects);

  // For a reload, in place of the first step. `start` was the state that `old` left, and `old` must not be
  // used again. The save that this asks for is of the whole state, and requests wait for it.
  void take_over(Engine& old, Now now, Effects& effects);

  // As of the last step.
  [[nodiscard]] Report report() const;
  [[nodiscard]] UnixMs trusted_time() const { return clock_.now(); }

 private:
  // For a node number that comes from a store.
  struct Pool {
    Pool(const config::Config& config, const Identity& identity, Engine& engine, Fleet& fleet)
        : claims(config, identity, engine.gate_, engine.saves_, fleet, engine.random_, engine.notices_),
          lister(fleet.store()),
          monitor(config.node.pool.value(), engine.clock_, fleet) {}

    NodeClaims claims;
    NodeLister lister;
    PoolMonitor monitor;
  };

  std::deque<Fleet> make_fleets(const config::Config& config, const Identity& identity);
  void on_asked(Asked&& asked, BootMs asked_at, Effects& effects);
  std::optional<Refusal> enter_for_ids(Waiter&& waiter, std::vector<Answer>& answers);
  std::optional<Refusal> enter_other(Waiter&& waiter, std::vector<Answer>& answers);
  void on_done(Done&& done);
  void on_gone(Ticket ticket);
  void on_given_up(const Waiter& waiter, const Wait* wait);
  void on_stop(const Stop& stop);
  void end_issuing();
  void end_step(Effects& effects);
  void start_due_work(Effects& effects);

  Outcome<Reply> attempt(Waiter& waiter);
  Outcome<Reply> attempt(const Next& next, Waiter& waiter);
  Outcome<Reply> attempt(const Ready& ready, Waiter& waiter);
  [[nodiscard]] std::optional<Refusal> awaits_admin(const Generator& generator) const;
  Outcome<Run> take_run(Generator& generator, const std::string& name, const Want& want);

  // The admin's requests are in engine_raise.cpp and engine_admin.cpp.
  Outcome<Reply> attempt(const Raise& raise, Waiter& waiter);
  Outcome<Reply> attempt(const PreviewRaise& preview, Waiter& waiter);
  Outcome<Reply> raise_generator(const Raise& raise, bool is_dry_run, Waiter& waiter);
  Outcome<Reply> attempt(const Pause& pause, Waiter& waiter);
  Outcome<Reply> attempt(const Resume& resume, Waiter& waiter);
  [[nodiscard]] std::optional<Refusal> check_generator_name(const std::string& name) const;
  [[nodiscard]] std::vector<std::string> generator_names() const;
  static void describe(const Generator& generator, Report& report);
  Outcome<Reply> attempt(const AcceptClock& accept, Waiter& waiter);
  Outcome<Reply> attempt(const Acknowledge& acknowledge, Waiter& waiter);
  Outcome<Reply> attempt(const Adopt& adopt, Waiter& waiter);
  Outcome<Reply> attempt(const ListNodeHolders& list, Waiter& waiter);
  Outcome<Reply> change_once(Waiter& waiter, const std::function<std::string()>& change);
  std::string adopt_restored();

  // Those for a whole fleet are in engine_fleet.cpp.
  Outcome<Reply> attempt(const StoreInit& init, Waiter& waiter);
  Outcome<Reply> attempt(const StoreHosts& list, Waiter& waiter);
  Outcome<Reply> attempt(const Recover& recover, Waiter& waiter);
  Outcome<> move_counters(const Recover& recover, Fleet& fleet, FleetProgress& progress);
  Outcome<> skip_counters(std::uint64_t amount, Fleet& fleet, FleetProgress& progress);
  const config::Generator* strict_generator(const std::string& name, const Fleet& fleet);
  Outcome<Fleet*> find_fleet(const std::string& store, Waiter& waiter);
  Outcome<Reply> change_fleet_pause(const std::string& name, bool pauses, Waiter& waiter);

  // Backfills are in engine_backfill.cpp.
  Outcome<Reply> attempt(const SetAside& request, Waiter& waiter);
  Outcome<> share_backfills(const SetAside& request, BackfillRuns& runs, Waiter& waiter);

  // Reloads are in engine_reload.cpp.
  Outcome<Reply> attempt(const Reload& reload, Waiter& waiter);
  void advance_reload(Effects& effects);
  [[nodiscard]] bool waits_for_reload(const Waiter& waiter) const;

  bool development_;
  config::State state_;
  config::Node node_config_;
  Notices notices_;
  Random random_;
  TrustedClock clock_;
  SaveTracker saves_;
  TickGate gate_;
  std::deque<Fleet> fleets_;  // one for each store
  FixedNode fixed_node_;
  std::unique_ptr<Pool> pool_;
  NodeSource& nodes_;  // one of those two
  WaitQueues waiting_;
  Registry generators_;
  Loans loans_;
  std::shared_ptr<const Asker> unknown_asker_ =
      std::make_shared<Asker>(Asker{"an unknown user", "any process"});
  std::optional<Finding> removed_generators_;
  std::optional<Finding> host_only_;
  std::optional<SaveNumber> last_save_;        // Once it is set, nothing is issued.
  std::optional<SaveNumber> disk_check_save_;  // set while a stop for a reload is under way
  Reloaded last_reload_;
  bool stopping_ = false;  // for good, and not for a reload
};

}  // namespace idmint::core
