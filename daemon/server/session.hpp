#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "daemon/server/buffer_budget.hpp"
#include "daemon/server/clients.hpp"
#include "daemon/server/endpoint.hpp"
#include "daemon/server/front_ends/front_end.hpp"
#include "daemon/server/login.hpp"
#include "daemon/server/time_limits.hpp"

namespace idmint::server {

// What a session needs of the rest of the daemon.
class Service {
 public:
  virtual ~Service() = default;

  // Gives the reply if it is ready at once. If not, it comes to Session::on_reply later.
  virtual std::optional<core::Reply> ask(core::Asked&& asked) = 0;
  [[nodiscard]] virtual core::BootMs now() const = 0;
  virtual void record(core::Notice notice) = 0;

  // For a notice that a client can cause as often as it likes. `topic` is a literal.
  virtual void record_repeated(std::string_view topic, core::Notice notice) = 0;
};

// One connection's conversation, without its socket. Requests are served one at a time, so replies keep
// their order and a connection has only one place in the engine's queues.
//
// After an exception, only turn_away(), output() and on_hang_up() may be called.
class Session {
 public:
  enum class Needs : std::uint8_t {
    input,
    reply,    // on_reply(), from the engine
    status,   // on_status()
    verdict,  // on_deadline(), when the verdict on its password may be told
    turn,     // begin_turn(), since its request is a large one
    reader,   // too many replies are unread
    closing,  // once its output is sent
  };

  // What all sessions share.
  struct Deps {
    Service& service;
    Clients& clients;
    BufferBudget& budget;
    Login& login;
    RequestCounts& requests;
  };

  Session(core::Ticket ticket, const Peer& peer, Via via, const Deps& deps);
  Session(Session&&) = delete;
  ~Session();

  void on_input(std::string_view bytes);
  void on_reply(const core::Reply& reply);
  void on_status(std::string_view json);
  void on_hang_up();

  // When on_deadline() is due. That gives false if the connection must be closed, after its output is sent if
  // that can be done at once.
  [[nodiscard]] core::BootMs deadline() const;
  [[nodiscard]] bool on_deadline();

  // A turn lets one large request be read and begun. It ends then, or with end_turn().
  void begin_turn() { has_turn_ = true; }
  void end_turn() { has_turn_ = false; }
  [[nodiscard]] bool has_turn() const { return has_turn_; }
  [[nodiscard]] BufferBudget::Group request_group() const;

  // Serves what requests it can.
  Needs advance();

  // Ends the conversation with this as its last reply.
  void turn_away(const Refusal& refusal);

  [[nodiscard]] std::string_view output() const { return std::string_view{output_}.substr(sent_); }
  void on_sent(std::size_t bytes);

  // The number of the loan's pages that must go with the output, once; or 0.
  std::uint64_t take_pages_to_pass() { return std::exchange(pages_to_pass_, 0); }
  void on_taken(std::uint64_t count) { clients_.count_ids(process_, count); }

  // Tells the budget what the session holds, which is best done after its output has been sent.
  void account();

  [[nodiscard]] bool has_slot() const { return has_slot_; }
  [[nodiscard]] bool waits_for_engine() const { return waits_for_engine_; }
  [[nodiscard]] bool has_borrowed() const { return has_borrowed_; }
  [[nodiscard]] bool waits() const { return waits_for_engine_ || waits_for_status_ || verdict_; }
  [[nodiscard]] Via via() const { return via_; }
  [[nodiscard]] bool is_stranger() const { return until_login_.has_value(); }
  [[nodiscard]] const Clients::Process& process() const { return process_; }

  // Takes a slot among the connections if it has none yet, or says why it can't.
  std::optional<Refusal> take_slot();

 private:
  Needs serve(std::string_view& input);
  [[nodiscard]] bool read_request(std::string_view& input);
  void follow(FrontEnd::Step step);
  void log_in(std::string_view password);
  void tell_verdict();
  [[nodiscard]] bool admit(std::string_view input);
  void choose_front_end(bool binary);
  [[nodiscard]] bool request_is_large() const;
  void run_request();
  [[nodiscard]] std::optional<core::Reply> submit(Ask&& ask);
  void write(const core::Reply& reply);
  void record_admin_action(core::Severity severity, std::string_view outcome);

  core::Ticket ticket_;
  Service& service_;
  Clients& clients_;
  BufferBudget& budget_;
  Login& login_;
  const Via via_;
  RequestMeter meter_;
  std::unique_ptr<FrontEnd> front_end_;  // chosen by the listener and the first byte

  std::string input_;
  std::string output_;
  std::size_t sent_ = 0;
  BufferBudget::Use counted_;
  bool moved_ = false;  // whether bytes came or went since account()

  std::optional<Refusal> until_login_;
  std::optional<Login::Verdict> verdict_;  // one that may not be told yet
  std::size_t bytes_before_login_ = 0;
  TimeLimits limits_;
  Clients::Process& process_;  // After all that can throw, since only the destructor lets go of it.

  std::optional<Ask> next_ask_;
  std::string admin_action_;           // the one under way, for the log
  bool admin_action_repeats_ = false;  // It is one of hundreds that make up a command.
  std::uint64_t pages_to_pass_ = 0;
  bool has_borrowed_ = false;
  bool has_slot_ = false;
  bool has_turn_ = false;
  bool waits_for_engine_ = false;
  bool waits_for_status_ = false;
  bool closing_ = false;
};

}  // namespace idmint::server
