#pragma once

#include <algorithm>

#include "daemon/core/store/jobs.hpp"
#include "protocol/ids/backfill_runs.hpp"

// The record of a node number that is set aside for backfills or an SQL function. To any host it is a claim
// that never ends, so none takes the number, however wide its pool becomes. It has the backfills' runs in
// place of layouts.
namespace idmint::core {

inline bool is_set_aside(const NodeRecord& record) { return record.until == end_of_time; }

inline NodeRecord set_aside_record(std::uint64_t node, const BackfillRuns& runs, std::uint64_t nonce) {
  const bool has_function = std::ranges::any_of(runs, &BackfillRun::is_sql_function);
  return {node, end_of_time, has_function ? "(sql)" : "(backfill)", format_runs(runs),
          fmt::format("backfill-{}", nonce)};
}

}  // namespace idmint::core
