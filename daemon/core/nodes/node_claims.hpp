#pragma once

#include <deque>
#include <optional>
#include <set>
#include <string>
#include <variant>

#include "daemon/core/clock/tick_gate.hpp"
#include "daemon/core/nodes/node_history.hpp"
#include "daemon/core/nodes/node_source.hpp"
#include "daemon/core/store/fleet.hpp"

namespace idmint::core {

// Claims a node number (worker ID) from a pool in a store. A claim is a lease, but on a range of timestamps
// rather than on real time.
//
// Each number has a record with a time, `until`. Whoever moves it from a to b, with a compare-and-swap, owns
// that number's ticks that start in [a, b). The store applies one swap at a time, so those intervals can't
// overlap, and a host uses a tick only inside an interval that it has won. So safety depends on no clock and
// no timeout: a suspended host, or one with a wrong clock, can lose its number but can't share it.
//
// An interval is won only by a swap whose own result shows its own token. A record that is merely found, even
// one that this host wrote, may never have been acknowledged, and a failover could drop it.
//
//   Unclaimed -> Listing -> Swapping -> Holding -> Swapping (a renewal) -> Holding ...
//   Swapping -> Unconfirmed -> Swapping     with no answer, the swap is sent again with a new token
//   Swapping -> Swapping                    it found an earlier swap of ours, and goes on from that record
//   Swapping -> Unclaimed                   another host was first; the intervals already won stay ours
//   Holding -> Probing -> Erasing -> GivingBack -> Stopped     a clean stop
//   GivingBack -> Recording -> Stopped      the store's answer is saved, whether it took the time or not
//
// Two more rules keep the intervals apart. A saved claim is resumed only by the instance that saved it, since
// any other may be a clone. And time is given back only after the claim is erased from the disk, and only
// once.
//
// All of this needs a store that keeps its records, so nothing is claimed unless the Fleet is open, and a
// roll call puts the last claim back. Each record also says who wrote it and where that owner's interval
// starts. So a host that missed the call can tell a fair takeover from an overlap, which it reports as
// possible duplicates.
class NodeClaims final : public NodeSource, private Fleet::Member {
 public:
  // A new claim is short, so that a host which soon dies holds its number only briefly.
  static constexpr Millis first_window = 30s;
  static constexpr Millis max_stop_delay = 3s;

  NodeClaims(const config::Config& config, Identity identity, const TickGate& gate, SaveTracker& saves,
             Fleet& fleet, Random& random, Notices& notices);
  NodeClaims(NodeClaims&&) = delete;

  Outcome<Claim> claim_for(UnixMs start) override;
  void describe(bool needed, Report& report) const override;

  // Does what is due, and lowers `wake` to when more will be.
  void advance(BootMs& wake);

  // Whether both claim the same numbers from the same store.
  [[nodiscard]] bool has_pool_of(const NodeClaims& other) const;

  // For a reload, with the same pool.
  void take_over(const NodeClaims& old);

  void stop();
  [[nodiscard]] bool stopped() const { return std::holds_alternative<Stopped>(kept_.state); }

  // This host's snowflake layouts, which other hosts' admins are shown.
  [[nodiscard]] const std::string& layouts() const { return layouts_; }

 private:
  struct Unclaimed {
    BootMs retry_at;
  };
  struct Listing {};
  struct Swapping {
    Swap swap;
    bool is_renewal = false;
  };
  struct Unconfirmed {
    Swapping attempt;
    BootMs retry_at;
  };
  struct Holding {};
  struct Probing {};
  struct Erasing {
    SaveNumber save = 0;
    Swap then;
  };
  struct GivingBack {};
  struct Recording {
    SaveNumber save = 0;
  };
  struct Stopped {};
  using State = std::variant<Unclaimed, Listing, Swapping, Unconfirmed, Holding, Probing, Erasing, GivingBack,
                             Recording, Stopped>;

