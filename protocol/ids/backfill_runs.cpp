#include "protocol/ids/backfill_runs.hpp"

#include <sstream>

#include "protocol/base/text.hpp"

namespace idmint {
namespace {

[[noreturn]] void refuse_overlap(const BackfillRun& run, const BackfillRun& earlier) {
  if (earlier.is_sql_function()) {
    throw BadInput(
        "node {} belongs to a function of `idmint sql`, whose IDs from {} on these could repeat; give "
        "another "
        "--node",
        run.node, earlier.lowest_id);
  }
  throw BadInput(
      "an earlier backfill with node {} gave IDs from {} to {}, which these could repeat; give another "
      "--node{}",
      run.node, earlier.lowest_id, earlier.highest_id,
      run.is_sql_function() ? "" : ", or add these rows at the end of that run's input and run it all again");
}

}  // namespace

std::string format_runs(const BackfillRuns& runs) {
  std::string text;
  for (const BackfillRun& run : runs)
    text += fmt::format("{} {} {} {} {}\n", run.node, run.lowest_id, run.highest_id, run.rows, run.digest);
  return text;
}

BackfillRuns parse_runs(std::string_view text) {
  BackfillRuns runs;
  std::istringstream words{std::string{text}};
  while (!(words >> std::ws).eof()) {
    BackfillRun run;
    if (!(words >> run.node >> run.lowest_id >> run.highest_id >> run.rows >> run.digest))
      throw BadInput("the record of earlier backfills is damaged; each line must have five numbers");
    runs.insert(run);
  }
  return runs;
}

BackfillRuns runs_of_node(BackfillRuns runs, std::uint64_t node) {
  std::erase_if(runs, [node](const BackfillRun& run) { return run.node != node; });
  return runs;
}

void add_run(BackfillRuns& runs, const BackfillRun& run, const BackfillRuns& extended) {
  BackfillRuns kept{run};
  for (const BackfillRun& earlier : runs) {
    if (earlier == run || extended.contains(earlier)) continue;
    if (earlier.node == run.node && earlier.lowest_id <= run.highest_id &&
        run.lowest_id <= earlier.highest_id)
      refuse_overlap(run, earlier);
    kept.insert(earlier);
  }
  if (kept.size() > max_backfill_runs) {
    throw BadInput(
        "{} backfills are on record, which is the most; add these rows at the end of the last one's "
        "input, and run it all again",
        max_backfill_runs);
  }
  runs = std::move(kept);
}

}  // namespace idmint
