#pragma once

#include <deque>
#include <memory>

#include "daemon/core/clock/trusted_clock.hpp"
#include "daemon/core/state/save_tracker.hpp"
#include "daemon/core/store/roll_call.hpp"
#include "daemon/core/store/roster.hpp"
#include "daemon/core/store/store_queue.hpp"

namespace idmint::core {

// What the edge knows about this run of the daemon.
struct Identity {
  std::string host_name;
  std::string instance;  // the boot, and the state directory's device and inode
  std::uint64_t seed = 0;
};

// This host's part in the fleet of one store, which keeps a store that loses writes from causing duplicates.
//
// Every job carries a read of the fleet's record and of this host's, and each that writes also counts up this
// host's receipt. A result is used only if that receipt was written, and the records show nothing amiss. So a
// store that has lost a segment has lost a receipt too, and no host uses a server before its change is
// recorded.
//
//   joining    It adds itself to the fleet's record. It takes no strict segment for a period, so that the
//              others see the join, and can miss this host if the store forgets it.
//   open       It checks in once a period, and so learns of admins' changes and of roll calls.
//   restart    Nobody takes anything new for the grace, in which any host can find a loss.
//   fork       The same, but each host tells the call what it knows, puts back its counters and its claim,
//              and signs. Strict generators go on only if all have signed who may have taken anything, or
//              once an admin has said how far the IDs went.
//   late       A host that finds a loss when the others have gone on reports it, and starts another call.
//
// No host leads. Each works out the next change to the fleet's record, and the store applies one swap of it.
class Fleet {
 public:
  // A part of the daemon that takes from the store.
  class Member {
   public:
    virtual ~Member() = default;

    // After a fork, it puts back what it took. The second is asked until it gives true.
    virtual void begin_restore() {}
    virtual bool advance_restore(BootMs& /*wake*/) { return true; }

    // Others may have been given what it holds.
    virtual void drop_reserve() {}

    virtual void amend(FleetRules& /*rules*/) {}
    virtual void follow_admin() {}  // An admin's command has changed the rules.
    virtual void follow_fleet() {}  // after each answer from the store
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

  // A host that is away for longer may have missed one that came and went.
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
  [[nodiscard]] bool is_open() const { return is_in_order() && kept_.is_joined && !kept_.record->call.is_on; }
  [[nodiscard]] Blocked wait_until_open() const;
  [[nodiscard]] std::optional<Wait> wait_after_join() const;
  [[nodiscard]] bool has_generator(const std::string& generator) const {
    return settings_.contains(generator);
  }

  // There has been a fork that this host has yet to answer for.
  [[nodiscard]] bool must_sign() const {
    return kept_.record->call.code != memory().signed_call && !kept_.record->call.code.empty();
  }

  // The rules of a generator, if this host has the settings that are in force.
  [[nodiscard]] const GeneratorRules* rules_for(const std::string& generator) const;

  // Why that generator may take no segment now.
  [[nodiscard]] std::optional<Blocked> obstacle(const config::Generator& generator) const;

  // A counter is lower than this host has seen it, though the fleet is open.
  void report_loss(std::string cause, std::string doubt, bool may_be_reissued);

  // A member has more to amend, which the roll call must hear before this host signs.
  void tell_again() {
    kept_.answer.has_told = false;
    check_in_by(now());
  }

  // A strict counter has been put back.
  void note_restored(bool was_lower) {
    kept_.answer.has_taken = true;
    kept_.answer.found_lower = kept_.answer.found_lower || was_lower;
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
  // How far this host has got with the last fork that it has heard of.
  struct Answer {
    std::string code;
    bool was_running = false;  // It had joined in this run, and so may have issued from what the store lost.
    bool has_told = false;
    bool is_late = false;    // The others went on before it had put everything back.
    bool has_taken = false;  // These two are of its strict counters.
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
    FleetRules rules;  // Until a fork's roll call has been told, they include what the store has lost.
    Roster roster;
    std::optional<BootMs> missing_since;  // The store has had no record of the fleet.
    UnixMs whole_at;                      // when it was last seen to have lost nothing

    bool is_joined = false;
    bool is_witness = false;  // It has watched the fleet since a time when nothing was lost.
    BootMs strict_from;
    BootMs own_written_at;
    std::optional<std::uint64_t> node;

    BootMs call_seen_at;     // The grace counts from then.
    bool is_caller = false;  // It ends the call, unless it is slow to.
    std::uint64_t roll_calls = 0;
    Answer answer;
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
    bool tells = false;
    bool calls = false;
    bool leaves = false;
    std::vector<std::weak_ptr<Change>> changes;
  };

  [[nodiscard]] BootMs now() const { return deps_.clock.boot(); }
  [[nodiscard]] FleetMemory& memory() { return deps_.saves.edit_host().fleets.at(name()); }
  [[nodiscard]] const FleetMemory& memory() const { return deps_.saves.host().fleets.at(name()); }
  [[nodiscard]] std::string own_name() const { return fmt::format("{}{}", host_prefix, host_id()); }
  [[nodiscard]] std::string random_text() { return fmt::format("{:012x}", deps_.random() >> 16U); }
  [[nodiscard]] Millis up_to(Millis most) {
    return Millis{deps_.random() % (std::uint64_t(most.count()) + 1)};
  }
  [[nodiscard]] ServerChange server_change() const;
  [[nodiscard]] bool is_in_order() const;
  [[nodiscard]] bool may_leave() const;
  [[nodiscard]] bool has_strict() const { return identity_.has_strict; }

  // fleet_writes.cpp: what it sends.
  void add_swaps(Exchange& exchange, bool is_leaving);
  [[nodiscard]] std::string next_listing();
  [[nodiscard]] std::optional<FleetRecord> next_record(Sent& sent);
  void answer_call(FleetRecord& next, Sent& sent);
  void end_call_if_due(FleetRecord& next);
  void join(FleetRecord& next, Sent& sent);
  void change_rules(FleetRecord& next, Sent& sent);
  [[nodiscard]] HostEntry own_entry() const;
  [[nodiscard]] bool own_record_is_due() const;
  void plan_next_exchange(bool lost_a_race);

  // fleet.cpp: what it makes of the answers.
  bool take_in(const View& view, const Sent& sent);
  bool take_in_own(const View& view, const Sent& sent);
  void note_stored(const Sent& sent);
  void look_for_loss(const FleetRecord* before, bool went_back);
  void follow_call(const FleetRecord* before);
  void answer_fork();
  void log_call(const RollCall& before);
  void advance_restore(BootMs& wake);
  void set_rules(FleetRules rules);
  void restart_waits();
  void note_absence();
  void report_duplicates();

  StoreQueue store_;
  std::string place_;
  Deps deps_;
  HostEntry identity_;  // the part of its record that the config decides
  std::map<std::string, SharedSettings> settings_;
  std::set<std::string> agreeing_;  // those that the rules have too
  std::vector<Member*> members_;
  Kept kept_;

  Sent sent_;
  std::uint64_t revision_followed_ = 0;  // of the rules
  BootMs check_in_at_;
  BootMs list_at_;
  BootMs runs_by_ = never;  // Its next step is due by then.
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