  // What outlasts a reload.
  struct Kept {
    State state;
    std::deque<Claim> claims;  // Oldest first. Only the last is ever renewed.
    Millis window{0};
    std::optional<NodeHistory> history;  // in the last claim's record; unknown for a claim of an earlier run
    std::string token;                   // likewise; empty if it is unknown
    UnixMs highest_tick_wanted;
    std::optional<std::uint64_t> preferred_node;
    std::optional<std::uint32_t> nonce;  // of the swaps since the last win, if any
    std::uint32_t swaps_made = 0;
    bool lost_a_race = false;
    bool has_won = false;        // a swap, in this run
    bool store_checked = false;  // against the saved claim
    bool has_seen_records = false;
    std::optional<Finding> last_error;
  };

  [[nodiscard]] BootMs boot() const { return gate_.clock().boot(); }
  // The latest of the clock and the ticks that cursors have asked for. A claim must reach past it.
  [[nodiscard]] UnixMs latest_time() const;
  [[nodiscard]] const Swapping* swap_under_way() const;
  [[nodiscard]] PoolRecord& saved() { return *saves_.edit_host().pool; }
  [[nodiscard]] NodeRecord record(const Claim& claim, std::uint64_t record_id, NodeHistory history);
  [[nodiscard]] std::string new_token(UnixMs from, std::uint64_t record_id);
  [[nodiscard]] Swap moving_end_to(UnixMs until);  // of the last claim
  [[nodiscard]] Swap moving_end_to(UnixMs until, const NodeRecord& own);
  [[nodiscard]] bool is_own_unconfirmed(const NodeRecord& record) const;
  [[nodiscard]] bool renews_last_claim(const NodeRecord& own) const;
  [[nodiscard]] Finding store_down_finding() const;

  void renew();
  void recall_history(const Nodes& nodes);
  void start_swap(const Swapping& attempt);
  void swap_again(Swapping attempt);
  void confirm(const NodeRecord& own);
  void on_swapped(const Swapping& attempt, const JobResult& result);
  void on_won(const NodeRecord& won);
  SaveNumber save(const Claim& claim);

  // node_claims_choice.cpp
  void list();
  void on_listed(const JobResult& result);
  void note_numbers_held(const Nodes& nodes);
  [[nodiscard]] std::set<std::uint64_t> taken_unrecorded(const Nodes& nodes) const;
  [[nodiscard]] std::optional<Swap> first_swap(const Nodes& nodes);

  // node_claims_loss.cpp
  [[nodiscard]] bool is_back_at_claim(const Swap& swap, const Nodes& stored) const;
  void on_lost(const Swapping& attempt, const Nodes& stored);
  void report_overlap(const Claim& claim);
  [[nodiscard]] bool overlaps(const Claim& claim, const Nodes& stored) const;
  void report_loss(std::uint64_t node, TimeSpan span);

  // node_claims_stop.cpp
  [[nodiscard]] Swap giving_back(const Nodes& nodes);
  void erase_claim(const Nodes& nodes);
  void give_back(const Swap& swap);
  void on_given_back(const Swap& swap, const JobResult& result);

  // node_claims_fleet.cpp
  void submit(Job job, StoreQueue::OnResult on_result);
  void on_admin_change() override;
  void begin_restore() override;
  bool advance_restore(BootMs& wake) override;
  void restore(const Nodes& nodes);
  void end_restore();

  // These note why there is no claim, and give the time of the next try.
  BootMs back_off(Finding reason);
  BootMs back_off_if_refused(const JobResult& result);

  config::NodePool pool_;
  PoolRecord configured_;
  Identity identity_;
  std::string layouts_;
  Millis longest_tick_;
  const TickGate& gate_;
  SaveTracker& saves_;
  Fleet& fleet_;
  StoreQueue& store_;
  Notices& notices_;
  Random& random_;

  Kept kept_;
  bool is_recalling_ = false;
  // It is set until the claim is back, and is `never` while a job for that is under way.
  std::optional<BootMs> restore_at_;
  std::uint64_t restores_begun_ = 0;
  BootMs stop_deadline_ = never;
};

}  // namespace idmint::core
