#include "daemon/server/server.hpp"

#include <sys/resource.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <unordered_map>

#include <boost/asio/io_context.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>

#include "daemon/runtime/log.hpp"
#include "daemon/runtime/system_clock.hpp"
#include "daemon/runtime/systemd.hpp"
#include "daemon/server/session.hpp"
#include "daemon/server/status.hpp"
#include "protocol/base/spinner.hpp"
#include "protocol/base/text.hpp"

// Handlers that start the next operation look recursive to the linter, but each returns before the next runs.
// NOLINTBEGIN(misc-no-recursion)
namespace idmint::server {
namespace {

namespace asio = boost::asio;
using Local = asio::local::stream_protocol;
using Socket = asio::basic_stream_socket<Local, asio::io_context::executor_type>;
using Error = boost::system::error_code;
using core::Severity;

constexpr Millis max_stop_delay = 5s;
constexpr Millis accept_pause = 100ms;

std::size_t raise_descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit raised{limit.rlim_max, limit.rlim_max};
  return ::setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

class Server;

// Moves bytes between a socket and its session.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Server& server, Socket socket, core::Ticket ticket, Peer peer);

  void proceed();
  void on_reply(const core::Reply& reply);
  void close();

 private:
  bool flush();
  void read();
  void wait_until_writable();
  void resume(bool& awaited, bool failed);

  Server& server_;
  Socket socket_;
  core::Ticket ticket_;
  Session session_;
  bool reading_ = false;
  bool writing_ = false;
  bool pausing_ = false;
  bool peer_done_ = false;
  std::array<char, 4096> buffer_{};
};

class Server final : public Service {
 public:
  Server(runtime::DriverDeps deps, Listener& listener)
      : config_(deps.config),
        clients_(deps.config, raise_descriptor_limit()),
        listener_(listener),
        driver_(std::move(deps), [this](std::function<void()> task) {
          asio::post(io_, [this, task = std::move(task)] {
            task();
            dispatch_replies();
          });
        }) {}

  int run() {
    acceptor_.assign(Local{}, listener_.take_socket().release());
    accept();
    signals_.async_wait([this](Error, int) { stop(); });
    runtime::log(Severity::info, fmt::format("idmintd {} is listening on {}; {}", IDMINT_VERSION,
                                             listener_.path(), summary()));
    if (const auto interval = runtime::heartbeat_interval()) send_heartbeat(*interval);
    dispatch_replies();
    for (Spinner spinner; !io_.stopped();)
      if (!spinner.spin([this] { return io_.poll() > 0; })) io_.run_one();

    const int status = driver_.stopped() ? EXIT_SUCCESS : EXIT_FAILURE;
    runtime::log(driver_.stopped() ? Severity::info : Severity::error,
                 driver_.stopped()
                     ? "stopped"
                     : "the disk or a store did not answer, so this stop counts as a crash, which is safe");
    if (driver_.busy()) std::_Exit(status);
    return status;
  }

  // Hands out the replies that the last steps gave, and sets the engine's alarm.
  void dispatch_replies() {
    if (std::exchange(dispatching_, true)) return;
    for (auto answers = driver_.take_answers(); !answers.empty(); answers = driver_.take_answers()) {
      for (const core::Answer& answer : answers) {
        const auto found = connections_.find(answer.ticket);
        if (found == connections_.end()) continue;
        const std::shared_ptr<Connection> connection = found->second;  // it may close, and leave the map
        connection->on_reply(answer.reply);
      }
    }
    dispatching_ = false;
    if (driver_.stopped()) io_.stop();
    if (driver_.wake() < alarm_at_) set_alarm(driver_.wake());
  }

  std::optional<core::Reply> ask(core::Ticket ticket, Ask&& ask) override {
    return driver_.ask({ticket, std::move(ask.request), ask.timeout});
  }
  std::string status() override { return status_json(driver_.report(), driver_, config_, clients_); }
  void record(core::Notice notice) override { driver_.record(std::move(notice)); }

  Clients& clients() { return clients_; }
  void forget(core::Ticket ticket) { connections_.erase(ticket); }

 private:
  std::string summary() { return status_line(driver_.report(), clients_); }

  // An alarm that rings early costs one idle step, so it is never moved later.
  void set_alarm(core::BootMs time) {
    alarm_at_ = time;
    alarm_.expires_after(time.time_since_epoch() - runtime::read_clock(CLOCK_BOOTTIME));
    alarm_.async_wait([this](Error error) {
      if (error) return;
      alarm_at_ = core::never;
      driver_.step(core::Wake{});
      dispatch_replies();
    });
  }

  void accept() {
    acceptor_.async_accept(io_.get_executor(), [this](Error error, Socket socket) {
      if (!acceptor_.is_open()) return;
      if (!error) {
        accept_failing_ = false;
        on_accept(std::move(socket));
        return accept();
      }
      // Out of descriptors the socket stays readable, and trying again at once would spin.
      if (!std::exchange(accept_failing_, true)) {
        driver_.record(
            {Severity::error,
             fmt::format("cannot accept connections: {}; raise the limit on open files", error.message())});
      }
      accept_timer_.expires_after(accept_pause);
      accept_timer_.async_wait([this](Error) { accept(); });
    });
  }

