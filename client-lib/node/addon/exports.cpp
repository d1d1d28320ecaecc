// The addon's functions, which src/addon.ts describes.

#include <cstring>
#include <stdexcept>

#include "background.hpp"

namespace idmint::node {
namespace {

// JavaScript holds it as an external value.
struct Handle {
  SharedGenerator generator;
  std::weak_ptr<Delivery> latest_delivery;
  std::uint64_t* word = nullptr;  // where its plain taker leaves an ID
};

Handle& handle_of(napi_env env, napi_value external) {
  void* handle = nullptr;
  if (napi_get_value_external(env, external, &handle) != napi_ok)
    throw std::invalid_argument{"that is no handle"};
  return *static_cast<Handle*>(handle);
}

idmint_generator* generator_of(napi_env env, napi_value external) {
  return handle_of(env, external).generator.get();
}

// A key on the stack, for the calls that never wait.
class KeyArgument {
 public:
  KeyArgument(napi_env env, napi_value value)
      : is_given_(napi_get_value_string_utf8(env, value, bytes_.data(), bytes_.size(), &length_) == napi_ok) {
  }

  // A NUL would cut it short, and make it another key. One that fills the buffer is too long for libidmint.
  [[nodiscard]] bool is_whole() const { return !is_given_ || std::strlen(bytes_.data()) == length_; }
  [[nodiscard]] const char* or_null() const { return is_given_ ? bytes_.data() : nullptr; }

 private:
  std::array<char, 256> bytes_;
  std::size_t length_ = 0;
  bool is_given_;
};

napi_value open_handle(napi_env env, napi_callback_info call) {
  const auto [name, socket_value, password_file_value, timeout_ms] = arguments_of<4>(env, call);
  const std::string socket = read_string(env, socket_value).value_or("");
  const std::string password_file = read_string(env, password_file_value).value_or("");
  const idmint_options options{sizeof options, socket.c_str(), read_uint32(env, timeout_ms),
                               password_file.c_str()};
  idmint_generator* generator = nullptr;
  if (idmint_open(read_string(env, name).value_or("").c_str(), &options, &generator) != IDMINT_OK)
    throw std::runtime_error{idmint_last_error()};

  auto* owned = new Handle{{generator, idmint_close}, {}};
  const auto collect = [](napi_env, void* data, void*) { delete static_cast<Handle*>(data); };
  napi_value handle = nullptr;
  if (napi_create_external(env, owned, collect, nullptr, &handle) != napi_ok) delete owned;
  return handle;
}

napi_value close_handle(napi_env env, napi_callback_info call) {
  Handle& handle = handle_of(env, arguments_of<1>(env, call)[0]);
  handle.generator.reset();
  abandon(env, handle.latest_delivery);
  return nullptr;
}

// Success is `undefined`, which saves a slow caller a cold call into Node.
napi_value miss_unless(napi_env env, bool has_id) { return has_id ? nullptr : new_boolean(env, true); }

// The commonest call. Node-API's reading of an argument and making of a bigint would cost more than the ID
// does. So each handle has a function of its own for it, which leaves the ID in a word that JavaScript reads.
napi_value try_plain_integer(napi_env env, napi_callback_info call) {
  void* data = nullptr;
  napi_get_cb_info(env, call, nullptr, nullptr, nullptr, &data);
  const auto* handle = static_cast<const Handle*>(data);
  return miss_unless(env, idmint_try_next(handle->generator.get(), nullptr, handle->word) == IDMINT_OK);
}

napi_value plain_taker_of(napi_env env, napi_callback_info call) {
  void* word = nullptr;
  const auto [external] = arguments_of<1>(env, call, &word);
  Handle& handle = handle_of(env, external);
  handle.word = static_cast<std::uint64_t*>(word);
  napi_value taker = nullptr;
  napi_create_function(env, nullptr, 0, try_plain_integer, &handle, &taker);
  napi_set_named_property(env, taker, "handle", external);  // so that the handle outlasts the function
  return taker;
}

napi_value try_integer_for(napi_env env, napi_callback_info call) {
  void* data = nullptr;
  const auto [handle, key_value] = arguments_of<2>(env, call, &data);
  auto* word = static_cast<std::uint64_t*>(data);
  const KeyArgument key{env, key_value};
  idmint_generator* generator = generator_of(env, handle);
  return miss_unless(env, key.is_whole() && idmint_try_next(generator, key.or_null(), word) == IDMINT_OK);
}

napi_value try_uuid(napi_env env, napi_callback_info call) {
  std::array<std::uint8_t, 16> uuid;
  if (idmint_try_next_uuid(generator_of(env, arguments_of<1>(env, call)[0]), uuid.data()) != IDMINT_OK)
    return nullptr;
  std::array<char, 37> text;
  idmint_uuid_format(uuid.data(), text.data());
  return new_string(env, {text.data(), text.size() - 1});
}

napi_value try_text(napi_env env, napi_callback_info call) {
  const auto [handle, key_value] = arguments_of<2>(env, call);
  const KeyArgument key{env, key_value};
  std::array<char, IDMINT_TEXT_MAX> text;
  if (!key.is_whole() ||
      idmint_try_next_text(generator_of(env, handle), key.or_null(), text.data(), text.size()) != IDMINT_OK)
    return nullptr;
  return new_string(env, text.data());
}

napi_value fetch_here(napi_env env, napi_callback_info call) {
  const auto [handle, request] = arguments_of<2>(env, call);
  return new_outcome(env, read_request(env, request)(generator_of(env, handle)));
}

napi_value fetch_in_background(napi_env env, napi_callback_info call) {
  const auto [external, request, done] = arguments_of<3>(env, call);
  Handle& handle = handle_of(env, external);
  handle.latest_delivery = run_in_background(env, handle.generator, read_request(env, request), done);
  return nullptr;
}

// No exception crosses into Node.
template <napi_callback Function>
napi_property_descriptor exported(const char* name, void* data = nullptr) {
  const napi_callback method = [](napi_env env, napi_callback_info call) -> napi_value {
    try {
      return Function(env, call);
    } catch (const std::exception& error) {
      napi_throw_error(env, nullptr, error.what());
      return nullptr;
    }
  };
  return {.utf8name = name, .method = method, .data = data};
}

}  // namespace
}  // namespace idmint::node

NAPI_MODULE_INIT() {
  using namespace idmint::node;
  void* word = nullptr;
  napi_value buffer = nullptr;
  napi_value view = nullptr;
  if (napi_create_arraybuffer(env, sizeof(std::uint64_t), &word, &buffer) != napi_ok) return nullptr;
  napi_create_typedarray(env, napi_biguint64_array, 1, buffer, 0, &view);
  napi_set_named_property(env, exports, "word", view);

  const std::array functions{exported<open_handle>("open"),
                             exported<close_handle>("close"),
                             exported<plain_taker_of>("plainTakerOf", word),
                             exported<try_integer_for>("tryIntegerFor", word),
                             exported<try_uuid>("tryUuid"),
                             exported<try_text>("tryText"),
                             exported<fetch_here>("fetchSync"),
                             exported<fetch_in_background>("fetch")};
  napi_define_properties(env, exports, functions.size(), functions.data());
  return exports;
}
