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

void record_format(const config::Generator& generator, Snapshot& state) {
  const SerialFormat& format = generator.serial();
  SerialRecord& record = state.serials[generator.name];
  if (record.format == format.text()) return;
  const auto settings = state.settings.find(generator.name);
  // A state that replaces a lost one can't know how far another format has got, so an admin must say again.
  if (settings != state.settings.end() && generator.store.empty() &&
      (record.format.empty() || !SerialFormat{record.format}.reads_like(format)))
    settings->second.floor_covers = {};
  if (!record.format.empty() && settings != state.settings.end()) {
    // The counts go on under a new format, unless they are now of another length of period.
    const bool counts_go_on = SerialFormat{record.format}.period() == format.period();
    counts_go_on ? note_as_earlier(generator.name, state) : retire_format(generator.name, state);
  }
  for (const auto& [text, highest] : record.earlier_formats) {
    const SerialFormat earlier{text};
    if (earlier.reads_like(format)) {
      std::optional<std::uint64_t>& floor = state.settings.at(generator.name).floor;
      floor = std::max(floor.value_or(0), highest);
    } else if (earlier.can_meet(format)) {
      throw BadInput(
          "{}: the format of {}, {}, could write a text that it has issued as {}; change it back, or set the "
          "new texts apart, as with another prefix, or another suffix if it starts with {{key}}",
          generator.origin, quote(generator.name), quote(format.text()), quote(text));
    }
  }
  record.format = format.text();
}

}  // namespace idmint::core
