#include "config/reader/encoding.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <boost/locale/encoding_utf.hpp>

#include "protocol/base/text.hpp"
#include "protocol/wire/errors.hpp"

namespace idmint::config {
namespace {

std::string from_utf16(std::string_view bytes, bool big_endian, const std::string& file) {
  std::u16string units;
  for (std::size_t i = 0; i + 1 < bytes.size(); i += 2) {
    const auto first = static_cast<unsigned char>(bytes[i]);
    const auto second = static_cast<unsigned char>(bytes[i + 1]);
    units.push_back(static_cast<char16_t>(big_endian ? first * 256 + second : second * 256 + first));
  }
  const auto damaged = [&file] {
    return BadInput(fmt::format("{}: this is damaged UTF-16; save it as UTF-8", file));
  };
  if (bytes.size() % 2 != 0) throw damaged();
  try {
    return boost::locale::conv::utf_to_utf<char>(units, boost::locale::conv::stop);
  } catch (const boost::locale::conv::conversion_error&) {
    throw damaged();
  }
}

std::string to_utf8(std::string_view bytes, const std::string& file) {
  // Without a byte order mark, the zero half of the first character gives UTF-16 away.
  const std::size_t first_zero = bytes.substr(0, 2).find('\0');
  if (bytes.starts_with("\xFE\xFF") || first_zero == 0) return from_utf16(bytes, true, file);
  if (bytes.starts_with("\xFF\xFE") || first_zero == 1) return from_utf16(bytes, false, file);
  return std::string{bytes};
}

bool is_stray_control(char byte) {
  return static_cast<unsigned char>(byte) < ' ' && byte != '\n' && byte != '\t';
}

}  // namespace

std::string to_clean_utf8(std::string_view bytes, const std::string& file) {
  const std::string utf8 = to_utf8(bytes, file);
  std::string text;
  for (std::size_t i = utf8.starts_with("\xEF\xBB\xBF") ? 3 : 0; i < utf8.size(); ++i) {
    if (utf8[i] == '\r' && utf8[i + 1] == '\n') continue;
    text += utf8[i] == '\r' ? '\n' : utf8[i];
  }

  const auto valid_end = text.begin() + static_cast<std::ptrdiff_t>(valid_utf8_length(text));
  const auto bad = std::find_if(text.begin(), valid_end, is_stray_control);
  if (bad == text.end()) return text;
  throw BadInput(fmt::format("{}:{}: the byte {} is not UTF-8 text; save the file as UTF-8", file,
                             std::count(text.begin(), bad, '\n') + 1, printable({&*bad, 1})));
}

}  // namespace idmint::config
