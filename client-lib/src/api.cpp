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
using idmint::client::Call, idmint::client::Taken;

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

int put_text(std::string_view id, char* text, size_t size) {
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
        std::array<char, IDMINT_TEXT_MAX>
            whole;  // NOLINT(cppcoreguidelines-pro-type-member-init): filled next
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
int take_slowly(idmint_generator& generator, const Call& call, Waiting waiting, Put put) noexcept {
  return guarded([&] {
    if (waiting == Waiting::never) {
      const Taken taken = generator.take_without_waiting(call);
      return taken ? put(taken)
                   : fail(Code::would_block, "no ID is at hand; the call without try_ fetches one");
    }
    const auto result = generator.take(call);
    if (const auto* refusal = std::get_if<Refusal>(&result)) return fail(*refusal);
    if constexpr (std::is_same_v<Put, ToText>) {
      if (const auto* text = std::get_if<std::string>(&result)) return put_text(*text, put.text, put.size);
    }
    return put(std::get<Taken>(result));
  });
}

int take(idmint_generator& generator, const Call& call, Waiting waiting, auto put) {
  const Taken taken = generator.take_at_once(call);
  return taken ? put(taken) : take_slowly(generator, call, waiting, put);
}

// Each fast path is compiled whole, as calls within it would cost a quarter of its time. They stand apart, so
// that a shorter one doesn't save registers for a longer.
[[gnu::flatten, gnu::noinline]] int next_of_any_kind(idmint_generator& generator, const char* key,
                                                     uint64_t* id, Waiting waiting) {
  return take(generator, {Call::Kind::integers, key_or_none(key)}, waiting, ToIntegers{id});
}

int first_or_next(Run run, idmint_generator& generator, uint64_t* id, Waiting waiting) {
  if (run.count == 0) return next_of_any_kind(generator, nullptr, id, waiting);
  *id = run.first;
  return IDMINT_OK;
}

[[gnu::flatten, gnu::noinline]] int next_lent(idmint_generator& generator, uint64_t* id, Waiting waiting) {
  return first_or_next(generator.take_lent(Form::integer), generator, id, waiting);
}

int next_plain(idmint_generator& generator, uint64_t* id, Waiting waiting) {
  if (generator.takes_from_loan()) return next_lent(generator, id, waiting);
  return first_or_next(generator.take_buffered(Form::integer), generator, id, waiting);
}

[[gnu::flatten, gnu::noinline]] int next_uuid(idmint_generator* generator, uint8_t* uuid, Waiting waiting) {
  if (generator == nullptr || uuid == nullptr) return fail_on_null();
  if (generator->makes_uuid4()) return put_uuid(Form::uuid4, 0, uuid);
  const Run run = generator->takes_from_loan() ? generator->take_lent(Form::uuid7)
                                               : generator->take_buffered(Form::uuid7);
  if (run.count > 0) return put_uuid(Form::uuid7, run.first, uuid);
  return take_slowly(*generator, {Call::Kind::uuid}, waiting, [uuid](const Taken& taken) {
    return put_uuid(taken.style->form, taken.run.first, uuid);
  });
}

int check_room(char* text, size_t size) {
  if (size == 0) return fail(Code::invalid, "the size is 0; give room for IDMINT_TEXT_MAX bytes");
  text[0] = '\0';
  return IDMINT_OK;
}

[[gnu::flatten, gnu::noinline]] int next_text(idmint_generator* generator, const char* key, char* text,
                                              size_t size, Waiting waiting) {
  if (generator == nullptr || text == nullptr) return fail_on_null();
  if (const int error = check_room(text, size)) return error;
  const Call call{Call::Kind::text, key_or_none(key)};
  const ToText put{generator->key_of(call), text, size};
  if (generator->makes_uuid4() && key == nullptr) return put({{.count = 1}, idmint::client::uuid4_style()});
  return take(*generator, call, waiting, put);
}

// Calls `body` with the generator's style, if its IDs are UUIDs or integers as `for_uuids` says.
int convert(idmint_generator& generator, bool for_uuids, auto body) {
  return guarded([&] {
    const auto found = generator.style();
    if (const auto* refusal = std::get_if<Refusal>(&found)) return fail(*refusal);
    const IdStyle& style = *std::get<const IdStyle*>(found);
    const char* mismatch = nullptr;
    if (for_uuids && style.form == Form::integer)
      mismatch = " makes integers; use idmint_to_text or idmint_from_text";
    if (!for_uuids && style.form != Form::integer)
      mismatch = " makes UUIDs; use idmint_uuid_to_text or idmint_uuid_from_text";
    if (style.text == IdStyle::Text::serial) mismatch = " is a serial, which has only text; store that";
    return mismatch != nullptr ? fail(Code::wrong_kind, idmint::quote(generator.name()) + mismatch)
                               : body(style);
  });
}

int fail_to_read(const idmint_generator& generator, std::string_view text, const std::string& example) {
  return fail(Code::invalid, idmint::quote(text) + " is not an ID of " + idmint::quote(generator.name()) +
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
    *out = new idmint_generator{name, idmint::client::socket_path(options.socket),
                                options.timeout_ms == 0 ? idmint::default_timeout : timeout};
    return int{IDMINT_OK};
  });
}

