#include <pthread.h>

#include <array>
#include <cstddef>
#include <cstring>

#include <idmint/idmint.h>

#include "client-lib/src/handle.hpp"
#include "protocol/base/printable.hpp"
#include "protocol/ids/form.hpp"
#include "protocol/wire/names.hpp"

using idmint::Code, idmint::Form, idmint::IdStyle, idmint::Refusal, idmint::Run;
using idmint::client::Call, idmint::client::Handle, idmint::client::Taken;

// After a sleep, each page of code that a call touches costs as much as several warm calls do. So each call
// that may need no daemon is compiled whole, from the start of a page, and its slow parts are kept out of
// line.
#define FAST_CALL [[gnu::flatten, gnu::aligned(4096)]]

namespace {

// An idmint_generator is a handle's shared part.
Handle::Shared& shared_of(idmint_generator* generator) {
  return *reinterpret_cast<Handle::Shared*>(generator);
}
Handle& handle_of(idmint_generator* generator) { return shared_of(generator).handle(); }

// No destructor, so that it still works while the thread ends.
thread_local std::array<char, 1024> last_error;

[[gnu::cold, gnu::noinline]] int fail(Code code, std::string_view message) noexcept {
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

int fail(const Refusal& refusal) { return fail(refusal.code, refusal.message); }

std::optional<std::string_view> key_or_none(const char* key) {
  return key != nullptr ? std::optional<std::string_view>{key} : std::nullopt;
}

// A UUID's random bits come from the kernel, which could refuse.
int unless_thrown(auto body) noexcept try { return body(); } catch (const std::exception& error) {
  return fail(Code::system, error.what());
}

// Where a call puts what it has taken.
struct ToIntegers {
  uint64_t* ids;

  int operator()(const Taken& taken) const {
    std::uint64_t id = taken.run.first;
    for (std::uint32_t i = 0; i < taken.run.count; ++i, id += taken.run.stride) ids[i] = id;
    return IDMINT_OK;
  }
};

int put_uuid(Form form, std::uint64_t number, uint8_t* uuid) {
  return unless_thrown([&] {
    idmint::complete_uuid(form, number).write_bytes(uuid);
    return int{IDMINT_OK};
  });
}

[[gnu::noinline]] int put_text(std::string_view id, char* text, size_t size) {
  if (id.size() >= size) {
    return fail(Code::invalid, "the ID " + std::string{id} + " needs " + std::to_string(id.size() + 1) +
                                   " bytes; give room for IDMINT_TEXT_MAX");
  }
  text[id.copy(text, id.size())] = '\0';
  return IDMINT_OK;
}

struct ToText {
  std::string_view key;
  char* text;
  size_t size;

  int operator()(const Taken& taken) const {
    static_assert(IDMINT_TEXT_MAX > idmint::max_text_bytes);
    return unless_thrown([&] {
      if (size < IDMINT_TEXT_MAX) {
        std::array<char, IDMINT_TEXT_MAX> whole;
        return put_text({whole.data(), taken.style->write(taken.run.first, key, whole.data())}, text, size);
      }
      *taken.style->write(taken.run.first, key, text) = '\0';
      return int{IDMINT_OK};
    });
  }
};

enum class Waiting : std::uint8_t { allowed, never };

// For a call that has found nothing at once.
template <typename Put>
[[gnu::cold, gnu::noinline]] int take_slowly(Handle& handle, const Call& call, Waiting waiting,
                                             Put put) noexcept {
  return guarded([&] {
    if (waiting == Waiting::never) {
      const Taken taken = handle.take_without_waiting(call);
      return taken ? put(taken)
                   : fail(Code::would_block, "no ID is at hand; the call without try_ fetches one");
    }
    const auto result = handle.take(call);
    if (const auto* refusal = std::get_if<Refusal>(&result)) return fail(*refusal);
    if constexpr (std::is_same_v<Put, ToText>) {
      if (const auto* text = std::get_if<std::string>(&result)) return put_text(*text, put.text, put.size);
    }
    return put(std::get<Taken>(result));
  });
}

int take(Handle& handle, const Call& call, Waiting waiting, auto put) {
  const Taken taken = handle.take_at_once(call);
  return taken ? put(taken) : take_slowly(handle, call, waiting, put);
}

int next_integer(Handle& handle, const char* key, uint64_t* id, Waiting waiting) {
  return take(handle, {Call::Kind::integers, key_or_none(key)}, waiting, ToIntegers{id});
}

[[gnu::noinline]] int next_unless_plain(idmint_generator* generator, uint64_t* id, Waiting waiting) {
  return next_integer(handle_of(generator), nullptr, id, waiting);
}

int next_plain(idmint_generator* generator, uint64_t* id, Waiting waiting) {
  const Run run = shared_of(generator).stock.take_plain(Form::integer);
  if (run.count == 0) return next_unless_plain(generator, id, waiting);
  *id = run.first;
  return IDMINT_OK;
}

int fill_integers(idmint_generator* generator, const char* key, uint64_t* ids, size_t count) {
  if (generator == nullptr || (ids == nullptr && count > 0)) return fail_on_null();
  while (count > 0) {
    const Call call{.key = key_or_none(key),
                    .count = static_cast<uint32_t>(std::min<size_t>(count, idmint::max_run_count))};
    const int error = take(handle_of(generator), call, Waiting::allowed, [&](const Taken& taken) {
      count -= taken.run.count;
      return ToIntegers{std::exchange(ids, ids + taken.run.count)}(taken);
    });
    if (error != IDMINT_OK) {
      std::fill_n(ids, count, 0);
      return error;
    }
  }
  return IDMINT_OK;
}

int next_uuid(idmint_generator* generator, uint8_t* uuid, Waiting waiting) {
  if (generator == nullptr || uuid == nullptr) return fail_on_null();
  const Run run = shared_of(generator).stock.take_plain(Form::uuid7);
  if (run.count > 0) return put_uuid(Form::uuid7, run.first, uuid);
  if (handle_of(generator).makes_uuid4()) return put_uuid(Form::uuid4, 0, uuid);
  return take_slowly(handle_of(generator), {Call::Kind::uuid}, waiting, [uuid](const Taken& taken) {
    return put_uuid(taken.style->form, taken.run.first, uuid);
  });
}

int check_room(char* text, size_t size) {
  if (size == 0) return fail(Code::invalid, "the size is 0; give room for IDMINT_TEXT_MAX bytes");
  text[0] = '\0';
  return IDMINT_OK;
}

int next_text(idmint_generator* generator, const char* key, char* text, size_t size, Waiting waiting) {
  if (generator == nullptr || text == nullptr) return fail_on_null();
  if (const int error = check_room(text, size)) return error;
  const Call call{Call::Kind::text, key_or_none(key)};
  Handle& handle = handle_of(generator);
  const ToText put{handle.key_of(call), text, size};
  if (handle.makes_uuid4() && key == nullptr) return put({{.count = 1}, handle.uuid4_style()});
  return take(handle, call, waiting, put);
}

// Calls `body` with the generator's style, if its IDs are UUIDs or integers as `for_uuids` says.
int convert(Handle& handle, bool for_uuids, auto body) {
  return guarded([&] {
    const auto found = handle.style();
    if (const auto* refusal = std::get_if<Refusal>(&found)) return fail(*refusal);
    const IdStyle& style = *std::get<const IdStyle*>(found);
    const char* mismatch = nullptr;
    if (for_uuids && style.form == Form::integer)
      mismatch = " makes integers; use idmint_to_text or idmint_from_text";
    if (!for_uuids && style.form != Form::integer)
      mismatch = " makes UUIDs; use idmint_uuid_to_text or idmint_uuid_from_text";
    if (style.text == IdStyle::Text::serial) mismatch = " is a serial, which has only text; store that";
    return mismatch != nullptr ? fail(Code::wrong_kind, idmint::quote(handle.name()) + mismatch)
                               : body(style);
  });
}

int fail_to_read(const Handle& handle, std::string_view text, const std::string& example) {
  return fail(Code::invalid, idmint::quote(text) + " is not an ID of " + idmint::quote(handle.name()) +
                                 "; its IDs are written like " + example);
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
    auto* handle = new Handle{name,
                              idmint::client::socket_path(options.socket),
                              options.password_file,
                              options.timeout_ms == 0 ? idmint::default_timeout : timeout,
                              {options.should_stop, options.context}};
    *out = reinterpret_cast<idmint_generator*>(&handle->shared());
    return int{IDMINT_OK};
  });
}

