#pragma once

#include <string>

#include <boost/algorithm/hex.hpp>

#include "protocol/base/text.hpp"

// Pieces of MySQL's statements.
namespace idmint::stores {

// For a new row, which Leaf may come to share.
inline constexpr int leaf_step = 1000;

// Goes before a statement, on MariaDB.
inline constexpr std::string_view without_waiting = "SET STATEMENT innodb_lock_wait_timeout = 0 FOR ";

// No sql_mode and no character set can make hexadecimal digits mean anything but text.
inline std::string bytes_literal(const std::string& bytes) {
  return fmt::format("X'{}'", boost::algorithm::hex(bytes));
}

inline std::string text_literal(const std::string& text) { return "_utf8mb4 " + bytes_literal(text); }

}  // namespace idmint::stores