[[gnu::flatten]] int idmint_next(idmint_generator* generator, uint64_t* id) {
  if (generator == nullptr || id == nullptr) return fail_on_null();
  return next_plain(*generator, id, Waiting::allowed);
}

int idmint_next_for(idmint_generator* generator, const char* key, uint64_t* id) {
  if (generator == nullptr || key == nullptr || id == nullptr) return fail_on_null();
  return next_of_any_kind(*generator, key, id, Waiting::allowed);
}

[[gnu::flatten]] int idmint_try_next(idmint_generator* generator, const char* key_or_null, uint64_t* id) {
  if (generator == nullptr || id == nullptr) return fail_on_null();
  return key_or_null != nullptr ? next_of_any_kind(*generator, key_or_null, id, Waiting::never)
                                : next_plain(*generator, id, Waiting::never);
}

int idmint_fill(idmint_generator* generator, uint64_t* ids, size_t count) {
  if (generator == nullptr || (ids == nullptr && count > 0)) return fail_on_null();
  while (count > 0) {
    const Call call{.count = static_cast<uint32_t>(std::min<size_t>(count, idmint::max_run_count))};
    const int error = take(*generator, call, Waiting::allowed, [&](const Taken& taken) {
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

int idmint_next_uuid(idmint_generator* generator, uint8_t uuid[16]) {
  return next_uuid(generator, uuid, Waiting::allowed);
}

int idmint_try_next_uuid(idmint_generator* generator, uint8_t uuid[16]) {
  return next_uuid(generator, uuid, Waiting::never);
}

int idmint_next_text(idmint_generator* generator, char* text, size_t size) {
  return next_text(generator, nullptr, text, size, Waiting::allowed);
}

int idmint_next_text_for(idmint_generator* generator, const char* key, char* text, size_t size) {
  return key != nullptr ? next_text(generator, key, text, size, Waiting::allowed) : fail_on_null();
}

int idmint_try_next_text(idmint_generator* generator, const char* key_or_null, char* text, size_t size) {
  return next_text(generator, key_or_null, text, size, Waiting::never);
}

int idmint_to_text(idmint_generator* generator, uint64_t id, char* text, size_t size) {
  if (generator == nullptr || text == nullptr) return fail_on_null();
  if (const int error = check_room(text, size)) return error;
  if (id > idmint::max_id)
    return fail(Code::invalid, "that is no ID, as it is negative or does not fit 63 bits");
  return convert(*generator, false,
                 [&](const IdStyle& style) { return ToText{{}, text, size}({{.first = id}, &style}); });
}

int idmint_uuid_to_text(idmint_generator* generator, const uint8_t uuid[16], char* text, size_t size) {
  if (generator == nullptr || uuid == nullptr || text == nullptr) return fail_on_null();
  if (const int error = check_room(text, size)) return error;
  idmint::UuidBytes bytes{};
  std::memcpy(bytes.data(), uuid, bytes.size());
  return convert(*generator, true,
                 [&](const IdStyle& style) { return put_text(style.text_of(bytes), text, size); });
}

int idmint_from_text(idmint_generator* generator, const char* text, size_t length, uint64_t* id) {
  if (generator == nullptr || (text == nullptr && length > 0) || id == nullptr) return fail_on_null();
  return convert(*generator, false, [&](const IdStyle& style) {
    const auto number = style.read_number({text, length});
    if (!number)
      return fail_to_read(*generator, {text, length}, style.text_of(1'307'025'659'294'674'945, {}));
    *id = *number;
    return int{IDMINT_OK};
  });
}

int idmint_uuid_from_text(idmint_generator* generator, const char* text, size_t length, uint8_t uuid[16]) {
  if (generator == nullptr || (text == nullptr && length > 0) || uuid == nullptr) return fail_on_null();
  return convert(*generator, true, [&](const IdStyle& style) {
    const auto bytes = style.read_uuid({text, length});
    constexpr idmint::UuidHalves example{0x017F'22E2'79B0'7CC3, 0x98C4'DC0C'0C07'398F};
    if (!bytes) return fail_to_read(*generator, {text, length}, style.text_of(example.bytes()));
    std::memcpy(uuid, bytes->data(), bytes->size());
    return int{IDMINT_OK};
  });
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
