#pragma once

#include <deque>
#include <memory>

#include "daemon/core/clock/trusted_clock.hpp"
#include "daemon/core/state/save_tracker.hpp"
#include "daemon/core/store/roll_call.hpp"
#include "daemon/core/store/roster.hpp"
#include "daemon/core/store/store_queue.hpp"

namespace idmint::core {

// Who this run of the daemon is.
struct Identity {
  std::string host_name;
  std::string instance;  // the boot, and the state directory's device and inode
  std::uint64_t seed = 0;
};

// This host's part in a fleet, which is all the hosts that share one store. It keeps a store that loses
// writes, by a failover or a restore, from causing duplicates. The terms:
//
//   receipt    a count, in the host's record, of its exchanges that wrote to the store
//   fork       a change of server that may have lost writes: a failover, a restore, or an unsafe restart
//   roll call  what follows a restart or a fork; no host takes a new segment or claim meanwhile
//   to sign    to record, after a fork, that this host has put back all that it took
//   period     how often each host reads the fleet's record (the heartbeat); the grace is three periods
//   strict     of sequences and serials, whose IDs have no timestamp to keep them apart
//
// Every job also reads the fleet's record and this host's, and each job that writes counts up the receipt. A
// result is used only if that receipt was written, and the records show no loss and no change of server. So a
// store that has lost a segment has lost a receipt too, and no host uses a changed server before a roll call.
// The host is in one of these states:
//
//   joining    It adds itself to the fleet's record. It takes no strict segment for a period, so that the
//              others see the join, and can miss this host if the store forgets it.
//   open       It checks in once a period, and so learns of admins' changes and of roll calls.
//   restart    Nobody takes anything new for the grace, in which any host can find a loss.
//   fork       The same, but each host reports what it knows, puts back its counters and its claim,
//              and signs. Strict generators go on only if all have signed who may have taken anything, or
//              once an admin has said how far the IDs went.
//   late       A host that finds a loss when the others have gone on reports it, voids the segments that
//              all hold, and starts another call.
//
// There is no leader. Each host works out the next change to the fleet's record, and sends it as a
// compare-and-swap. These rules each close a way to a duplicate:
//
//   - A result counts only with its receipt, in an open fleet. Otherwise a host could take from a server
//     that has lost data, before the others have put theirs back.
//   - A new host waits for a period, and all remember the last 64 joins. Otherwise a failover could lose a
//     host's record with its segments, and nobody would miss it.
//   - After a fork, strict generators wait for every listed host and every lost join. Otherwise the values
//     of a host that is down would be given again.
//   - One signer must be a witness, which has run since before the fork. Otherwise hosts could have come
//     and gone after a backup was made, unseen.
//   - An admin's recovery counts as a join. Otherwise a second restore of the same backup would silently
//     undo the recovery's raises.
//   - A missing host's node number stays taken for its `window`, and other numbers are picked at random.
//     Otherwise a new host could get the number of one that is cut off.
//   - Claims are not renewed during a roll call. Otherwise a record that went back would let a renewal run
//     over a successor's claim.
//   - A host removes its record by a swap, after one more write. Otherwise it could leave a store that has
//     lost its last segment.
class Fleet {
 public:
  // A part of the daemon that takes segments or claims from the store, or depends on its records.
  class Member {
   public:
    virtual ~Member() = default;

    // After a fork, these put back what it took. advance_restore() is called until it gives true.
    virtual void begin_restore() {}
    virtual bool advance_restore(BootMs& /*wake*/) { return true; }

    // Drops the IDs in reserve, since other hosts may have been given them too.
    virtual void drop_reserve() {}

    // Edits the rules that this host is about to write to the fleet's record.
    virtual void update_rules(FleetRules& /*rules*/) {}
    virtual void on_admin_change() {}  // An admin's command has changed the rules.
    virtual void on_store_answer() {}  // after each answer from the store
  };

  struct Deps {
    const TrustedClock& clock;
    SaveTracker& saves;
    Random& random;
    Notices& notices;
    std::function<void()> end_loans;  // before anything forbids what borrowers may be taking
  };

  // See FleetChange, which is its only owner, since `apply` may refer to the request.
  struct Change {
    explicit Change(std::function<void(FleetRecord&)> edit) : apply(std::move(edit)) {}

    std::function<void(FleetRecord&)> apply;
    std::optional<BootMs> stored_at;
    std::uint64_t revision = 0;
  };