FAST_CALL int idmint_next(idmint_generator* generator, uint64_t* id) {
  if (generator == nullptr || id == nullptr) return fail_on_null();
  return next_plain(generator, id, Waiting::allowed);
}

FAST_CALL int idmint_next_for(idmint_generator* generator, const char* key, uint64_t* id) {
  if (generator == nullptr || key == nullptr || id == nullptr) return fail_on_null();
  return next_integer(handle_of(generator), key, id, Waiting::allowed);
}

FAST_CALL int idmint_try_next(idmint_generator* generator, const char* key_or_null, uint64_t* id) {
  if (generator == nullptr || id == nullptr) return fail_on_null();
  return key_or_null != nullptr ? next_integer(handle_of(generator), key_or_null, id, Waiting::never)
                                : next_plain(generator, id, Waiting::never);
}

int idmint_fill(idmint_generator* generator, uint64_t* ids, size_t count) {
  return fill_integers(generator, nullptr, ids, count);
}

int idmint_fill_for(idmint_generator* generator, const char* key, uint64_t* ids, size_t count) {
  return key != nullptr ? fill_integers(generator, key, ids, count) : fail_on_null();
}

FAST_CALL int idmint_next_uuid(idmint_generator* generator, uint8_t uuid[16]) {
  return next_uuid(generator, uuid, Waiting::allowed);
}

