#include "protocol/wire/password.hpp"

#include <fcntl.h>

#include "protocol/base/descriptor.hpp"
#include "protocol/base/parse.hpp"
#include "protocol/base/printable.hpp"

namespace idmint {

std::variant<std::string, Refusal> read_password_file(const std::string& path, PasswordOf owner) {
  constexpr std::size_t max_store_password_bytes = 4096;
  const bool is_own = owner == PasswordOf::daemon;
  const std::size_t most = is_own ? max_password_bytes : max_store_password_bytes;
  const auto refuse = [&path](const std::string& why) {
    return Refusal{Code::unauthorized, "the password file " + quote(path) + why};
  };
  std::string bytes(2 * most, '\0');
  const Descriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  const ssize_t count = file ? ::read(file.get(), bytes.data(), bytes.size()) : -1;
  if (count < 0)
    return refuse(" can't be read: " + error_text(errno) +
                  "; check the path, and that this user may read it");

  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  std::string_view line{bytes.data(), static_cast<std::size_t>(count)};
  if (line.starts_with(byte_order_mark)) line.remove_prefix(byte_order_mark.size());
  line = line.substr(0, line.find_first_of("\r\n"));
  if (is_own) line = trim(line);
  if (line.empty()) return refuse(" has no password on its first line; put it there");
  if (line.size() > most)
    return refuse(" has a password of more than " + std::to_string(most) + " bytes; shorten it");
  if (is_own ? !is_printable(line) : line.find('\0') != std::string_view::npos)
    return refuse(" is not plain text; save it as ASCII or UTF-8, and not as UTF-16");
  return std::string{line};
}

}  // namespace idmint
