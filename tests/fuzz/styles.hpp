#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "protocol/base/parse.hpp"
#include "protocol/ids/id_style.hpp"
#include "protocol/wire/names.hpp"
#include "tests/fuzz/target.hpp"

namespace idmint {

// What a valid style writes fits the room that callers give it, even with the longest key, and is read back.
inline void check_writing(const IdStyle& style, std::uint64_t number) {
  require(style.is_valid());
  const std::string key(max_name_bytes - std::string_view{"g:"}.size(), 'k');
  std::string room(2 * max_text_bytes, '\0');
  const std::string_view text{room.data(), style.write(number, key, room.data())};
  require(!text.empty() && text.size() <= max_text_bytes && room.find_last_not_of('\0') == text.size() - 1);
  require(style.text_of(number, key).size() == text.size());

  if (style.text == IdStyle::Text::serial) return;
  if (style.form == Form::integer) return require(style.read_number(text) == number);
  // A valid style may have a prefix that no TypeID has.
  const auto uuid = style.read_uuid(text);
  require(uuid ? style.text_of(*uuid) == trim(text) : style.text == IdStyle::Text::type_id);
}

}  // namespace idmint
