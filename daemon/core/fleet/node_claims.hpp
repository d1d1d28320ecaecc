#pragma once

#include <deque>
#include <optional>
#include <string>

#include "daemon/core/clock/tick_gate.hpp"
#include "daemon/core/fleet/node_source.hpp"
#include "daemon/core/fleet/store_queue.hpp"

namespace idmint::core {

// Claims a node number from a pool. Whoever swaps a number's `until` from a to b owns its ticks that start
// in [a, b). Those intervals can't overlap, so safety rests on no clock and no timeout.
class NodeClaims final : public NodeSource {
 public:
  // A new claim is short, so that a host which dies young holds its number only briefly.
  static constexpr Millis first_window = 30s;
  static constexpr Millis stop_patience = 3s;

  // `layouts` is shown to other hosts' admins.
  NodeClaims(config::NodePool pool, Identity identity, std::string layouts, Host& host, StoreQueue& store);

  [[nodiscard]] Outcome<Claim> claim_for(UnixMs start) override;
  void describe(bool needed, Report& report) const override;

  // Claims or renews if that is due, and otherwise lowers `wake` to when it will be.
  void advance(BootMs& wake);

  // All records, read no earlier than `asked_at`.
  [[nodiscard]] Outcome<Nodes> list(BootMs asked_at);
  [[nodiscard]] const std::string& layouts() const { return layouts_; }

  // A clean stop erases the claim from the state, and once that is saved gives back its unused time.
  void stop();
  [[nodiscard]] bool finish_stop(BootMs& wake);  // whether that is over, or was given up

 private:
  [[nodiscard]] UnixMs present() const;
  [[nodiscard]] NodeRecord record(std::uint64_t node, UnixMs until);
  [[nodiscard]] std::optional<Swap> choose(const Nodes& nodes);
  void on_listed(const JobResult& result);
  void swap(const Swap& job);
  void on_swapped(const Swap& job, const JobResult& result);
  SaveNumber save(const Claim& claim);
  const Nodes* settle(const JobResult& result);
  void pause(Finding trouble);
  [[nodiscard]] Finding store_trouble() const;

  config::NodePool pool_;
  Identity identity_;
  std::string layouts_;
  Host& host_;
  StoreQueue& store_;

  std::deque<Claim> claims_;  // oldest first; only the last is ever renewed
  bool renewable_ = false;
  Millis window_;
  UnixMs wanted_;  // the highest tick start asked about
  std::optional<std::uint64_t> preferred_;

  bool busy_ = false;
  bool lost_a_race_ = false;
  std::optional<Swap> unsettled_;  // sent, with no word on what came of it
  std::optional<Finding> trouble_;
  BootMs retry_at_;

  bool listing_ = false;
  Outcome<Nodes> listed_;
  std::optional<BootMs> listed_at_;

  std::optional<SaveNumber> erased_by_;
  BootMs stop_by_;
};

}  // namespace idmint::core
