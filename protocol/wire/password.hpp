#pragma once

#include <cstdint>
#include <string>
#include <variant>

#include "protocol/wire/errors.hpp"

namespace idmint {

inline constexpr std::size_t max_password_bytes = 512;

// A store's password is chosen by others. Spaces at its ends count, it need not be UTF-8, and it may be as
// long as a cloud's login token.
enum class PasswordOf : std::uint8_t { daemon, store };

// Every password is read in this one way: it is the file's first line, without a byte order mark, and the
// daemon's own is without spaces at its ends. No refusal shows any of the file.
std::variant<std::string, Refusal> read_password_file(const std::string& path,
                                                      PasswordOf owner = PasswordOf::daemon);

}  // namespace idmint
