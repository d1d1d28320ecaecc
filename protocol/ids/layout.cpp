#include "protocol/ids/layout.hpp"

#include <algorithm>

#include "protocol/base/text.hpp"
#include "protocol/ids/presets.hpp"

namespace idmint {
namespace {

[[noreturn]] void refuse(std::string_view text, std::string_view cause) {
  throw BadInput(
      "the layout {} {}; name a preset ({}) or list fields from high to low, like "
      "time:41,node:10,sequence:12",
      quote(text), cause, join(texts_of(presets(), &Preset::name), ", "));
}

std::size_t index_of(const std::vector<Field>& fields, std::string_view name) {
  return static_cast<std::size_t>(std::ranges::find(fields, name, &Field::name) - fields.begin());
}

bool is_field_name(std::string_view name) {
  return !name.empty() && name.size() <= 32 && is_printable(name) &&
         name.find_first_of(" \"'\\") == std::string_view::npos;
}

std::vector<Field> parse_fields(std::string_view text) {
  if (text.find(':') == std::string_view::npos) refuse(text, "is not known");
  std::vector<Field> fields;
  unsigned total = 0;
  for (std::size_t from = 0; from <= text.size();) {
    const std::string_view part = text.substr(from, text.find(',', from) - from);
    from += part.size() + 1;
    const std::size_t colon = std::min(part.find(':'), part.size());
    const std::string_view name = trim(part.substr(0, colon));
    const std::string_view raw_bits = part.substr(std::min(colon + 1, part.size()));
    const std::uint64_t bits = to_number(trim(raw_bits)).value_or(0);
    if (!is_field_name(name) || bits == 0)
      refuse(text, fmt::format("has the malformed field {}", quote(part)));
    if (index_of(fields, name) < fields.size())
      refuse(text, fmt::format("has two fields called {}", quote(name)));
    if (bits > 64 - total) refuse(text, "has more than 64 bits");
    fields.push_back({std::string{name}, static_cast<unsigned>(bits)});
    total += fields.back().bits;
  }
  for (Field& field : fields) field.shift = total -= field.bits;
  return fields;
}

}  // namespace

Layout::Layout(std::string_view text, std::optional<UnixMs> epoch, std::optional<Millis> tick) {
  const auto* preset = find_preset(text);
  const bool is_preset = preset != nullptr;
  const Preset& defaults = is_preset ? *preset : presets().front();
  fields_ = parse_fields(is_preset ? preset->fields : text);
  name_ = is_preset ? std::string{text} : spec();
  epoch_ = epoch.value_or(UnixMs{defaults.epoch});
  tick_ = tick.value_or(defaults.tick);

  time_index_ = index_of(fields_, "time");
  sequence_index_ = index_of(fields_, "sequence");
  if (sequence_index_ == fields_.size()) sequence_index_ = index_of(fields_, "counter");
  if (time_index_ == fields_.size()) refuse(text, "has no field called time");
  if (sequence_index_ == fields_.size()) refuse(text, "has no field called sequence");
  if (std::ranges::count_if(fields_, &Field::is_callers) > 1)
    refuse(text, "has two fields that start with @, and a key can fill only one");
  if (const Field* field = caller_field()) caller_mask_ = field->max() << field->shift;
  if (tick_ <= 0ms) throw BadInput("a tick must be 1ms or longer");
  const auto last_that_fits = static_cast<Tick>(std::min(time().max(), max_id >> time().shift));
  end_tick_ = std::min(last_that_fits, tick_at(end_of_time) - 1) + 1;
}

std::string Layout::spec() const {
  return join(texts_of(fields_, [](const Field& f) { return fmt::format("{}:{}", f.name, f.bits); }), ",");
}

std::vector<Field> Layout::node_fields() const {
  std::vector<Field> result;
  std::ranges::copy_if(fields_, std::back_inserter(result), [this](const Field& f) { return is_node(f); });
  return result;
}

const Field* Layout::caller_field() const {
  const auto found = std::ranges::find_if(fields_, &Field::is_callers);
  return found != fields_.end() ? &*found : nullptr;
}

std::uint64_t Layout::max_node() const { return node_of(~std::uint64_t{0}); }

Tick Layout::tick_at(UnixMs time) const {
  const Millis elapsed = time - epoch_;
  return elapsed / tick_ - (elapsed % tick_ < 0ms ? 1 : 0);
}

Tick Layout::first_tick_from(UnixMs time) const { return tick_at(time - 1ms) + 1; }

UnixMs Layout::time_of(std::uint64_t id) const {
  if (bits() < 64 && id >> bits() != 0)
    throw BadInput("{} is wider than the {} bits of the layout {}; check the layout", id, bits(), name_);
  if (time().of(id) > static_cast<std::uint64_t>(tick_at(end_of_time)))
    throw BadInput("{} is past the year 9999 in the layout {}; check the layout and tick", id, name_);
  return start_of(static_cast<Tick>(time().of(id)));
}

std::uint64_t Layout::node_of(std::uint64_t id) const {
  std::uint64_t node = 0;
  for (const Field& field : fields_)
    if (is_node(field)) node = node << field.bits | field.of(id);
  return node;
}

std::uint64_t Layout::lower_bound(Tick tick) const {
  return static_cast<std::uint64_t>(std::clamp(tick, Tick{0}, end_tick())) << time().shift;
}

Tick Layout::first_tick_above(std::uint64_t id) const {
  return std::min(static_cast<Tick>(std::min(id, max_id) >> time().shift) + 1, end_tick());
}

std::uint64_t Layout::compose(Tick tick, std::uint64_t node, std::uint64_t sequence) const {
  std::uint64_t id = static_cast<std::uint64_t>(tick) << time().shift | sequence << this->sequence().shift;
  for (std::size_t i = fields_.size(); i-- > 0;) {
    const Field& field = fields_[i];
    if (!is_node(field)) continue;
    id |= (node & field.max()) << field.shift;
    node >>= field.bits;
  }
  return id;
}

bool Layout::same_ids_as(const Layout& other) const {
  return epoch_ == other.epoch_ && tick_ == other.tick_ && time().shift == other.time().shift &&
         sequence().shift == other.sequence().shift && sequence().bits == other.sequence().bits &&
         caller_mask_ == other.caller_mask_;
}

}  // namespace idmint
