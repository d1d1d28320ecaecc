// The C++17 wrapper of idmint.h, whose comments on each function, on threads and on fork() hold here too.
//
//   idmint::Generator orders{"orders"};
//   std::uint64_t id = orders.next();
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <ostream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "idmint.h"

namespace idmint {

// what() gives the cause and the fix.
class Error : public std::runtime_error {
 public:
  Error(int code, const char* message) : std::runtime_error(message), code_(code) {}

  [[nodiscard]] int code() const noexcept { return code_; }  // one of IDMINT_ERR_*

  // Whether the same call may succeed later, as after an outage or a pause.
  [[nodiscard]] bool transient() const noexcept { return idmint_error_is_transient(code_) != 0; }

  // Throws for a C function's result, unless that is IDMINT_OK.
  static void check(int code) {
    if (code != IDMINT_OK) throw Error{code, idmint_last_error()};
  }

 private:
  int code_;
};

// A UUID, which compares, hashes and prints. It is ordered as its bytes are, and so as its text is.
struct Uuid {
  std::array<std::uint8_t, 16> bytes{};

  // Reads either case, with or without hyphens, braces or "urn:uuid:". Throws Error.
  static Uuid parse(std::string_view text) {
    Uuid uuid;
    Error::check(idmint_uuid_parse(text.data(), text.size(), uuid.bytes.data()));
    return uuid;
  }

  // 36 characters, in lower case with hyphens.
  [[nodiscard]] std::string to_string() const {
    std::array<char, 37> text{};
    idmint_uuid_format(bytes.data(), text.data());
    return text.data();
  }

  [[nodiscard]] int version() const noexcept { return bytes[6] / 16; }

  friend bool operator==(const Uuid& a, const Uuid& b) noexcept { return a.bytes == b.bytes; }
  friend bool operator!=(const Uuid& a, const Uuid& b) noexcept { return a.bytes != b.bytes; }
  friend bool operator<(const Uuid& a, const Uuid& b) noexcept { return a.bytes < b.bytes; }
  friend bool operator>(const Uuid& a, const Uuid& b) noexcept { return a.bytes > b.bytes; }
  friend bool operator<=(const Uuid& a, const Uuid& b) noexcept { return a.bytes <= b.bytes; }
  friend bool operator>=(const Uuid& a, const Uuid& b) noexcept { return a.bytes >= b.bytes; }
  friend std::ostream& operator<<(std::ostream& out, const Uuid& uuid) { return out << uuid.to_string(); }
};

struct Options {
  std::string socket;                       // a path or tcp://HOST:PORT; empty: as for idmint_options
  std::chrono::milliseconds timeout{5000};  // the longest that a call waits; 1 ms at the least
};

// One generator's handle, which threads may share. It can be moved but not copied, and its destructor closes
// it. Its functions throw Error.
class Generator {
 public:
  using Time = std::chrono::time_point<std::chrono::system_clock, std::chrono::milliseconds>;

  // `name` is "generator" or "generator:key". It does not block: the first ID connects.
  explicit Generator(const std::string& name, const Options& options = {}) {
    if (name.find('\0') != std::string::npos) throw Error{IDMINT_ERR_INVALID, "a name can't contain a NUL"};
    const auto timeout_ms = std::clamp<std::int64_t>(options.timeout.count(), 1, UINT32_MAX);
    idmint_options plain = IDMINT_OPTIONS_INIT;
    if (!options.socket.empty()) plain.socket = options.socket.c_str();
    plain.timeout_ms = static_cast<std::uint32_t>(timeout_ms);
    idmint_generator* handle = nullptr;
    Error::check(idmint_open(name.c_str(), &plain, &handle));
    handle_.reset(handle);
  }

  // The next integer ID, which is greater than all that this handle gave before.
  [[nodiscard]] std::uint64_t next() {
    std::uint64_t id = 0;
    Error::check(idmint_next(handle_.get(), &id));
    return id;
  }

  // The same for one key, on a handle that was opened without one.
  [[nodiscard]] std::uint64_t next_for(const std::string& key) {
    std::uint64_t id = 0;
    Error::check(idmint_next_for(handle_.get(), checked(key), &id));
    return id;
  }

  // These two give `count` increasing IDs, which need not be consecutive.
  void fill(std::uint64_t* ids, std::size_t count) { Error::check(idmint_fill(handle_.get(), ids, count)); }

