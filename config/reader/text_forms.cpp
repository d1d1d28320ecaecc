// The settings that say how a generator's IDs are written.
#include "config/reader/parts.hpp"
#include "protocol/base/text.hpp"
#include "protocol/ids/text_ids.hpp"

namespace idmint::config {
namespace {

TextForm read_serial_format(const Section& section) {
  const Section entry = section.require("format");
  if (!entry.is_scalar()) entry.refuse("put quotes around it, like format: \"{yyyy}{MM}{dd}-{n:6}\"");
  return {.kind = TextForm::Kind::serial,
          .format = entry.parse([](std::string_view text) { return SerialFormat{text}; })};
}

}  // namespace

std::optional<TextForm> read_text_form(const Section& section, Type type) {
  if (type == Type::serial) return read_serial_format(section);
  std::optional<TextForm> form;
  if (const auto entry = section.find("text")) {
    const auto kind = static_cast<TextForm::Kind>(entry->choice({"base32", "ulid", "typeid"}));
    const Type fits = kind == TextForm::Kind::base32 ? Type::snowflake : Type::uuid7;
    if (type != fits)
      entry->refuse("{} is for a generator of type {}; change one of the two", entry->text(), name_of(fits));
    form = {kind};
  }
  if (const auto entry = section.find("prefix")) {
    if (!form || form->kind != TextForm::Kind::type_id)
      entry->refuse("only a TypeID has one; add `text: typeid`");
    form->prefix = entry->line_of_text();
    if (!is_typeid_prefix(form->prefix)) {
      entry->refuse(
          "a TypeID's prefix has up to 63 letters from a to z, and underscores between them; the "
          "underscore after it is added for you");
    }
  }
  return form;
}

// A bare count would not say which period it belongs to.
std::uint64_t read_serial_start(const Section& entry, const SerialFormat& format) {
  if (const auto reading = format.read(entry.text())) return reading->serial.number();
  if (format.period() == SerialFormat::Period::forever && to_number(entry.text()))
    return entry.number(0, Serial::max_count);
  entry.refuse("{} does not fit the format; write the last ID that was issued, like {}", quote(entry.text()),
               format.write({format.period_of(std::chrono::year{2026} / 12 / 25), 123}, "KEY"));
}

}  // namespace idmint::config
