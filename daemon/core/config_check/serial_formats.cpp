#include "daemon/core/config_check/serial_formats.hpp"

#include "daemon/core/config_check/config_check.hpp"
#include "protocol/base/text.hpp"

namespace idmint::core {
namespace {

void note_as_earlier(const std::string& name, Snapshot& state) {
  SerialRecord& record = state.serials.at(name);
  const std::uint64_t bound = issued_below(name, state);
  if (bound > 0 && !record.format.empty()) {
    std::uint64_t& highest = record.earlier_formats[record.format];
    highest = std::max(highest, bound - 1);
  }
  record.format.clear();
}

}  // namespace

void retire_format(const std::string& name, Snapshot& state) {
  note_as_earlier(name, state);
  state.counters.erase(name);
  state.other_keys.erase(name);
  state.settings.at(name).floor.reset();
}

bool is_recorded_format(const config::Generator& generator, const Snapshot& state) {
  const auto record = state.serials.find(generator.name);
  return record != state.serials.end() && record->second.format == generator.serial().spec();
}

void record_format(const config::Generator& generator, Snapshot& state) {
  if (is_recorded_format(generator, state)) return;
  const SerialFormat& format = generator.serial();
  SerialRecord& record = state.serials[generator.name];
  const auto settings = state.settings.find(generator.name);
  const std::string previous = record.format;
  // A state that replaces a lost one can't know how far another format has got, so an admin must say again.
  if (settings != state.settings.end() && generator.store.empty() &&
      (previous.empty() || !SerialFormat::from_spec(previous).reads_like(format)))
    settings->second.floor_covers = {};
  if (!previous.empty() && settings != state.settings.end()) {
    const bool counts_go_on = SerialFormat::from_spec(previous).counts_like(format);
    counts_go_on ? note_as_earlier(generator.name, state) : retire_format(generator.name, state);
  }
  for (const auto& [spec, earlier_highest] : record.earlier_formats) {
    const SerialFormat earlier = SerialFormat::from_spec(spec);
    if (const auto highest = format.translate(earlier, earlier_highest)) {
      IdSettings& saved = state.settings.at(generator.name);
      // The fleet would refuse it, but only after a reload had stopped the running generator. A format
      // that still awaits the fleet may be one that it has refused, and the host must be able to leave that.
      if (spec == previous && !earlier.reads_like(format) && !saved.store.empty() &&
          saved.store == generator.store && !state.host.awaiting_fleet.contains(generator.name)) {
        throw BadInput(
            "{}: {} has issued texts as {}, and its store can't tell how far {} would have to skip; change "
            "it back, or {}",
            generator.origin, quote(generator.name), earlier.describe(), format.describe(),
            ways_to_change_format);
      }
      saved.floor = format.higher(saved.floor.value_or(0), *highest);
    } else if (earlier.can_meet(format)) {
      throw BadInput(
          "{}: the format of {}, {}, could write a text that it has issued as {}; change it back, or {}",
          generator.origin, quote(generator.name), format.describe(), earlier.describe(),
          ways_to_change_format);
    }
  }
  record.format = format.spec();
}

}  // namespace idmint::core
