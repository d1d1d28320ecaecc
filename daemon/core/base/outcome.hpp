#pragma once

#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>

#include "daemon/core/base/now.hpp"
#include "protocol/wire/errors.hpp"

// The core says no to a request in one way, with a Refusal. It throws only BadInput, and only before a start,
// when the config does not fit the state. A bug aborts, through IDMINT_ASSERT.
namespace idmint::core {

// What can end a wait before its time.
enum class Awaits : std::uint8_t {
  any_event,  // Every event wakes these, so it must not be used for per-key queues.
  save,
  store,   // The counter wakes its own queue when the store has answered.
  fleet,   // any news from a store
  resume,  // The request leaves its queue meanwhile, since other generators may share that.
  nothing,
};

// The request can't be answered yet. It is tried again at `until`, or when the event in `awaits` happens.
struct Wait {
  BootMs until = never;
  std::string_view reason;  // a literal that completes "still waiting for ..."
  Code on_timeout = Code::unavailable;
  Awaits awaits = Awaits::any_event;
};

using Blocked = std::variant<Wait, Refusal>;

// A value, or the reason why there is none now. Outcome<> is for work that gives no value.
template <typename Value = std::monostate>
class [[nodiscard]] Outcome {
 public:
  Outcome() = default;

  template <typename From>
    requires std::is_convertible_v<From, std::variant<Value, Blocked>>
  Outcome(From from) : result_(std::move(from)) {}

  explicit operator bool() const { return result_.index() == 0; }
  Value& operator*() { return std::get<Value>(result_); }
  Value* operator->() { return &**this; }
  [[nodiscard]] const Blocked& blocked() const { return std::get<Blocked>(result_); }

 private:
  std::variant<Value, Blocked> result_;
};

}  // namespace idmint::core
