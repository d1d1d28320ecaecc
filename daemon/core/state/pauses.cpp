#include "daemon/core/state/pauses.hpp"

#include <algorithm>
#include <utility>

#include "protocol/base/text.hpp"

namespace idmint::core {
namespace {

std::optional<UnixMs> paused_since(const HostRecord& host, const std::string& generator) {
  if (host.paused.empty()) return std::nullopt;
  std::optional<UnixMs> since;
  for (const auto found : {host.paused.find(""), host.paused.find(generator)})
    if (found != host.paused.end()) since = std::min(since.value_or(end_of_time), found->second);
  return since;
}

std::string show(const std::string& name) { return name.empty() ? "every generator" : quote(name); }

std::string command_to_resume(const std::string& name) {
  return fmt::format("`idmint resume{}{}`", name.empty() ? "" : " ", name);
}

Finding finding_for(const std::vector<std::string>& names, UnixMs since) {
  return {
      "paused",
      fmt::format("an admin has paused {}, since {}", join(texts_of(names, show), ", "), format_time(since)),
      fmt::format("when their work is done, run {}",
                  command_to_resume(names.size() == 1 ? names.front() : ""))};
}

}  // namespace

std::optional<Refusal> pause_refusal(const HostRecord& host, const std::string& generator) {
  const auto since = paused_since(host, generator);
  if (!since) return std::nullopt;
  return finding_for({host.paused.contains("") ? "" : generator}, *since).as_refusal(Code::unavailable);
}

std::optional<Wait> pause_wait(const HostRecord& host, const std::string& generator, UnixMs now,
                               BootMs boot) {
  const auto since = paused_since(host, generator);
  // A clock that has gone far back must not make a pause look short for all that time.
  if (!since || std::chrono::abs(now - *since) >= short_pause) return std::nullopt;
  return Wait{boot + (*since + short_pause - now), "`idmint resume`; an admin has paused this generator",
              Code::unavailable, Awaits::resume};
}

std::optional<Finding> pause_finding(const HostRecord& host, const std::vector<std::string>& generators) {
  if (const auto all = host.paused.find(""); all != host.paused.end()) return finding_for({""}, all->second);
  std::vector<std::string> names;
  UnixMs earliest = end_of_time;
  for (const auto& [name, since] : host.paused) {
    if (std::ranges::count(generators, name) == 0) continue;
    names.push_back(name);
    earliest = std::min(earliest, since);
  }
  if (names.empty()) return std::nullopt;
  return finding_for(names, earliest);
}

std::string pause(HostRecord& host, const std::string& name, UnixMs now) {
  const auto [entry, is_new] = host.paused.try_emplace(name, now);
  if (!is_new) return fmt::format("{} is already paused, since {}", show(name), format_time(entry->second));
  return fmt::format(
      "{} is paused on this host until {}; requests wait during the first {}, and are then refused",
      show(name), command_to_resume(name), format_roughly(short_pause));
}

std::string resume(HostRecord& host, const std::string& name, const std::vector<std::string>& generators) {
  if (name.empty()) {
    const auto ended =
        texts_of(std::exchange(host.paused, {}), [](const auto& entry) { return show(entry.first); });
    return ended.empty() ? "nothing is paused" : "resumed " + join(ended, ", ");
  }
  // A pause of all becomes one of each, so that this one can end alone.
  if (const auto all = host.paused.extract("")) {
    for (const std::string& generator : generators) {
      UnixMs& since = host.paused.try_emplace(generator, all.mapped()).first->second;
      since = std::min(since, all.mapped());
    }
  }
  std::string done = host.paused.erase(name) > 0 ? "resumed " + quote(name) : quote(name) + " is not paused";
  if (host.paused.empty()) return done;
  return fmt::format("{}; still paused: {}", done,
                     join(texts_of(host.paused, [](const auto& entry) { return show(entry.first); }), ", "));
}

}  // namespace idmint::core
