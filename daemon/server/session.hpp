#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "daemon/server/admin/audit.hpp"
#include "daemon/server/clients.hpp"
#include "daemon/server/endpoint.hpp"
#include "daemon/server/front_ends/front_end.hpp"
#include "daemon/server/login_gate.hpp"
#include "daemon/server/service.hpp"
#include "daemon/server/session_buffers.hpp"

namespace idmint::server {

// How long a connection from the network may keep the daemon waiting. One that has logged in on the TCP port
// may be idle for ever, as clients' pools expect. LoginGate limits the time before that.
class TimeLimits {
 public:
  static constexpr Millis to_send_request = 10s;  // in HTTP, as is the next
  static constexpr Millis to_be_idle = 60s;
  static constexpr Millis to_hang_up = 2s;  // once the last reply is sent

  explicit TimeLimits(core::BootMs now) : sent_at_(now), request_began_at_(now) {}

  void note_input(core::BootMs now) { request_began_at_ = std::min(request_began_at_, now); }
  void note_sent(core::BootMs now) {
    sent_at_ = now;
    request_began_at_ = core::never;
  }

  [[nodiscard]] bool request_has_begun() const { return request_began_at_ != core::never; }

  [[nodiscard]] core::BootMs http_deadline() const {
    return request_has_begun() ? request_began_at_ + to_send_request : sent_at_ + to_be_idle;
  }
  [[nodiscard]] core::BootMs closing_deadline(bool all_is_sent) const {
    return sent_at_ + (all_is_sent ? to_hang_up : to_be_idle);
  }

 private:
  core::BootMs sent_at_;
  core::BootMs request_began_at_;
};

// One connection's requests and replies, without its socket. A front end parses each request, the session
// passes it to the engine, and the front end writes the reply. Requests are served one at a time, so replies
// keep their order and a connection has only one place in the engine's queues.
//
// The rules on the way each have a class of their own:
//
//   ClientEntry     the limits on connections
//   LoginGate       the login, and the limits before it
//   AdminAudit      who may make admin requests, and their log
//   SessionBuffers  the limits on memory
//   TimeLimits      slow and idle clients on the network
//
// The dispatcher reports each event with an on_...() call, and then calls advance(), which says what to wait
// for next. After an exception, only turn_away(), output() and on_hang_up() may be called.
class Session {
 public:
  enum class Needs : std::uint8_t {
    input,    // on_input()
    reply,    // on_reply(), from the engine
    status,   // on_status()
    verdict,  // on_deadline(), when its login may be answered
    turn,     // begin_turn(), since its request is a large one
    reader,   // on_sent(), since too many replies are unread
    closing,  // nothing more, once its output is sent
  };

  // What all sessions share.
  struct Deps {
    Service& service;
    const config::Config& config;  // as of the last reload
    Clients& clients;
    BufferBudget& budget;
    Login& login;
    RequestCounts& requests;
  };

  Session(core::Ticket ticket, const Peer& peer, Via via, const Deps& deps);

  void on_input(std::string_view bytes);
  void on_reply(const core::Reply& reply);
  void on_status(std::string_view json);
  void on_hang_up();

  // When on_deadline() is due. That gives false if the connection must be closed, after its output is sent if
  // that can be done at once.
  [[nodiscard]] core::BootMs deadline() const;
  [[nodiscard]] bool on_deadline();

  // Large requests take turns (see LargeRequestQueue). A turn lets one be read and begun, and ends then or
  // with end_turn().
  void begin_turn() { has_turn_ = true; }
  void end_turn() { has_turn_ = false; }
  [[nodiscard]] bool has_turn() const { return has_turn_; }
  [[nodiscard]] BufferBudget::Group request_group() const;

  // Serves what requests it can.
  Needs advance();

  // Ends the session with this as its last reply.
  void turn_away(const Refusal& refusal);

  [[nodiscard]] std::string_view output() const { return buffers_.unsent(); }
  void on_sent(std::size_t bytes);

  // Tells the budget what the session holds, which is best done after its output has been sent.
  void account();

  // If the output grants a loan, the number of its pages, whose descriptors must be sent along; or else 0.
  std::uint64_t take_pages_to_pass() { return std::exchange(pages_to_pass_, 0); }
  [[nodiscard]] bool has_borrowed() const { return has_borrowed_; }

  [[nodiscard]] bool waits_for_engine() const { return waits_for_engine_; }
  [[nodiscard]] bool waits() const {
    return waits_for_engine_ || waits_for_status_ || gate_.awaits_verdict();
  }
  [[nodiscard]] bool needs_login() const { return gate_.needs_login(); }
  [[nodiscard]] Via via() const { return via_; }
  ClientEntry& client() { return client_; }

 private:
  Needs serve(std::string_view& input);
  [[nodiscard]] bool read_request(std::string_view& input);
  void choose_front_end(bool binary);
  [[nodiscard]] bool admit(std::string_view input);
  void follow(FrontEnd::Step&& step);
  void begin_login(std::string_view password);
  void finish_login();
  [[nodiscard]] bool request_is_large() const;
  void ask_next(std::optional<Ask>&& ask);
  void run_request();
  [[nodiscard]] std::optional<core::Reply> submit(core::Asked&& asked);
  void write(const core::Reply& reply);

  const core::Ticket ticket_;
  const Via via_;
  Service& service_;
  const config::Config& config_;

  ClientEntry client_;
  LoginGate gate_;
  AdminAudit audit_;
  SessionBuffers buffers_;
  TimeLimits time_limits_;
  RequestMeter meter_;
  std::unique_ptr<FrontEnd> front_end_;  // chosen by the listener and the first byte

  std::optional<core::Asked> next_ask_;
  // Counting moves the client in a ranking, so it is done once for a pipeline.
  std::uint64_t uncounted_ids_ = 0;
  std::uint64_t pages_to_pass_ = 0;
  bool has_borrowed_ = false;
  bool has_turn_ = false;
  bool waits_for_engine_ = false;
  bool waits_for_status_ = false;
  bool closing_ = false;
};

}  // namespace idmint::server
