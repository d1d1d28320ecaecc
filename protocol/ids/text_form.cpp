#include "protocol/ids/text_form.hpp"

#include "protocol/ids/text_ids.hpp"

namespace idmint {

std::string TextForm::write(std::uint64_t number, std::string_view key) const {
  switch (kind) {
    case Kind::base32: return format_base32(number);
    case Kind::ulid: return format_ulid(complete_uuid(Form::uuid7, number).bytes());
    case Kind::type_id: return format_typeid(prefix, complete_uuid(Form::uuid7, number).bytes());
    case Kind::serial: break;
  }
  return format.value().write(Serial::of(number), key);
}

std::string format_id(Form form, const TextForm* text, std::uint64_t number, std::string_view key) {
  if (text != nullptr) return text->write(number, key);
  return form == Form::integer ? std::to_string(number) : format_uuid(complete_uuid(form, number).bytes());
}

}  // namespace idmint
