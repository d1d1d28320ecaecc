#pragma once

#include <filesystem>

#include "client-lib/cli/commands/id_format.hpp"
#include "protocol/ids/backfill_runs.hpp"

namespace idmint::cli {

// The record of the backfills, and of the SQL function, that have used one node number. The daemon keeps it.
// Where there is none, or it forgets everything when it stops, a file of this user's does.
//
// Its functions throw if a host may have the number, if a run could repeat another's IDs, or if that can't be
// found out.
class Ledger {
 public:
  Ledger(Target target, const Layout& layout, std::uint64_t node);

  [[nodiscard]] const BackfillRuns& earlier() const { return earlier_; }

  // The run is on a disk when this returns, and only then may its IDs be printed.
  void record(const BackfillRun& run, const BackfillRuns& extended) const;

 private:
  Target target_;
  std::uint64_t node_;
  std::filesystem::path file_;
  BackfillRuns in_file_;
  BackfillRuns earlier_;
  bool daemon_records_ = false;
};

}  // namespace idmint::cli
