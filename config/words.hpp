#pragma once

#include <string>
#include <vector>

#include "config/config.hpp"

// What the config calls each value of an enum, in the enum's order. The reader and the writer share these.
namespace idmint::config {

template <typename Enum>
std::vector<std::string> words_of() = delete;

template <>
inline std::vector<std::string> words_of<Lend>() {
  return {"user", "group", "off"};
}
template <>
inline std::vector<std::string> words_of<LogLevel>() {
  return {"debug", "info", "warning", "error"};
}
template <>
inline std::vector<std::string> words_of<LogFormat>() {
  return {"text", "json"};
}
template <>
inline std::vector<std::string> words_of<OnRollback>() {
  return {"continue", "refuse"};
}
template <>
inline std::vector<std::string> words_of<State>() {
  return {"durable", "ephemeral"};
}
template <>
inline std::vector<std::string> words_of<TlsVerify>() {
  return {"full", "ca"};
}

template <typename Enum>
std::string word_for(Enum value) {
  return words_of<Enum>().at(static_cast<std::size_t>(value));
}

}  // namespace idmint::config