FAST_CALL int idmint_try_next_uuid(idmint_generator* generator, uint8_t uuid[16]) {
  return next_uuid(generator, uuid, Waiting::never);
}

FAST_CALL int idmint_next_text(idmint_generator* generator, char* text, size_t size) {
  return next_text(generator, nullptr, text, size, Waiting::allowed);
}

FAST_CALL int idmint_next_text_for(idmint_generator* generator, const char* key, char* text, size_t size) {
  return key != nullptr ? next_text(generator, key, text, size, Waiting::allowed) : fail_on_null();
}

FAST_CALL int idmint_try_next_text(idmint_generator* generator, const char* key_or_null, char* text,
                                   size_t size) {
  return next_text(generator, key_or_null, text, size, Waiting::never);
}

int idmint_to_text(idmint_generator* generator, uint64_t id, char* text, size_t size) {
  if (generator == nullptr || text == nullptr) return fail_on_null();
  if (const int error = check_room(text, size)) return error;
  if (id > idmint::max_id)
    return fail(Code::invalid,
                "that is no ID, as it is negative or does not fit 63 bits; check where it came from");
  return convert(handle_of(generator), false,
                 [&](const IdStyle& style) { return ToText{{}, text, size}({{.first = id}, &style}); });
}

int idmint_uuid_to_text(idmint_generator* generator, const uint8_t uuid[16], char* text, size_t size) {
  if (generator == nullptr || uuid == nullptr || text == nullptr) return fail_on_null();
  if (const int error = check_room(text, size)) return error;
  idmint::UuidBytes bytes{};
  std::memcpy(bytes.data(), uuid, bytes.size());
  return convert(handle_of(generator), true,
                 [&](const IdStyle& style) { return put_text(style.text_of(bytes), text, size); });
}

int idmint_from_text(idmint_generator* generator, const char* text, size_t length, uint64_t* id) {
  if (generator == nullptr || (text == nullptr && length > 0) || id == nullptr) return fail_on_null();
  return convert(handle_of(generator), false, [&](const IdStyle& style) {
    const auto number = style.read_number({text, length});
    if (!number)
      return fail_to_read(handle_of(generator), {text, length}, style.text_of(1'307'025'659'294'674'945, {}));
    *id = *number;
    return int{IDMINT_OK};
  });
}

int idmint_uuid_from_text(idmint_generator* generator, const char* text, size_t length, uint8_t uuid[16]) {
  if (generator == nullptr || (text == nullptr && length > 0) || uuid == nullptr) return fail_on_null();
  return convert(handle_of(generator), true, [&](const IdStyle& style) {
    const auto bytes = style.read_uuid({text, length});
    constexpr idmint::UuidHalves example{0x017F'22E2'79B0'7CC3, 0x98C4'DC0C'0C07'398F};
    if (!bytes) return fail_to_read(handle_of(generator), {text, length}, style.text_of(example.bytes()));
    std::memcpy(uuid, bytes->data(), bytes->size());
    return int{IDMINT_OK};
  });
}

int idmint_time_of(idmint_generator* generator, uint64_t id, int64_t* unix_ms) {
  if (generator == nullptr || unix_ms == nullptr) return fail_on_null();
  return guarded([&] {
    const auto time = handle_of(generator).time_of(id);
    if (const auto* refusal = std::get_if<Refusal>(&time)) return fail(*refusal);
    *unix_ms = std::get<idmint::UnixMs>(time).time_since_epoch().count();
    return int{IDMINT_OK};
  });
}

void idmint_close(idmint_generator* generator) {
  guarded([generator] {
    if (generator != nullptr) delete &handle_of(generator);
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