  // A host that is away for longer is no witness, since it may have missed another that came and went.
  static constexpr Millis longest_absence = 10s;

  Fleet(const config::Config& config, const config::Store& store, const Identity& identity, Deps deps);
  Fleet(Fleet&&) = delete;

  void add(Member& member) { members_.push_back(&member); }
  void take_over(Fleet& old);

  // Gives the exchange to start now, if any, and otherwise lowers `wake` to when there may be one.
  std::optional<Exchange> begin_due_exchange(BootMs& wake);
  void end_exchange(Exchanged exchanged);

  // A clean stop. The host's record is removed when leave() follows.
  void stop();
  void leave();
  [[nodiscard]] bool has_left() const { return now() >= leave_by_; }

  [[nodiscard]] StoreQueue& store() { return store_; }
  [[nodiscard]] const StoreQueue& store() const { return store_; }
  [[nodiscard]] const std::string& name() const { return store_.config().name; }
  [[nodiscard]] const std::string& host_id() const { return memory().host_id; }
  [[nodiscard]] const FleetRecord* record() const { return kept_.record.get(); }
  [[nodiscard]] const FleetRules& rules() const { return kept_.rules; }
  [[nodiscard]] Millis period() const {
    return kept_.record ? kept_.record->period : store_.config().heartbeat;
  }
  [[nodiscard]] Millis grace() const { return period() * 3; }

  // Whether claims and daily segments may be taken, and those of the exchange that has just ended be used.
  [[nodiscard]] bool is_open() const {
    return is_consistent() && kept_.is_joined && !kept_.record->call.is_on;
  }
  [[nodiscard]] Blocked wait_until_open() const;
  [[nodiscard]] std::optional<Wait> wait_after_join() const;
  [[nodiscard]] bool has_generator(const std::string& generator) const {
    return settings_.contains(generator);
  }

  // Whether there has been a fork that this host has not signed for yet.
  [[nodiscard]] bool must_sign() const {
    return kept_.record->call.code != memory().signed_call && !kept_.record->call.code.empty();
  }

  // The rules of a generator, if this host has the settings that are in force.
  [[nodiscard]] const GeneratorRules* rules_for(const std::string& generator) const;

  // Why that generator may take no segment now.
  [[nodiscard]] std::optional<Blocked> obstacle(const config::Generator& generator) const;

  // A counter is lower than this host has seen it, though the fleet is open.
  void report_loss(std::string cause, std::string doubt = "");

  // What was lost may have been given out again, at any time since it was last seen intact. Segments of that
  // generator, or of any if none is named, may then repeat more IDs, so all hosts are told to drop them.
  void report_duplicates(UnixMs last_intact_at, const std::string& generator = "");

  // A member has more changes to the rules, which must reach the fleet's record before this host signs.
  void report_again() {
    kept_.fork.has_reported = false;
    check_in_by(now());
  }

  // A strict counter has been put back.
  void note_restored(bool was_lower) {
    kept_.fork.has_taken = true;
    kept_.fork.found_lower = kept_.fork.found_lower || was_lower;
  }

  void set_node(std::uint64_t node) {
    kept_.node = node;
    check_in_by(now());
  }
  void check_in_by(BootMs time) { check_in_at_ = std::min(check_in_at_, time); }

  // Succeeds once the roster was read at `time` or later.
  Outcome<> list_hosts(BootMs time);
  [[nodiscard]] const Roster& roster() const { return kept_.roster; }

  // It is made when the fleet is open.
  void submit(const std::shared_ptr<Change>& change);

  // All marks, once they have been read. The reading is dropped with the pointer.
  using Marks = std::shared_ptr<std::optional<Records>>;
  [[nodiscard]] Marks list_marks();

  // What status says of a roll call.
  [[nodiscard]] std::optional<Finding> finding() const;
  void describe(Report& report) const;

 private:
  // How far this host has got with the last fork that it knows of.
  struct ForkProgress {
    std::string code;
    bool was_running = false;   // It had joined in this run, and so may have issued from what the store lost.
    bool has_reported = false;  // It has written its losses and its rules to the fleet's record.
    bool is_late = false;       // The others went on before it had put everything back.
    bool has_taken = false;     // These two are of its strict counters.
    bool found_lower = false;
  };

