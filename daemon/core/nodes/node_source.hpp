#pragma once

#include "daemon/core/base/outcome.hpp"
#include "daemon/core/base/report.hpp"
#include "daemon/core/state/snapshot.hpp"

namespace idmint::core {

// Gives the node number (worker ID) for the IDs of each tick.
class NodeSource {
 public:
  virtual ~NodeSource() = default;

  // The first claim that reaches past `start`. It may begin after `start`.
  virtual Outcome<Claim> claim_for(UnixMs start) = 0;

  // `needed` is whether a generator needs a number.
  virtual void describe(bool needed, Report& report) const = 0;
};

// A number that the admin chose, or the lack of one.
class FixedNode final : public NodeSource {
 public:
  explicit FixedNode(config::Node node) : node_(std::move(node)) {}

  Outcome<Claim> claim_for(UnixMs /*start*/) override {
    if (!node_.number) return unset().as_refusal(Code::no_node);
    return Claim{*node_.number, UnixMs{}, end_of_time};
  }

  void describe(bool needed, Report& report) const override {
    report.node = node_.number;
    report.node_origin = node_.origin;
    if (needed && !node_.number) report.problems.push_back(unset());
  }

  [[nodiscard]] std::optional<std::uint64_t> number() const { return node_.number; }

 private:
  static Finding unset() {
    return {"no_node", "this host has no node number, and snowflake IDs need one",
            "set `node:` in the config (or IDMINT_NODE, or --node) to a number that no other host has, or to "
            "{store: NAME}, and run `idmint reload`, or restart idmintd if it is not in the config"};
  }

  config::Node node_;
};

}  // namespace idmint::core
