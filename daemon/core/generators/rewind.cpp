#include "daemon/core/generators/rewind.hpp"

#include <algorithm>

#include "protocol/base/text.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::core {
namespace {

std::string list_of(const std::set<std::uint64_t>& nodes) {
  return nodes.empty() ? "none" : join(nodes, ", ");
}

}  // namespace

RewindPlan plan_rewind(const config::Config& config, Snapshot state, UnixMs now) {
  HostRecord& host = state.host;
  const UnixMs saved = std::max(host.watermark, host.clock);
  if (saved < now + 1min) {
    throw BadInput("the saved time, {}, is less than a minute ahead; there is nothing to rewind",
                   format_time(saved));
  }
  // The lost state's node numbers and daily counts are unknown, so nothing could be kept clear of them.
  if (now < host.lost_until) {
    throw BadInput(
        "this state replaces a lost one, whose IDs may reach {}, and a rewind could repeat them; "
        "wait until then. If that time was a mistake, move the state away, set a node number "
        "that no host has had, and run `idmintd --init --not-before` again",
        format_time(host.lost_until));
  }
  const auto number = config.node.number;
  if (!config.node.pool && (!number || host.nodes_used.contains(*number))) {
    throw BadInput(
        "a rewind needs a node number that this state never used (it used: {}); set `node:` to "
        "one that no host has ever had, and try again",
        list_of(host.nodes_used));
  }

  host.rewind.from = std::max(host.rewind.from, saved);
  host.rewind.retired_nodes = host.nodes_used;
  host.claim.reset();  // its record in the store keeps the old number from other hosts
  host.watermark = host.clock = now;
  for (auto& [name, counter] : state.counters) {
    const auto settings = state.settings.find(split_name(name).generator);
    if (settings == state.settings.end() || !settings->second.traits().is_daily()) continue;
    if (settings->second.store.empty())
      host.rewind.daily_floor = std::max(host.rewind.daily_floor, counter.peak);
    counter = {.peak = counter.peak};
  }

  const std::string until = format_time(host.rewind.from);
  std::string explanation = fmt::format(
      "A rewind will:\n"
      "  - move the saved time from {} back to {}\n"
      "  - issue snowflakes as {}\n"
      "  - retire these node numbers, which no host may be given before {}: {}\n"
      "  - start local daily counters above {} until {}\n"
      "  - leave sequences as they are\n"
      "IDs stay unique, but new ones will be lower than those that were dated in the future.",
      format_time(saved), format_time(now), number ? fmt::format("node {}", *number) : "a newly claimed node",
      until, list_of(host.nodes_used), host.rewind.daily_floor, until);
  return {std::move(state), std::move(explanation)};
}

}  // namespace idmint::core