  // What outlasts a reload, if the store is the same.
  struct Kept {
    std::shared_ptr<const FleetRecord> record;  // These six are as last read.
    std::string token;
    std::optional<HostEntry> own;
    std::string own_token;
    Server server;
    std::uint64_t revision = 0;
    FleetRules rules;  // Until this host has reported for a fork, they include what the store has lost.
    Roster roster;
    std::optional<BootMs> missing_since;  // The store has had no record of the fleet.
    UnixMs last_intact_at;                // when it was last seen to have lost nothing

    bool is_joined = false;
    bool is_witness = false;  // It has watched the fleet since a time when nothing was lost.
    BootMs strict_from;
    BootMs own_written_at;
    std::optional<std::uint64_t> node;

    BootMs call_seen_at;        // The grace counts from then, or from the end of a later outage.
    bool started_call = false;  // It is then the first to try to end the roll call.
    std::uint64_t roll_calls = 0;
    ForkProgress fork;
  };

  // What the exchange in flight has to do.
  struct Sent {
    bool needs_receipt = false;
    bool uses_records = false;  // Its result is void if the store has changed.
    std::string list_prefix;
    std::string own_token;
    HostEntry entry;
    std::string fleet_token;
    bool joins = false;
    bool reports = false;
    bool calls = false;
    bool leaves = false;
    std::optional<PendingVoid> voids;
    std::vector<std::weak_ptr<Change>> changes;
  };

  [[nodiscard]] BootMs now() const { return deps_.clock.boot(); }
  [[nodiscard]] FleetMemory& memory() { return deps_.saves.edit_host().fleets.at(name()); }
  [[nodiscard]] const FleetMemory& memory() const { return deps_.saves.host().fleets.at(name()); }
  [[nodiscard]] std::string own_name() const { return fmt::format("{}{}", host_prefix, host_id()); }
  [[nodiscard]] std::string random_text() { return fmt::format("{:012x}", deps_.random() >> 16U); }
  [[nodiscard]] Millis random_up_to(Millis most) {
    return Millis{deps_.random() % (std::uint64_t(most.count()) + 1)};
  }
  [[nodiscard]] ServerChange server_change() const;
  [[nodiscard]] bool is_consistent() const;
  [[nodiscard]] bool may_leave() const;
  [[nodiscard]] bool has_strict() const { return configured_entry_.has_strict; }

  // fleet_writes.cpp: what it sends.
  void add_swaps(Exchange& exchange, bool is_leaving);
  [[nodiscard]] std::string next_listing();
  [[nodiscard]] std::optional<FleetRecord> next_record(Sent& sent);
  void answer_call(FleetRecord& next, Sent& sent);
  void end_call_if_due(FleetRecord& next);
  void join(FleetRecord& next, Sent& sent);
  void update_rules(FleetRules& rules, Sent& sent);
  void change_rules(FleetRecord& next, Sent& sent);
  [[nodiscard]] HostEntry own_entry() const;
  [[nodiscard]] bool own_record_is_due() const;
  void plan_next_exchange(bool lost_a_race);

  // fleet.cpp: what it makes of the answers.
  bool process_view(const View& view, const Sent& sent);
  bool process_own_record(const View& view, const Sent& sent);
  void note_stored(const Sent& sent);
  void look_for_loss(const FleetRecord* before, bool went_back);
  void follow_call(const FleetRecord* before);
  void answer_fork();
  void log_call(const RollCall& before);
  void advance_restore(BootMs& wake);
  void set_rules(FleetRules rules);
  void restart_waits();
  void note_absence();
  void raise_alarm(UnixMs last_intact_at);
  [[nodiscard]] std::optional<PendingVoid> pending_void() const;

  StoreQueue store_;
  std::string place_;
  Deps deps_;
  HostEntry configured_entry_;  // the part of its record that the config decides
  std::map<std::string, FleetIdSettings> settings_;
  std::set<std::string> agreeing_;  // those that the rules have too
  std::vector<Member*> members_;
  Kept kept_;

  Sent sent_;
  std::uint64_t revision_followed_ = 0;  // of the rules
  BootMs check_in_at_;
  BootMs list_at_;
  BootMs next_step_by_ = never;  // A much later one shows that the process was stopped.
  Millis backoff_{0};
  bool is_restoring_ = false;
  bool is_restored_ = false;
  std::vector<std::weak_ptr<Change>> changes_;
  Marks::weak_type marks_;  // that are still to be read
  bool is_stopping_ = false;
  bool has_written_at_stop_ = false;
  BootMs leave_by_ = never;
};

// The config reader has made sure that there is one of that name.
Fleet& fleet_named(std::deque<Fleet>& fleets, const std::string& name);

}  // namespace idmint::core
