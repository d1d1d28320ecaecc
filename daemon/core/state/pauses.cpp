#include "daemon/core/state/pauses.hpp"

#include <algorithm>
#include <utility>

#include "protocol/base/text.hpp"

namespace idmint::core {
namespace {

std::optional<UnixMs> paused_since(const Pauses& paused, const std::string& generator) {
  std::optional<UnixMs> since;
  for (const auto found : {paused.find(""), paused.find(generator)})
    if (found != paused.end()) since = std::min(since.value_or(end_of_time), found->second);
  return since;
}

std::string show(const std::string& name) { return name.empty() ? "every generator" : quote(name); }

std::string command_to_resume(const std::string& name, bool is_for_fleet) {
  return fmt::format("`idmint resume{}{}{}`", is_for_fleet ? " --fleet" : "", name.empty() ? "" : " ", name);
}

Finding finding_for(const std::vector<std::string>& names, UnixMs since, bool is_for_fleet) {
  return {"paused",
          fmt::format("an admin has paused {}{}, since {}", join(texts_of(names, show), ", "),
                      is_for_fleet ? " for the fleet" : "", format_time(since)),
          fmt::format("when their work is done, run {}",
                      command_to_resume(names.size() == 1 ? names.front() : "", is_for_fleet))};
}

}  // namespace

std::optional<Refusal> PauseList::refusal(const std::string& generator) const {
  if (paused.empty()) return std::nullopt;
  const auto since = paused_since(paused, generator);
  if (!since) return std::nullopt;
  return finding_for({paused.contains("") ? "" : generator}, *since, is_for_fleet)
      .as_refusal(Code::unavailable);
}

std::optional<Wait> PauseList::wait(const std::string& generator, UnixMs now, BootMs boot) const {
  if (paused.empty()) return std::nullopt;
  const auto since = paused_since(paused, generator);
  // A clock that has gone far back must not make a pause look short for all that time.
  if (!since || std::chrono::abs(now - *since) >= short_pause) return std::nullopt;
  return Wait{
      boot + (*since + short_pause - now),
      is_for_fleet
          ? "this generator, which an admin has paused; when their work is done, run `idmint resume --fleet`"
          : "this generator, which an admin has paused; when their work is done, run `idmint resume`",
      Code::unavailable, Awaits::resume};
}

std::optional<Finding> PauseList::finding(const std::vector<std::string>& generators) const {
  if (const auto all = paused.find(""); all != paused.end())
    return finding_for({""}, all->second, is_for_fleet);
  std::vector<std::string> names;
  UnixMs earliest = end_of_time;
  for (const auto& [name, since] : paused) {
    if (std::ranges::count(generators, name) == 0) continue;
    names.push_back(name);
    earliest = std::min(earliest, since);
  }
  if (names.empty()) return std::nullopt;
  return finding_for(names, earliest, is_for_fleet);
}

std::string pause(Pauses& paused, const std::string& name, UnixMs now, bool is_for_fleet) {
  const auto [entry, is_new] = paused.try_emplace(name, now);
  if (!is_new) return fmt::format("{} is already paused, since {}", show(name), format_time(entry->second));
  return fmt::format("{} is paused on {} until {}; requests wait during the first {}, and are then refused",
                     name.empty() && is_for_fleet ? "every generator that uses it" : show(name),
                     is_for_fleet ? "every host" : "this host", command_to_resume(name, is_for_fleet),
                     format_roughly(short_pause));
}

std::string resume(Pauses& paused, const std::string& name, const std::vector<std::string>& generators) {
  if (name.empty()) {
    const auto ended =
        texts_of(std::exchange(paused, {}), [](const auto& entry) { return show(entry.first); });
    return ended.empty() ? "nothing is paused" : "resumed " + join(ended, ", ");
  }
  // A pause of all becomes one of each, so that this one can end alone.
  if (const auto all = paused.extract("")) {
    for (const std::string& generator : generators) {
      UnixMs& since = paused.try_emplace(generator, all.mapped()).first->second;
      since = std::min(since, all.mapped());
    }
  }
  std::string done = paused.erase(name) > 0 ? "resumed " + quote(name) : quote(name) + " is not paused";
  if (paused.empty()) return done;
  return fmt::format("{}; still paused: {}", done,
                     join(texts_of(paused, [](const auto& entry) { return show(entry.first); }), ", "));
}

}  // namespace idmint::core
