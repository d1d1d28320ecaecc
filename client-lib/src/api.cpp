#include <pthread.h>

#include <array>
#include <cstddef>
#include <cstring>

#include <idmint/idmint.h>

#include "client-lib/src/handle.hpp"
#include "protocol/base/printable.hpp"
#include "protocol/ids/form.hpp"
#include "protocol/wire/names.hpp"

using idmint::Code, idmint::Grant, idmint::Form, idmint::Refusal, idmint::Run;

struct idmint_generator : idmint::client::Handle {
  using Handle::Handle;
};

namespace {

// No destructor, so that it still works while the thread ends.
thread_local std::array<char, 1024> last_error;

int fail(Code code, std::string_view message) noexcept {
  const std::size_t length = idmint::valid_utf8_length(message.substr(0, last_error.size() - 1));
  last_error[message.copy(last_error.data(), length)] = '\0';
  return static_cast<int>(code);
}

int fail_on_null() noexcept {
  return fail(Code::invalid, "an argument is NULL; check that idmint_open succeeded");
}

// No exception crosses into C, and no cancellation unwinds a thread that holds the handle's lock.
template <typename Body>
[[gnu::noinline]] int guarded(Body body) noexcept {
  int cancel_state = 0;
  ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  int result = IDMINT_OK;
  try {
    result = body();
  } catch (const std::exception& error) {
    result = fail(Code::system, error.what());
  }
  ::pthread_setcancelstate(cancel_state, nullptr);
  return result;
}

int take_slowly(idmint_generator& generator, bool uuid, std::size_t wanted, Grant& grant) noexcept {
  return guarded([&] {
    const auto taken = generator.take(wanted, uuid);
    if (const auto* refusal = std::get_if<Refusal>(&taken)) return fail(refusal->code, refusal->message);
    grant = std::get<Grant>(taken);
    return int{IDMINT_OK};
  });
}

int take_text(idmint_generator& generator, std::optional<std::string_view> key, char* text,
              size_t size) noexcept {
  static_assert(IDMINT_TEXT_MAX > idmint::max_text_bytes);
  if (size == 0) return fail(Code::invalid, "the size is 0; give room for IDMINT_TEXT_MAX bytes");
  text[0] = '\0';
  return guarded([&] {
    const auto taken = generator.take_text(key);
    if (const auto* refusal = std::get_if<Refusal>(&taken)) return fail(refusal->code, refusal->message);
    const auto& id = std::get<std::string>(taken);
    if (id.size() >= size) {
      return fail(Code::invalid, "the ID " + id + " needs " + std::to_string(id.size() + 1) +
                                     " bytes; give room for IDMINT_TEXT_MAX");
    }
    text[id.copy(text, id.size())] = '\0';
    return int{IDMINT_OK};
  });
}

int first_or_fill(Run run, idmint_generator* generator, uint64_t* id) {
  if (run.count == 0) return idmint_fill(generator, id, 1);
  *id = run.first;
  return IDMINT_OK;
}

// Each fast path is compiled whole, as calls within it would cost a quarter of its time. This one stands
// apart, so that the buffer's path doesn't save registers for it.
[[gnu::flatten, gnu::noinline]] int next_lent(idmint_generator* generator, uint64_t* id) {
  return first_or_fill(generator->take_lent(Form::integer, 1), generator, id);
}

}  // namespace

int idmint_open(const char* name, const idmint_options* options_or_null, idmint_generator** out) {
  if (out != nullptr) *out = nullptr;
  if (name == nullptr || out == nullptr) return fail_on_null();
  idmint_options options = IDMINT_OPTIONS_INIT;
  if (options_or_null != nullptr) {
    if (options_or_null->size < sizeof options.size)
      return fail(Code::invalid, "the options' size is not set; start from IDMINT_OPTIONS_INIT");
    std::memcpy(&options, options_or_null, std::min(options_or_null->size, sizeof options));
  }
  return guarded([&] {
    if (const auto refusal = idmint::check_name(name)) return fail(Code::invalid, refusal->message);
    const idmint::Millis timeout{options.timeout_ms};
    *out = new idmint_generator{name, idmint::client::socket_path(options.socket),
                                options.timeout_ms == 0 ? idmint::default_timeout : timeout};
    return int{IDMINT_OK};
  });
}

