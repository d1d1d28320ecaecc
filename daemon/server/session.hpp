#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "daemon/server/clients.hpp"
#include "daemon/server/front_ends/front_end.hpp"

namespace idmint::server {

// What a session needs of the rest of the daemon.
class Service {
 public:
  virtual ~Service() = default;

  // Gives the reply if it is ready at once. If not, it comes to Session::on_reply later.
  virtual std::optional<core::Reply> ask(core::Ticket ticket, Ask&& ask) = 0;
  virtual std::string status() = 0;
  virtual void record(core::Notice notice) = 0;
};

// One connection's conversation, without its socket. Requests are served one at a time, so replies keep
// their order and a connection has only one place in the engine's queues.
class Session {
 public:
  enum class Needs : std::uint8_t {
    input,
    reply,    // from the engine
    reader,   // too many replies are unread
    a_pause,  // it has had its turn, and has more to do
    closing,  // once its output is sent
  };

  Session(core::Ticket ticket, Peer peer, Service& service, Clients& clients);
  Session(Session&&) = delete;
  ~Session();

  void on_input(std::string_view bytes) { input_ += bytes; }
  void on_reply(const core::Reply& reply);

  // Serves what requests it can.
  Needs advance();

  [[nodiscard]] std::string_view output() const { return std::string_view{output_}.substr(sent_); }
  void on_sent(std::size_t bytes);

 private:
  Needs serve(std::string_view& input);
  void run_request(std::optional<Ask> ask);
  [[nodiscard]] std::optional<core::Reply> submit(Ask&& ask);
  [[nodiscard]] std::optional<Ask> write(const core::Reply& reply);
  void account();

  core::Ticket ticket_;
  Service& service_;
  Clients& clients_;
  Clients::Process& process_;
  std::unique_ptr<FrontEnd> front_end_;  // chosen by the first byte

  std::string input_;
  std::string output_;
  std::size_t sent_ = 0;
  std::size_t accounted_ = 0;

  std::string admin_action_;  // the one under way, for the log
  bool denied_before_ = false;
  bool waiting_ = false;
  bool closing_ = false;
};

}  // namespace idmint::server
