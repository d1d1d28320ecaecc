#pragma once

#include <optional>
#include <string_view>

#include "daemon/core/events.hpp"

namespace idmint::server {

// What a session needs of the rest of the daemon. Dispatcher is the real one; tests and fuzzers have fakes.
class Service {
 public:
  virtual ~Service() = default;

  // Passes a request to the engine. Gives the reply if it is ready at once; if not, it comes to
  // Session::on_reply later.
  virtual std::optional<core::Reply> ask(core::Asked&& asked) = 0;

  [[nodiscard]] virtual core::BootMs now() const = 0;

  // Logs a notice, and keeps it for the recent events in `idmint status`.
  virtual void record(core::Notice notice) = 0;

  // The same with a rate limit, for a notice that a client can cause at will. `topic` is a literal.
  virtual void record_repeated(std::string_view topic, core::Notice notice) = 0;
};

}  // namespace idmint::server
