#include "request.hpp"

namespace idmint::node {
namespace {

using Integers = std::vector<std::uint64_t>;
using Key = std::optional<std::string>;
using Text = std::array<char, IDMINT_TEXT_MAX>;
using Uuid = std::array<std::uint8_t, 16>;

Outcome last_failure(int error) { return Failure{error, idmint_last_error()}; }

Outcome text_unless(int error, const Text& text) {
  return error != IDMINT_OK ? last_failure(error) : std::string{text.data()};
}

Outcome uuid_unless(int error, const Uuid& uuid) {
  Text text{};
  idmint_uuid_format(uuid.data(), text.data());
  return text_unless(error, text);
}

Outcome integers(idmint_generator* generator, const Key& key, std::size_t count) {
  Integers ids(count);
  const int error = key ? idmint_fill_for(generator, key->c_str(), ids.data(), count)
                        : idmint_fill(generator, ids.data(), count);
  if (error == IDMINT_OK) return ids;
  // A generator's last IDs are not to be lost, and the next request meets the same error at once.
  std::erase(ids, 0);
  return ids.empty() || idmint_error_is_transient(error) != 0 ? last_failure(error) : std::move(ids);
}

Outcome one_uuid(idmint_generator* generator) {
  Uuid uuid{};
  return uuid_unless(idmint_next_uuid(generator, uuid.data()), uuid);
}

Outcome one_text(idmint_generator* generator, const Key& key) {
  Text text{};
  return text_unless(key ? idmint_next_text_for(generator, key->c_str(), text.data(), text.size())
                         : idmint_next_text(generator, text.data(), text.size()),
                     text);
}

Outcome integer_to_text(idmint_generator* generator, std::uint64_t id) {
  Text text{};
  return text_unless(idmint_to_text(generator, id, text.data(), text.size()), text);
}

Outcome uuid_to_text(idmint_generator* generator, const std::string& id) {
  Uuid uuid{};
  Text text{};
  if (const int error = idmint_uuid_parse(id.data(), id.size(), uuid.data())) return last_failure(error);
  return text_unless(idmint_uuid_to_text(generator, uuid.data(), text.data(), text.size()), text);
}

Outcome integer_from_text(idmint_generator* generator, const std::string& text) {
  std::uint64_t id = 0;
  const int error = idmint_from_text(generator, text.data(), text.size(), &id);
  return error != IDMINT_OK ? last_failure(error) : Integers{id};
}

Outcome uuid_from_text(idmint_generator* generator, const std::string& text) {
  Uuid uuid{};
  return uuid_unless(idmint_uuid_from_text(generator, text.data(), text.size(), uuid.data()), uuid);
}

template <typename... Arguments>
Request call_with(auto function, const Arguments&... arguments) {
  return [=](idmint_generator* generator) { return function(generator, arguments...); };
}

}  // namespace

Request read_request(napi_env env, napi_value request) {
  const auto string_at = [&](const char* name) { return read_string(env, property(env, request, name)); };
  const auto op = string_at("op");
  if (op == "integers")
    return call_with(integers, string_at("key"),
                     std::max(read_uint32(env, property(env, request, "count")), 1U));
  if (op == "uuid") return one_uuid;
  if (op == "text") return call_with(one_text, string_at("key"));
  if (op == "fromText")
    return call_with(string_at("kind") == "uuid" ? uuid_from_text : integer_from_text,
                     string_at("text").value_or(""));
  if (const auto uuid = string_at("id")) return call_with(uuid_to_text, *uuid);
  return call_with(integer_to_text, read_bigint(env, property(env, request, "id")));
}

napi_value new_outcome(napi_env env, const Outcome& outcome) {
  napi_value value = nullptr;
  if (const auto* failure = std::get_if<Failure>(&outcome)) {
    napi_value code = nullptr;
    napi_create_int32(env, failure->code, &code);
    napi_create_object(env, &value);
    napi_set_named_property(env, value, "code", code);
    napi_set_named_property(env, value, "message", new_string(env, failure->message));
    return value;
  }
  napi_create_array(env, &value);
  if (const auto* text = std::get_if<std::string>(&outcome)) {
    napi_set_element(env, value, 0, new_string(env, *text));
    return value;
  }
  std::uint32_t index = 0;
  for (const std::uint64_t id : std::get<Integers>(outcome))
    napi_set_element(env, value, index++, new_bigint(env, id));
  return value;
}

}  // namespace idmint::node
