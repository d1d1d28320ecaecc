#include "daemon/core/config_check/unsafe_generators.hpp"

#include "daemon/core/config_check/config_check.hpp"
#include "daemon/core/config_check/serial_formats.hpp"

namespace idmint::core {
namespace {

constexpr const char* give_a_scope =
    "set `store`, or `increment` and an `offset` for each host; or `scope: host` if no other host writes to "
    "the same table";

bool has_issued(const std::string& name, const Snapshot& state) {
  return highest_issued(name, state).has_value();
}

// The formats of the serial called `gone` that share a text with `generator`, each with its highest number.
std::vector<std::pair<SerialFormat, std::uint64_t>> formats_met(const config::Generator& generator,
                                                                const std::string& gone,
                                                                std::uint64_t highest,
                                                                const Snapshot& state) {
  std::vector<std::pair<SerialFormat, std::uint64_t>> formats;
  const SerialRecord& record = state.serials.at(gone);
  if (!record.format.empty()) formats.emplace_back(SerialFormat::from_spec(record.format), highest);
  for (const auto& [spec, number] : record.earlier_formats)
    formats.emplace_back(SerialFormat::from_spec(spec), number);
  std::erase_if(formats, [&](const auto& each) { return !generator.serial().can_meet(each.first); });
  return formats;
}

// The start_after that keeps `generator` clear of the one called `gone`, whose highest ID is given. There is
// none for a serial that puts their texts in another order.
std::optional<std::uint64_t> start_to_pass(const config::Generator& generator, const std::string& gone,
                                           std::uint64_t highest, const Snapshot& state) {
  if (!generator.traits().is_serial()) return highest;
  std::uint64_t start = 0;
  for (const auto& [format, number] : formats_met(generator, gone, highest, state)) {
    const std::optional<std::uint64_t> as_own = generator.serial().translate(format, number);
    if (!as_own) return std::nullopt;
    start = std::max(start, *as_own);
  }
  return start;
}

// Whether `generator` could issue an ID that the one called `gone` has, whose highest is given, if it had no
// start_after.
bool could_repeat(const config::Generator& generator, const std::string& gone, std::uint64_t highest,
                  const Snapshot& state) {
  const IdSettings& old = state.settings.at(gone);
  if (generator.type != old.type) return false;
  if (generator.traits().is_serial()) return !formats_met(generator, gone, highest, state).empty();
  // A sequence in a store has no counter until an admin has said where it starts.
  if (!generator.traits().has_timestamp()) return generator.store.empty();
  if (generator.traits().needs_node && generator.layout.same_ids_as(old.layout)) return false;
  return generator.layout.lower_bound(generator.layout.first_tick_from(state.host.watermark)) <= highest;
}

// The first generator that has left the config, is retired or not as asked, and whose IDs this one could
// repeat.
std::optional<Finding> rename_of(const config::Generator& generator, const config::Config& config,
                                 const Snapshot& state, bool is_retired = false) {
  for (const auto& [gone, highest] : state.host.absent_generators) {
    if (highest == 0 || config.has_generator(gone) || config.has_retired(gone) != is_retired ||
        !could_repeat(generator, gone, highest, state))
      continue;
    const std::optional<std::uint64_t> start = start_to_pass(generator, gone, highest, state);
    if (start && generator.start_after >= start) continue;
    Finding finding{"generator_renamed",
                    fmt::format("{} has left the config, and {} would issue its IDs again", quote(gone),
                                quote(generator.name)),
                    "if both feed one table, "};
    if (!start) {
      finding.fix += ways_to_change_format;
    } else if (state.settings.at(gone).store.empty()) {
      finding.fix += fmt::format("give {} start_after: {}", quote(generator.name), generator.show(*start));
    } else {
      // Other hosts have issued from the store too, and may have got further.
      finding.fix += fmt::format("give {} the table's highest ID as its start_after, and at least {}",
                                 quote(generator.name), generator.show(*start));
    }
    if (!is_retired)
      finding.fix +=
          fmt::format(". If they don't, list {} under `retired:`. Then run `idmint reload`", quote(gone));
    return finding;
  }
  return std::nullopt;
}

// A generator that is refused as a rename stays among the absent, so that a restart doesn't take it for one
// that was already in use.
void record_absent(const config::Config& config, Snapshot& state) {
  auto& absent = state.host.absent_generators;
  for (const auto& [name, settings] : state.settings) {
    if (config.has_generator(name)) continue;
    if (const auto highest = highest_issued(name, state)) absent.try_emplace(name, *highest);
  }
  for (const config::Generator& generator : config.generators) {
    if (rename_of(generator, config, state) &&
        (absent.contains(generator.name) || !has_issued(generator.name, state)))
      absent.try_emplace(generator.name, 0);
    else
      absent.erase(generator.name);
  }
}

// The first start that knows of scopes lists the counters that are in use without one. The list never grows.
void record_unscoped(const config::Config& config, Snapshot& state) {
  const auto& before = state.host.unscoped_counters;
  std::set<std::string> names;
  for (const config::Generator& generator : config.generators) {
    if (generator.lacks_scope() &&
        (before ? before->contains(generator.name) : has_issued(generator.name, state)))
      names.insert(generator.name);
  }
  state.host.unscoped_counters = std::move(names);
}

}  // namespace

void record_unsafe_generators(const config::Config& config, Snapshot& state) {
  if (config.development) return;
  record_absent(config, state);
  record_unscoped(config, state);
}

std::optional<Finding> why_unsafe(const config::Generator& generator, const config::Config& config,
                                  const Snapshot& state) {
  if (config.development) return std::nullopt;
  if (generator.lacks_scope() && !state.host.unscoped_counters.value().contains(generator.name)) {
    return Finding{"scope_needed",
                   fmt::format("{} counts on this host alone, so another host would issue the same IDs",
                               quote(generator.name)),
                   fmt::format("in the config, {}. Then run `idmint reload`", give_a_scope)};
  }
  if (!state.host.absent_generators.contains(generator.name)) return std::nullopt;
  return rename_of(generator, config, state);
}

std::optional<Finding> replaces_retired(const config::Generator& generator, const config::Config& config,
                                        const Snapshot& state) {
  return rename_of(generator, config, state, true);
}

std::optional<Finding> host_only(const Snapshot& state) {
  const auto& names = state.host.unscoped_counters;
  if (!names || names->empty()) return std::nullopt;
  return Finding{
      "host_only",
      fmt::format("another host would issue the same IDs as {}", join(texts_of(*names, quote), " and ")),
      give_a_scope};
}

}  // namespace idmint::core
