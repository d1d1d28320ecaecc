// Values on their way between JavaScript and C++.
//
// Only src/native.ts calls the addon, with values of the right types. So Node-API fails only while its thread
// is being ended, and then each later call fails harmlessly too.
#pragma once

#include <node_api.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace idmint::node {

template <std::size_t Count>
std::array<napi_value, Count> arguments_of(napi_env env, napi_callback_info call, void** data = nullptr) {
  std::array<napi_value, Count> arguments{};
  std::size_t count = Count;
  napi_get_cb_info(env, call, &count, arguments.data(), nullptr, data);
  return arguments;
}

inline napi_value property(napi_env env, napi_value object, const char* name) {
  napi_value value = nullptr;
  napi_get_named_property(env, object, name, &value);
  return value;
}

// Nothing if the value is no string.
inline std::optional<std::string> read_string(napi_env env, napi_value value) {
  std::size_t length = 0;
  if (napi_get_value_string_utf8(env, value, nullptr, 0, &length) != napi_ok) return std::nullopt;
  std::string text(length, '\0');
  napi_get_value_string_utf8(env, value, text.data(), length + 1, nullptr);
  return text;
}

inline std::uint32_t read_uint32(napi_env env, napi_value value) {
  std::uint32_t number = 0;
  napi_get_value_uint32(env, value, &number);
  return number;
}

inline std::uint64_t read_bigint(napi_env env, napi_value value) {
  std::uint64_t number = 0;
  bool is_exact = false;
  napi_get_value_bigint_uint64(env, value, &number, &is_exact);
  return number;
}

inline napi_value new_boolean(napi_env env, bool truth) {
  napi_value value = nullptr;
  napi_get_boolean(env, truth, &value);
  return value;
}

inline napi_value new_bigint(napi_env env, std::uint64_t number) {
  napi_value value = nullptr;
  napi_create_bigint_uint64(env, number, &value);
  return value;
}

inline napi_value new_string(napi_env env, std::string_view text) {
  napi_value value = nullptr;
  napi_create_string_utf8(env, text.data(), text.size(), &value);
  return value;
}

}  // namespace idmint::node
