#include "daemon/core/generators/config_warnings.hpp"

#include "daemon/core/counters/shared_names.hpp"
#include "daemon/core/generators/config_check.hpp"

namespace idmint::core {
namespace {

using Findings = std::vector<Finding>;

bool is_configured(const config::Config& config, const std::string& name) {
  return std::ranges::count(config.generators, name, &config::Generator::name) > 0;
}

// The highest ID that the generator of that name may have issued, if it may have issued any.
std::optional<std::uint64_t> highest_issued(const std::string& name, const Snapshot& state) {
  const std::uint64_t bound =
      state.host.started && state.settings.contains(name) ? issued_below(name, state) : 0;
  return bound > 0 ? std::optional{bound - 1} : std::nullopt;
}

bool could_meet(const SerialFormat& format, const SerialRecord& other) {
  return !other.format.empty() && format.can_meet(SerialFormat{other.format});
}

// A new generator that seems to replace one that has gone would count from the start.
void check_renames(const config::Config& config, const Snapshot& state, Findings& findings) {
  for (const auto& [name, settings] : state.settings) {
    const auto highest = is_configured(config, name) ? std::nullopt : highest_issued(name, state);
    for (const config::Generator& generator : config.generators) {
      if (!highest || generator.type != settings.type || state.settings.contains(generator.name) ||
          generator.start_after >= highest ||
          (generator.traits().is_serial() && !could_meet(generator.serial(), state.serials.at(name))) ||
          will_issue_from(settings_in_force(generator, state), state.host.watermark) > *highest) {
        continue;
      }
      findings.push_back(
          {"generator_renamed",
           fmt::format("{} has gone, and the new {} knows nothing of its IDs", quote(name),
                       quote(generator.name)),
           fmt::format("if both feed one table, set start_after: {}", generator.show(*highest))});
    }
  }
}

// Hosts that have the old settings go on counting where they did, in a store or at their offsets, and know
// nothing of the new counter.
void check_store_change(const config::Generator& generator, const Snapshot& state, Findings& findings) {
  if (!highest_issued(generator.name, state)) return;
  const IdSettings& before = state.settings.at(generator.name);
  const bool same_format =
      before.key_format == (generator.key_format.is_default ? "" : generator.key_format.text);
  const bool was_shared = !before.store.empty() || before.progression.increment > 1;
  if (!was_shared || (before.store == generator.store && same_format)) return;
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
  if (const auto& pool = state.host.pool;
      pool && !pool->table.empty() && config.node.number >= pool->from && config.node.number <= pool->to) {
    findings.push_back(
        {"node_in_pool",
         fmt::format("node {} is in the pool of the store {}, from which other hosts may still claim it",
                     *config.node.number, quote(pool->store)),
         "choose a number outside that pool, unless no host uses it any more"});
  }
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

// Twelve digits of Unix milliseconds that start with 19 or 20 are in 1976, which nobody means.
bool looks_like_date(std::int64_t number) {
  const auto part = [number](std::int64_t below) { return static_cast<unsigned>(number / below % 100); };
  const std::chrono::year_month_day date{std::chrono::year{static_cast<int>(number / 100'000'000 % 10'000)},
                                         std::chrono::month{part(1'000'000)}, std::chrono::day{part(10'000)}};
  return number >= 197'000'000'000 && number < 210'000'000'000 && date.ok() && part(100) < 24 && part(1) < 60;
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
  const UnixMs epoch = layout.epoch() + generator.utc_offset;
  if (looks_like_date(epoch.time_since_epoch().count())) {
    findings.push_back(
        {"epoch_like_date",
         fmt::format(
             "{}: the epoch of {}, {}, looks like a date, but is read as Unix milliseconds, which is {}",
             generator.origin, quote(generator.name), epoch.time_since_epoch().count(), format_time(epoch)),
         "write a date like 2020-01-01T00:00:00Z"});
  }
}

}  // namespace

std::vector<Finding> config_warnings(const config::Config& config, const Snapshot& state, UnixMs now) {
  Findings findings;
  if (config.development) return {in_development()};
  if (!state.host.copied.empty()) findings.push_back(state_copied(state.host));
  if (auto removed = removed_generators(config, state)) findings.push_back(*std::move(removed));
  check_renames(config, state, findings);
  check_node(config, state, findings);
  check_store_keys(config, findings);

  std::vector<const config::Generator*> in_use;
  for (const config::Generator& generator : config.generators) {
    check_offset(generator, state, findings);
    check_store_change(generator, state, findings);
    check_time_field(generator, now, findings);
    if (highest_issued(generator.name, state)) in_use.push_back(&generator);
  }
  if (auto warning = host_only(in_use)) findings.push_back(*std::move(warning));
  return findings;
}

std::set<std::string> missing_generators(const config::Config& config, const Snapshot& state) {
  std::set<std::string> names = state.host.uuid_generators;
  for (const auto& [name, settings] : state.settings) {
    if (!is_configured(config, name) && highest_issued(name, state)) names.insert(name);
  }
  std::erase_if(names, [&](const std::string& name) {
    return is_configured(config, name) || std::ranges::count(config.retired, name) > 0;
  });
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

std::optional<Finding> host_only(const std::vector<const config::Generator*>& in_use) {
  std::vector<std::string> names;
  for (const config::Generator* generator : in_use) {
    if (generator->has_local_counter() &&
        (generator->progression.increment == 1 || !generator->states_offset) && !generator->host_scope)
      names.push_back(quote(generator->name));
  }
  if (names.empty()) return std::nullopt;
  return Finding{"host_only",
                 fmt::format("another host would issue the same IDs as {}", join(names, " and ")),
                 "set `store`, or `increment` and an `offset` for each host; or `scope: host` if no other "
                 "host writes to the same table"};
}

Finding state_copied(const HostRecord& host) {
  return {"state_copied",
          fmt::format("the state is a copy, as {}, so IDs that rest on it could repeat", host.copied),
          "if its original is still in use, first give this host a node number of its own, and offsets of "
          "its own with a start_after. Then run `idmint adopt --moved` "
          "if this is the only copy and is current, or else `idmint adopt --restored`"};
}

}  // namespace idmint::core
