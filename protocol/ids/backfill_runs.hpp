#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

// What is remembered of `idmint backfill`, so that no run repeats another's IDs.
//
// A run's IDs follow from its input alone. So two runs with one node number are safe together only if their
// IDs lie in separate ranges, or if one extends the other: it starts with the same rows, and gives them the
// same IDs.
//
// The function of `idmint sql` is a run with no rows, whose range never ends.
namespace idmint {

struct BackfillRun {
  std::uint64_t node = 0;
  std::uint64_t lowest_id = 0;
  std::uint64_t highest_id = 0;
  std::uint64_t rows = 0;
  std::uint64_t digest = 0;  // of those rows and their IDs

  [[nodiscard]] bool is_sql_function() const { return rows == 0; }
  auto operator<=>(const BackfillRun&) const = default;
};

using BackfillRuns = std::set<BackfillRun>;

// Their text then fits in a store's record.
inline constexpr std::size_t max_backfill_runs = 500;

// One line for each run.
std::string format_runs(const BackfillRuns& runs);

// Throws BadInput.
BackfillRuns parse_runs(std::string_view text);

BackfillRuns runs_of_node(BackfillRuns runs, std::uint64_t node);

// Puts `run` in the place of those that it extends. Throws BadInput if its IDs could overlap any other's.
void add_run(BackfillRuns& runs, const BackfillRun& run, const BackfillRuns& extended);

}  // namespace idmint
