#pragma once

#include <array>
#include <exception>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "daemon/runtime/driver.hpp"
#include "daemon/server/admin/reloader.hpp"
#include "daemon/server/large_request_queue.hpp"
#include "daemon/server/session.hpp"
#include "daemon/server/ticket_queue.hpp"

namespace idmint::server {

// A client's socket, as the dispatcher sees it. No call blocks or calls back before it returns. To await what
// is awaited already does nothing, and nothing is reported after close().
class Link {
 public:
  virtual ~Link() = default;

  // Gives how many bytes the socket took, or nothing if the client is gone.
  virtual std::optional<std::size_t> send(std::string_view bytes) = 0;

  // Sends a loan's descriptors too. It gives 0 after any failure, and the bytes can then be sent alone.
  virtual std::size_t send_with(std::string_view bytes, const std::array<int, 2>& descriptors) = 0;

  // Gives some of the bytes that have come, if any have. They last until the next call.
  virtual std::string_view receive() = 0;

  virtual void await_input() = 0;       // Dispatcher::on_input() follows.
  virtual void await_writable() = 0;    // Dispatcher::on_ready() follows.
  virtual void await_next_round() = 0;  // on_ready() follows, after the other connections.
  virtual void await_hang_up() = 0;     // Dispatcher::close() follows, as it does any error.

  virtual void finish_writing() = 0;  // The client sees the end, and may still write.
  virtual void close() = 0;
};

// Joins each connection's socket to its session, and decides which is served next and which must be closed.
// Only stop() visits every connection.
//
// A status or a large request costs as much as thousands of IDs. Those wait in queues, of which each round
// of the event loop serves a little, so requests for IDs never wait for more than that.
//
// An exception while a connection is served closes that connection alone. It can't have come from the
// engine (see Driver::step), so at worst some IDs that were taken reach nobody.
class Dispatcher final : public Service {
 public:
  // `descriptors` is how many the process may have open.
  Dispatcher(const config::Config& config, runtime::Driver& driver, Reloader& reloader, Login login,
             std::vector<Endpoint> endpoints, std::size_t descriptors)
      : config_(config),
        driver_(driver),
        reloader_(reloader),
        login_(std::move(login)),
        endpoints_(std::move(endpoints)),
        clients_(config, descriptors) {
    requests_.follow(config.generators);
  }

  // Gives false if it may have pushed out an older connection.
  bool on_connected(core::Ticket ticket, const Peer& peer, Via via, const std::shared_ptr<Link>& link);

  // No bytes means that the client has finished writing. Short replies may be held for dispatch_replies().
  void on_input(core::Ticket ticket, std::string_view bytes);
  void on_ready(core::Ticket ticket);
  void on_fault(core::Ticket ticket, const std::exception& error);
  void close(core::Ticket ticket);

  void dispatch_replies();

  // When on_alarm() is next due.
  [[nodiscard]] core::BootMs wake() const { return alarms_.empty() ? core::never : alarms_.begin()->first; }
  void on_alarm();

  [[nodiscard]] bool has_costly_work() const;
  void do_some_costly_work();

  // The config that it refers to has changed.
  void on_reloaded(const Login& login);

  // Closes every connection, and stops the engine.
  void stop();

  [[nodiscard]] const Clients& clients() const { return clients_; }

  std::optional<core::Reply> ask(core::Asked&& asked) override;
  [[nodiscard]] core::BootMs now() const override;
  void record(core::Notice notice) override;
  void record_repeated(std::string_view topic, core::Notice notice) override;

 private:
  struct Connection {
    Connection(core::Ticket ticket, const Peer& peer, Via via, Dispatcher& dispatcher,
               std::shared_ptr<Link> socket)
        : link(std::move(socket)),
          session(ticket, peer, via,
                  {dispatcher, dispatcher.config_, dispatcher.clients_, dispatcher.budget_, dispatcher.login_,
                   dispatcher.requests_}) {}

    std::shared_ptr<Link> link;
    Session session;
    bool input_ended = false;
    core::BootMs alarm_at = core::never;
  };

  template <typename Work>
  void with_connection(core::Ticket ticket, Work work);
  template <typename Change>
  void serve(core::Ticket ticket, Change change);
  [[nodiscard]] bool proceed(core::Ticket ticket, Connection& connection);
  void turn_away(core::Ticket ticket, const Refusal& refusal);
  void close_one_over_limit();
  void share_descriptors();
  void close_oldest_awaiting_login();
  void set_alarm(core::Ticket ticket, Connection& connection);
  void count_lent_ids();
  void close_stalled();
  void send_some_statuses();
  [[nodiscard]] bool has_statuses_to_send() const;

  const config::Config& config_;
  runtime::Driver& driver_;
  Reloader& reloader_;
  Login login_;
  std::vector<Endpoint> endpoints_;
  Clients clients_;
  BufferBudget budget_;
  RequestCounts requests_;
  std::unordered_map<core::Ticket, Connection> connections_;

  std::set<std::pair<core::BootMs, core::Ticket>> alarms_;
  std::vector<core::Ticket> holding_replies_;  // until dispatch_replies()

  TicketQueue awaiting_login_;
  TicketQueue over_limit_;            // Connections that have no slot in Clients.
  TicketQueue awaiting_next_status_;  // They asked after `status_` was rendered.
  TicketQueue awaiting_this_status_;  // They asked before it was.
  LargeRequestQueue large_requests_;
  std::string status_;
};

}  // namespace idmint::server
