#include "daemon/core/nodes/node_history.hpp"

#include <algorithm>
#include <sstream>

#include "protocol/base/text.hpp"

namespace idmint::core {
namespace {

// No generator's name starts with it.
constexpr std::string_view marker = ":held ";

std::optional<Tenure> read_tenure(const std::string& line) {
  if (!line.starts_with(marker)) return std::nullopt;
  std::istringstream words{line.substr(marker.size())};
  std::int64_t from = 0;
  std::int64_t until = 0;
  std::string host;
  if (!(words >> from >> until) || !std::getline(words.ignore(), host) || from < 0) return std::nullopt;
  return Tenure{host, UnixMs{Millis{from}}, UnixMs{Millis{until}}};
}

}  // namespace

NodeHistory history_in(const NodeRecord& record) {
  NodeHistory history;
  std::istringstream lines{record.layouts};
  for (std::string line; std::getline(lines, line);) {
    const std::optional<Tenure> tenure = read_tenure(line);
    if (tenure && tenure->from < tenure->until && tenure->until <= std::min(record.until, end_of_time) &&
        (history.empty() || history.back().until <= tenure->from))
      history.push_back(*tenure);
  }
  return history;
}

std::string layouts_in(const NodeRecord& record) {
  return record.layouts.substr(0, record.layouts.find(fmt::format("\n{}", marker)));
}

std::string with_history(std::string layouts, const NodeHistory& history) {
  for (const Tenure& tenure : history) {
    layouts += fmt::format("\n{}{} {} {}", marker, tenure.from.time_since_epoch().count(),
                           tenure.until.time_since_epoch().count(), tenure.host);
  }
  return layouts;
}

bool has_gap_at(const NodeHistory& history, UnixMs time) {
  const auto next = std::ranges::upper_bound(history, time, {}, &Tenure::from);
  return next != history.begin() && std::prev(next)->until <= time;
}

NodeHistory extended(NodeHistory history, const Tenure& claim, UnixMs first_used) {
  if (!history.empty() && history.back().host == claim.host && history.back().until >= claim.from) {
    history.back().until = claim.until;
  } else {
    // A claim starts where the last one ended, or in 1970. In between, the number may have been some host's
    // fixed one, or have been claimed from another store.
    const UnixMs from = std::min(std::max(first_used, claim.from), claim.until);
    for (Tenure& earlier : history) earlier.until = std::min(earlier.until, from);
    history.push_back({claim.host, from, claim.until});
  }
  std::erase_if(history, [](const Tenure& tenure) { return tenure.from >= tenure.until; });
  if (history.size() > most_tenures) history.erase(history.begin(), history.end() - most_tenures);
  return history;
}

}  // namespace idmint::core