  void on_accept(Socket socket) {
    ucred credentials{};
    socklen_t length = sizeof credentials;
    Error error;
    // NOLINTNEXTLINE(bugprone-unused-return-value): it is `error` again
    socket.non_blocking(true, error);
    if (error || ::getsockopt(socket.native_handle(), SOL_SOCKET, SO_PEERCRED, &credentials, &length) != 0)
      return;
    const Peer peer{credentials.pid, credentials.uid};

    if (const auto refusal = clients_.check_room(peer)) return refuse_connection(socket, *refusal);
    const auto connection = std::make_shared<Connection>(*this, std::move(socket), ++last_ticket_, peer);
    connections_.emplace(last_ticket_, connection);
    connection->proceed();
  }

  // The refusal is in the client's own protocol, if its first byte has come yet.
  void refuse_connection(Socket& socket, const Refusal& refusal) {
    std::uint8_t first = frame_magic;
    Error ignored;
    socket.read_some(asio::buffer(&first, 1), ignored);
    std::string reply;
    (first == frame_magic ? make_binary_front_end() : make_redis_front_end(0))->write(refusal, reply);
    socket.write_some(asio::buffer(reply), ignored);

    const core::BootMs now = runtime::read_clocks().boot;
    if (now < mention_limit_at_) return;
    mention_limit_at_ = now + 1min;
    driver_.record({Severity::warning, "turning connections away: " + refusal.message});
  }

  // Runs on the event loop, so the watchdog starves if the loop hangs.
  void send_heartbeat(Millis interval) {
    if (!acceptor_.is_open()) return;
    runtime::notify_alive(summary());
    dispatch_replies();
    heartbeat_.expires_after(interval);
    heartbeat_.async_wait([this, interval](Error) { send_heartbeat(interval); });
  }

  // Clients whose requests go unanswered reconnect, and ask the next daemon.
  void stop() {
    runtime::notify_stopping();
    listener_.remove_file();
    acceptor_.close();
    for (const auto& [ticket, connection] : std::exchange(connections_, {})) connection->close();
    driver_.step(core::Stop{});
    dispatch_replies();
    stop_timer_.expires_after(max_stop_delay);
    stop_timer_.async_wait([this](Error) { io_.stop(); });
  }

  const config::Config& config_;
  Clients clients_;  // outlives the handlers, which hold connections
  Listener& listener_;
  asio::io_context io_{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE_IO};  // other threads only post to it
  asio::signal_set signals_{io_, SIGTERM, SIGINT};
  Local::acceptor acceptor_{io_};
  asio::steady_timer alarm_{io_};
  asio::steady_timer accept_timer_{io_};
  asio::steady_timer heartbeat_{io_};
  asio::steady_timer stop_timer_{io_};
  runtime::Driver driver_;

  std::unordered_map<core::Ticket, std::shared_ptr<Connection>> connections_;
  core::Ticket last_ticket_ = 0;
  core::BootMs alarm_at_ = core::never;
  core::BootMs mention_limit_at_;
  bool accept_failing_ = false;
  bool dispatching_ = false;
};

Connection::Connection(Server& server, Socket socket, core::Ticket ticket, Peer peer)
    : server_(server),
      socket_(std::move(socket)),
      ticket_(ticket),
      session_(ticket, peer, server, server.clients()) {}

void Connection::proceed() {
  using Needs = Session::Needs;
  const Needs needs = session_.advance();
  if (!flush()) return close();

  const bool all_sent = session_.output().empty();
  if (!all_sent) wait_until_writable();
  const bool finished = needs == Needs::closing || (needs == Needs::input && peer_done_);
  if (finished && all_sent) return close();
  if (needs == Needs::input && !finished) read();
  if ((needs == Needs::a_pause || (needs == Needs::reader && all_sent)) && !std::exchange(pausing_, true))
    asio::post(socket_.get_executor(), [self = shared_from_this()] { self->resume(self->pausing_, false); });
}

void Connection::on_reply(const core::Reply& reply) {
  session_.on_reply(reply);
  proceed();
}

void Connection::close() {
  Error ignored;
  socket_.close(ignored);  // NOLINT(bugprone-unused-return-value): it is `ignored` again
  server_.forget(ticket_);
}

// Sends what the socket takes without waiting. False if the peer is gone.
bool Connection::flush() {
  if (writing_ || session_.output().empty()) return true;
  Error error;
  session_.on_sent(socket_.write_some(asio::buffer(session_.output()), error));
  return !error || error == asio::error::would_block;
}

// A read begins with a system call, which would find nothing straight after a reply. So it goes to the back
// of the loop's queue: on a busy daemon, the next request has come by the time it gets its turn.
void Connection::read() {
  if (std::exchange(reading_, true)) return;
  asio::post(socket_.get_executor(), [this, self = shared_from_this()]() mutable {
    socket_.async_read_some(asio::buffer(buffer_),
                            [this, self = std::move(self)](Error error, std::size_t bytes) {
                              session_.on_input({buffer_.data(), bytes});
                              peer_done_ = error == asio::error::eof;  // it may still be reading its replies
                              resume(reading_, error && !peer_done_);
                            });
  });
}

void Connection::wait_until_writable() {
  if (std::exchange(writing_, true)) return;
  socket_.async_wait(Socket::wait_write, [self = shared_from_this()](Error error) {
    self->resume(self->writing_, error.failed());
  });
}

void Connection::resume(bool& awaited, bool failed) {
  awaited = false;
  if (!socket_.is_open()) return;
  failed ? close() : proceed();
  server_.dispatch_replies();
}

}  // namespace

int serve(runtime::DriverDeps deps, Listener& listener) { return Server{std::move(deps), listener}.run(); }

}  // namespace idmint::server
// NOLINTEND(misc-no-recursion)
