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
  std::map<std::string, std::uint64_t> marks;  // likewise
  std::map<std::uint64_t, core::NodeRecord> nodes;
  core::Records records;
};

// A shared store in memory. Whoever calls it decides when an exchange is applied, and whether its reply
// arrives.
struct FakeStore : StoreData {
  core::Exchanged apply(const core::Exchange& exchange);

  // While the synchronous standby is cut off, writes become visible but are not acknowledged. They last if it
  // catches up, and a failover drops them. No acknowledged write is lost either way.
  void cut_off_standby();
  void catch_up() { standby_.reset(); }
  void fail_over();

  // What the server shows of a change: a new identity, only a new start, or nothing.
  enum class Shows : std::uint8_t { identity, start, nothing };
  void go_back_to(const StoreData& older, Shows shows = Shows::identity);
  void restart() { server.start += "'"; }

  core::Server server{"server", "start"};
  std::string risk;
  std::set<std::string> locked;
  std::set<std::string> refused;

  // Each exchange counts as one or the other.
  std::uint64_t reads = 0;
  std::uint64_t writes = 0;

 private:
  core::JobResult run(const core::Job& job);
  core::AddResult add(const core::Add& job);
  void swap(const core::RecordSwap& swap);
  [[nodiscard]] core::View view(const core::Exchange& exchange) const;

  std::optional<StoreData> standby_;  // while it is cut off
  bool has_written_ = false;          // in the present exchange
};

}  // namespace idmint::sim
