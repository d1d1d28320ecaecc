#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "daemon/core/store/jobs.hpp"

namespace idmint::sim {

// What a store's server holds, and its standby copies.
struct StoreData {
  // The highest value given out, by store key without "counters/".
  std::map<std::string, std::uint64_t> counters;
  std::map<std::uint64_t, core::NodeRecord> nodes;
  std::map<std::uint64_t, UnixMs> owned_from;  // where each node's present owner took it over
};

// A shared store in memory. Whoever calls it decides when a job is applied, and whether its reply arrives.
struct FakeStore : StoreData {
  core::JobResult apply(const core::Job& job);
  core::AddResult add(const core::Add& job);

  // While the synchronous standby is cut off, writes become visible but are not acknowledged. They last if it
  // catches up, and a failover drops them. No acknowledged write is lost either way.
  void cut_off_standby();
  void catch_up() { standby_.reset(); }
  void fail_over();

  std::set<std::string> locked;
  std::set<std::string> refused;

 private:
  core::JobResult run(const core::Job& job);
  [[nodiscard]] bool applies(const core::Swap& swap) const;

  std::optional<StoreData> standby_;  // while it is cut off
};

}  // namespace idmint::sim
