#pragma once

#include "daemon/core/state/save_tracker.hpp"

// Some faults are seen only after they may have caused duplicates. Stopping would no longer help, so IDs go
// on, and the alarm stays in the state until an admin has looked and acknowledged it.
namespace idmint::core {

inline Finding duplicates_finding(const std::string& what, const TimeSpan& span) {
  return {"duplicates_possible",
          fmt::format("{}, so those dated from about {} to {} may not be unique", what,
                      format_time(span.from), format_time(span.until)),
          "widen that span by the largest difference between your hosts' clocks, look for duplicates in its "
          "rows, whose IDs `idmint range` gives, and then run `idmint acknowledge`"};
}

// `what` names the fault and the IDs. A second report of the same widens its span.
inline void report_possible_duplicates(const std::string& what, TimeSpan span, BootMs now, SaveTracker& saves,
                                       Notices& notices) {
  const auto [entry, is_new] = saves.edit_host().possible_duplicates.try_emplace(what, span);
  entry->second = {std::min(entry->second.from, span.from), std::max(entry->second.until, span.until)};
  saves.save_by(now);
  if (is_new) notices.push_back(duplicates_finding(what, span).as_notice(Severity::error));
}

}  // namespace idmint::core
