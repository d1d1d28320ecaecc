#include "protocol/ids/text_form.hpp"

#include "protocol/ids/text_ids.hpp"

namespace idmint {

IdStyle style_of(Form form, const TextForm* text, std::uint64_t number) {
  if (text == nullptr) return {form};
  switch (text->kind) {
    case TextForm::Kind::base32: return {form, IdStyle::Text::base32};
    case TextForm::Kind::ulid: return {form, IdStyle::Text::ulid};
    case TextForm::Kind::type_id:
      return {.form = form, .text = IdStyle::Text::type_id, .before = typeid_start(text->prefix)};
    case TextForm::Kind::serial: break;
  }
  return text->format.value().style_on(Serial::of(number).date);
}

}  // namespace idmint
