#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "protocol/ids/backfill_runs.hpp"

namespace idmint::cli {

// Sums up a backfill as its rows get their IDs, and finds the earlier runs that it extends: those that had
// the same first rows, and so gave them the same IDs.
class RunTracker {
 public:
  RunTracker(std::uint64_t node, const BackfillRuns& earlier)
      : run_{.node = node, .lowest_id = UINT64_MAX, .digest = empty_digest} {
    for (const BackfillRun& run : earlier) longer_runs_.emplace(run.rows, run);
  }

  // Two chunks of a bulk insert have the same times, and only their other cells tell them apart.
  static std::uint64_t digest_of(std::span<const std::string> cells) {
    std::uint64_t digest = empty_digest;
    for (const std::string& cell : cells)
      for (const char byte : cell) digest = mix(digest, static_cast<unsigned char>(byte));
    return digest;
  }

  void add(std::uint64_t id, std::uint64_t row_digest) {
    run_.lowest_id = std::min(run_.lowest_id, id);
    run_.highest_id = std::max(run_.highest_id, id);
    run_.digest = mix(mix(run_.digest, id), row_digest);
    ++run_.rows;
    match_earlier_runs();
  }

  [[nodiscard]] bool has_ids() const { return run_.rows > 0; }
  [[nodiscard]] const BackfillRun& run() const { return run_; }

  [[nodiscard]] BackfillRuns extended() const {
    BackfillRuns runs = same_start_;
    std::erase_if(runs, [this](const BackfillRun& earlier) {
      return earlier.lowest_id < run_.lowest_id || earlier.highest_id > run_.highest_id;
    });
    return runs;
  }

 private:
  // FNV-1a, whose values are the same in every build, as they must be to be stored. Its multiplication moves
  // bits only upwards, so they are also folded down.
  static constexpr std::uint64_t empty_digest = 0xcbf29ce484222325;
  static std::uint64_t mix(std::uint64_t digest, std::uint64_t value) {
    const std::uint64_t product = (digest ^ value) * 0x100000001b3;
    return product ^ product >> 32U;
  }

  void match_earlier_runs() {
    for (; !longer_runs_.empty() && longer_runs_.begin()->first <= run_.rows;
         longer_runs_.erase(longer_runs_.begin()))
      if (longer_runs_.begin()->second.digest == run_.digest)
        same_start_.insert(longer_runs_.begin()->second);
  }

  BackfillRun run_;
  std::multimap<std::uint64_t, BackfillRun> longer_runs_;  // earlier runs with more rows than this one so far
  BackfillRuns same_start_;  // earlier runs whose rows were the first rows of this one
};

}  // namespace idmint::cli
