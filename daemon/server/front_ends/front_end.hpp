#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "daemon/core/events.hpp"
#include "daemon/server/login_gate.hpp"
#include "daemon/server/request_counts.hpp"

namespace idmint::server {

// A request for the engine.
struct Ask {
  core::Request request;
  Millis timeout = default_timeout;
};

// Translates between one connection's bytes and the engine's requests. It does no I/O.
//
// It counts each request for IDs that it answers, and each refusal of a login, of a connection or of what it
// can't read. A health check or an admin's request that fails is no sign that programs lack IDs.
class FrontEnd {
 public:
  enum class Then : std::uint8_t { go_on, send_status, send_metrics, log_in, close };

  // What came of reading a request, and what the session is to do next.
  struct Step {
    std::size_t consumed = 0;  // with nothing consumed, more input is needed
    std::optional<Ask> ask;
    Then then = Then::go_on;
    std::string password;  // for log_in
  };

  // In bytes.
  struct Memory {
    std::size_t held = 0;     // now, in all
    std::size_t request = 0;  // for the request under way, with all of its reply
  };

  virtual ~FrontEnd() = default;

  // Reads at most one request, and answers it into `output` if that needs no engine.
  virtual Step read(std::string_view input, std::string& output) = 0;

  // Takes the verdict on the last Step's password, and goes on with that request.
  virtual Step on_verdict(const std::optional<Refusal>& refusal, std::string& output) = 0;

  // Takes the engine's reply to the last Ask. One request may need several.
  virtual std::optional<Ask> write(const core::Reply& reply, std::string& output) = 0;

  // Follows send_status and send_metrics.
  virtual void write_status(std::string_view json, std::string& output) = 0;

  // Says why the connection is about to be closed, whether or not a request is under way.
  virtual void write_last(const Refusal& refusal, std::string& output) = 0;

  // Whether the reply that has just been written was to be the last.
  [[nodiscard]] virtual bool has_ended() const { return false; }

  // Past the limit on connections, an admin and a health check must still be served. This is false once the
  // start of the next request shows that it is from neither.
  [[nodiscard]] virtual bool may_pass_limit(std::string_view input, bool from_admin) const = 0;

  [[nodiscard]] virtual Memory memory() const = 0;

  // The first name that a large request asks for, if that has been read.
  [[nodiscard]] virtual std::string_view first_name() const { return {}; }
};

// Each refuses what `gate` does not allow, in its own protocol's way. The session checks requests for the
// engine, the status and the metrics against the gate as well. The references must outlive the front end.
std::unique_ptr<FrontEnd> make_binary_front_end(RequestMeter& meter, const LoginGate& gate,
                                                const config::Config& config);
std::unique_ptr<FrontEnd> make_redis_front_end(RequestMeter& meter, const LoginGate& gate,
                                               std::uint64_t connection_id);
std::unique_ptr<FrontEnd> make_http_front_end(RequestMeter& meter, const LoginGate& gate);

}  // namespace idmint::server