  [[nodiscard]] std::vector<std::uint64_t> take(std::size_t count) {
    std::vector<std::uint64_t> ids(count);
    fill(ids.data(), count);
    return ids;
  }

  // For a uuid7 or uuid4 generator.
  [[nodiscard]] Uuid next_uuid() {
    Uuid uuid;
    Error::check(idmint_next_uuid(handle_.get(), uuid.bytes.data()));
    return uuid;
  }

  // These two give an ID of any generator as text, and are the only way to take a serial.
  [[nodiscard]] std::string next_text() {
    Text text;
    Error::check(idmint_next_text(handle_.get(), text.data(), text.size()));
    return text.data();
  }

  [[nodiscard]] std::string next_text_for(const std::string& key) {
    Text text;
    Error::check(idmint_next_text_for(handle_.get(), checked(key), text.data(), text.size()));
    return text.data();
  }

  // These never block. They give nothing if no ID is at hand, and the call without try_ then fetches one.
  [[nodiscard]] std::optional<std::uint64_t> try_next() { return try_integer(nullptr); }
  [[nodiscard]] std::optional<std::uint64_t> try_next_for(const std::string& key) {
    return try_integer(checked(key));
  }
  [[nodiscard]] std::optional<std::string> try_next_text() { return try_text(nullptr); }
  [[nodiscard]] std::optional<std::string> try_next_text_for(const std::string& key) {
    return try_text(checked(key));
  }

  [[nodiscard]] std::optional<Uuid> try_next_uuid() {
    Uuid uuid;
    return was_at_hand(idmint_try_next_uuid(handle_.get(), uuid.bytes.data())) ? std::optional{uuid}
                                                                               : std::nullopt;
  }

  // These turn an ID into the generator's text, and back.
  [[nodiscard]] std::string to_text(std::uint64_t id) {
    Text text;
    Error::check(idmint_to_text(handle_.get(), id, text.data(), text.size()));
    return text.data();
  }

  [[nodiscard]] std::string to_text(const Uuid& uuid) {
    Text text;
    Error::check(idmint_uuid_to_text(handle_.get(), uuid.bytes.data(), text.data(), text.size()));
    return text.data();
  }

  [[nodiscard]] std::uint64_t from_text(std::string_view text) {
    std::uint64_t id = 0;
    Error::check(idmint_from_text(handle_.get(), text.data(), text.size(), &id));
    return id;
  }

  [[nodiscard]] Uuid uuid_from_text(std::string_view text) {
    Uuid uuid;
    Error::check(idmint_uuid_from_text(handle_.get(), text.data(), text.size(), uuid.bytes.data()));
    return uuid;
  }

  // When a snowflake or a daily ID was made.
  [[nodiscard]] Time time_of(std::uint64_t id) {
    std::int64_t unix_ms = 0;
    Error::check(idmint_time_of(handle_.get(), id, &unix_ms));
    return Time{std::chrono::milliseconds{unix_ms}};
  }

 private:
  using Text = std::array<char, IDMINT_TEXT_MAX>;

  static bool was_at_hand(int code) {
    if (code != IDMINT_ERR_WOULD_BLOCK) Error::check(code);
    return code == IDMINT_OK;
  }

  std::optional<std::uint64_t> try_integer(const char* key) {
    std::uint64_t id = 0;
    return was_at_hand(idmint_try_next(handle_.get(), key, &id)) ? std::optional{id} : std::nullopt;
  }

  std::optional<std::string> try_text(const char* key) {
    Text text;
    if (!was_at_hand(idmint_try_next_text(handle_.get(), key, text.data(), text.size()))) return std::nullopt;
    return text.data();
  }

  static const char* checked(const std::string& key) {
    if (key.find('\0') != std::string::npos) throw Error{IDMINT_ERR_INVALID, "a key can't contain a NUL"};
    return key.c_str();
  }

  struct Close {
    void operator()(idmint_generator* handle) const noexcept { idmint_close(handle); }
  };

  std::unique_ptr<idmint_generator, Close> handle_;
};

}  // namespace idmint

template <>
struct std::hash<idmint::Uuid> {
  std::size_t operator()(const idmint::Uuid& uuid) const noexcept {
    return std::hash<std::string_view>{}(
        {reinterpret_cast<const char*>(uuid.bytes.data()), uuid.bytes.size()});
  }
};
