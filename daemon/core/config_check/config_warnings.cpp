#include "daemon/core/config_check/config_warnings.hpp"

#include "daemon/core/config_check/config_check.hpp"
#include "daemon/core/config_check/unsafe_generators.hpp"
#include "daemon/core/counters/store_keys.hpp"

namespace idmint::core {
namespace {

using Findings = std::vector<Finding>;

// Hosts that have the old settings go on counting where they did, in a store or at their offsets, and know
// nothing of the new counter. Within one store, its record of the settings stops them.
void check_store_change(const config::Generator& generator, const Snapshot& state, Findings& findings) {
  if (!highest_issued(generator.name, state)) return;
  const IdSettings& before = state.settings.at(generator.name);
  const bool was_shared = !before.store.empty() || before.progression.increment > 1;
  if (!was_shared || before.store == generator.store) return;
  findings.push_back(
      {"counter_moved",
       fmt::format(
           "{} moves to another counter, and any host that goes on with the old settings will repeat its IDs",
           quote(generator.name)),
       "pause or stop it on every host before you start it on any"});
}

void check_offset(const config::Generator& generator, const Snapshot& state, Findings& findings) {
  if (!generator.traits().has_counter() || !state.settings.contains(generator.name)) return;
  const IdSettings& before = state.settings.at(generator.name);
  const config::Progression& old = before.progression;
  const config::Progression& now = generator.progression;
  const bool keeps_all = old.increment % now.increment == 0 && now.first_from(old.offset) == old.offset;
  if (!before.traits().has_counter() || keeps_all) return;
  const auto highest = highest_issued(generator.name, state);
  if (!highest) return;
  // With a store, other hosts have issued those values too.
  const bool is_stale =
      !state.host.copied.empty() || before.floor_is_unknown(state.host) || !before.store.empty();
  findings.push_back(
      {"offset_given_up",
       fmt::format("{} goes from increment {} and offset {} to increment {} and offset {}, and so gives up "
                   "values that it has issued",
                   quote(generator.name), old.increment, old.offset, now.increment, now.offset),
       is_stale ? "this state may not know the latest, so any host that newly takes one of those offsets "
                  "needs the table's highest ID as its start_after"
                : fmt::format("any host that takes one of those offsets needs start_after: {}",
                              generator.show(*highest))});
}

void check_node(const config::Config& config, const Snapshot& state, Findings& findings) {
  const std::optional<std::uint64_t> old = state.host.fixed_node;
  if (old == config.node.number) return;
  // A copy doesn't know how far its original has got with the number, nor whether that still has it.
  if (!old || !state.host.copied.empty()) return;
  std::vector<std::string> floors;
  for (const auto& [name, settings] : state.settings) {
    const auto highest = settings.traits().needs_node ? highest_issued(name, state) : std::nullopt;
    if (highest) floors.push_back(fmt::format("start_after: {} on {}", *highest, quote(name)));
  }
  if (floors.empty()) return;
  const std::string until = format_time(std::max(state.host.watermark, state.host.rewind.from));
  findings.push_back(
      {"node_given_up", fmt::format("this host gives up node {}, whose IDs are dated up to {}", *old, until),
       fmt::format(
           "any host that takes that number must wait until its clock has passed that time, or needs {}",
           join(floors, " and "))});
}

// Each sequence is named once at most, so that many of them don't make a warning for every pair.
void check_store_keys(const config::Config& config, Findings& findings) {
  for (auto one = config.generators.begin(); one != config.generators.end(); ++one) {
    const auto other = std::find_if(config.generators.begin(), one, [&](const config::Generator& earlier) {
      return are_sequences_in_one_store(*one, earlier) && StoreKeys{*one}.can_meet(StoreKeys{earlier});
    });
    if (other == one) continue;
    findings.push_back(
        {"store_keys_meet",
         fmt::format("the names of {} and {} can meet in the store {}, where they would share "
                     "a counter and use up each other's range",
                     quote(other->name), quote(one->name), quote(one->store)),
         "give them store keys of their own, as with key_format: \"{name}\", which needs every host stopped "
         "if they are in use; or set max_keys: 0 on both if they need no keys"});
  }
}

void check_time_field(const config::Generator& generator, UnixMs now, Findings& findings) {
  if (!generator.traits().has_timestamp()) return;
  const Layout& layout = generator.layout;
  if (layout.tick_at(now) >= layout.end_tick()) {
    findings.push_back(
        {"exhausted",
         fmt::format("{}: the time field of {} ended at {}, so it can issue nothing", generator.origin,
                     quote(generator.name), format_time(layout.start_of(layout.end_tick()))),
         "give it more bits or a longer tick or, if it has never issued an ID, a later epoch"});
  }
  if (generator.epoch_like_date) findings.push_back(epoch_like_date(generator));
}

}  // namespace

std::vector<Finding> config_warnings(const config::Config& config, const Snapshot& state, UnixMs now) {
  Findings findings;
  if (config.development) return {in_development()};
  if (!state.host.copied.empty()) findings.push_back(state_copied(state.host));
  if (auto removed = removed_generators(config, state)) findings.push_back(*std::move(removed));
  check_node(config, state, findings);
  check_store_keys(config, findings);

  const Snapshot applied = apply_config(config, state, now);
  for (const config::Generator& generator : config.generators) {
    check_offset(generator, state, findings);
    check_store_change(generator, state, findings);
    check_time_field(generator, now, findings);
    std::optional<Finding> unsafe = why_unsafe(generator, config, applied);
    if (!unsafe && !state.settings.contains(generator.name))
      unsafe = replaces_retired(generator, config, applied);
    if (unsafe && !generator.is_default) findings.push_back(*std::move(unsafe));
  }
  if (auto warning = host_only(applied)) findings.push_back(*std::move(warning));
  return findings;
}

std::set<std::string> missing_generators(const config::Config& config, const Snapshot& state) {
  std::set<std::string> names = state.host.uuid_generators;
  for (const auto& [name, settings] : state.settings) {
    if (!config.has_generator(name) && highest_issued(name, state)) names.insert(name);
  }
  std::erase_if(
      names, [&](const std::string& name) { return config.has_generator(name) || config.has_retired(name); });
  return names;
}

std::optional<Finding> removed_generators(const config::Config& config, const Snapshot& state) {
  const std::set<std::string> names = missing_generators(config, state);
  if (names.empty()) return std::nullopt;
  return Finding{"generator_removed",
                 fmt::format("requests are refused for generators that this host has served, and that are no "
                             "longer in the config: {}",
                             join(texts_of(names, quote), ", ")),
                 "add them under `generators:`, which replaces the default ones, or list them under "
                 "`retired:` if they are gone on purpose"};
}

Finding state_copied(const HostRecord& host) {
  return {"state_copied",
          fmt::format("the state is a copy, as {}, so IDs that depend on it could repeat", host.copied),
          "if it came from a backup or a snapshot, run `idmint adopt --restored`. If its original is still "
          "in use, first give this host a node number of its own, and offsets of its own with a start_after. "
          "Run `idmint adopt --moved` only if this is the only copy, and is current"};
}

}  // namespace idmint::core