[[gnu::flatten]] int idmint_next(idmint_generator* generator, uint64_t* id) {
  if (generator == nullptr || id == nullptr) return fail_on_null();
  if (generator->takes_from_loan()) return next_lent(generator, id);
  return first_or_fill(generator->take_buffered(Form::integer, 1), generator, id);
}

int idmint_next_for(idmint_generator* generator, const char* key, uint64_t* id) {
  if (generator == nullptr || key == nullptr || id == nullptr) return fail_on_null();
  return guarded([&] {
    const auto taken = generator->take_for(key);
    if (const auto* refusal = std::get_if<Refusal>(&taken)) return fail(refusal->code, refusal->message);
    *id = std::get<Grant>(taken).run.first;
    return int{IDMINT_OK};
  });
}

int idmint_fill(idmint_generator* generator, uint64_t* ids, size_t count) {
  if (generator == nullptr || (ids == nullptr && count > 0)) return fail_on_null();
  while (count > 0) {
    Grant grant{generator->take_at_once(
        Form::integer, static_cast<uint32_t>(std::min<size_t>(count, idmint::max_run_count)))};
    if (const int error = grant.run.count > 0 ? IDMINT_OK : take_slowly(*generator, false, count, grant)) {
      std::fill_n(ids, count, 0);
      return error;
    }
    const Run run = grant.run;
    std::uint64_t id = run.first;
    for (size_t i = 0; i < run.count; ++i, id += run.stride) ids[i] = id;
    ids += run.count;
    count -= run.count;
  }
  return IDMINT_OK;
}

[[gnu::flatten]] int idmint_next_uuid(idmint_generator* generator, uint8_t uuid[16]) {
  if (generator == nullptr || uuid == nullptr) return fail_on_null();
  Grant grant{.form = Form::uuid4};
  if (!generator->needs_no_daemon()) {
    grant = {.run = generator->take_at_once(Form::uuid7, 1), .form = Form::uuid7};
    if (const int error = grant.run.count > 0 ? IDMINT_OK : take_slowly(*generator, true, 1, grant))
      return error;
  }
  try {
    idmint::complete_uuid(grant.form, grant.run.first).write_bytes(uuid);
    return IDMINT_OK;
  } catch (const std::exception& error) {
    return fail(Code::system, error.what());
  }
}

int idmint_next_text(idmint_generator* generator, char* text, size_t size) {
  if (generator == nullptr || text == nullptr) return fail_on_null();
  return take_text(*generator, std::nullopt, text, size);
}

int idmint_next_text_for(idmint_generator* generator, const char* key, char* text, size_t size) {
  if (generator == nullptr || key == nullptr || text == nullptr) return fail_on_null();
  return take_text(*generator, key, text, size);
}

void idmint_close(idmint_generator* generator) {
  guarded([generator] {
    delete generator;
    return IDMINT_OK;
  });
}

const char* idmint_last_error(void) { return last_error.data(); }

int idmint_error_is_transient(int error) {
  return error > 0 && error <= UINT8_MAX && idmint::is_transient(static_cast<Code>(error)) ? 1 : 0;
}

void idmint_uuid_format(const uint8_t uuid[16], char text[37]) {
  idmint::UuidBytes bytes{};
  std::memcpy(bytes.data(), uuid, bytes.size());
  idmint::write_uuid(bytes, text);
  text[idmint::uuid_text_bytes] = '\0';
}

int idmint_uuid_parse(const char* text, size_t length, uint8_t uuid[16]) {
  if ((text == nullptr && length > 0) || uuid == nullptr) return fail_on_null();
  const auto bytes = idmint::to_uuid({text, length});
  if (!bytes)
    return fail(Code::invalid, "that is not a UUID; write one like 017f22e2-79b0-7cc3-98c4-dc0c0c07398f");
  std::memcpy(uuid, bytes->data(), bytes->size());
  return IDMINT_OK;
}
