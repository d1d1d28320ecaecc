#include "daemon/server/server.hpp"

#include <sys/resource.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <deque>
#include <vector>

#include <boost/asio/basic_socket_acceptor.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>

#include "daemon/runtime/log.hpp"
#include "daemon/runtime/system_clock.hpp"
#include "daemon/runtime/systemd.hpp"
#include "daemon/server/admin/status.hpp"
#include "daemon/server/dispatcher.hpp"
#include "daemon/server/network.hpp"
#include "protocol/base/passing.hpp"
#include "protocol/base/spinner.hpp"
#include "protocol/base/text.hpp"

// Handlers that start the next operation look recursive to the linter, but each returns before the next runs.
// NOLINTBEGIN(misc-no-recursion)
namespace idmint::server {
namespace {

namespace asio = boost::asio;
using Stream = asio::generic::stream_protocol;
using Socket = asio::basic_stream_socket<Stream, asio::io_context::executor_type>;
using Error = boost::system::error_code;
using core::Severity;

constexpr Millis max_stop_delay = 5s;
constexpr Millis accept_pause = 100ms;
constexpr int accepts_at_once = 64;

std::size_t raise_descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit raised{limit.rlim_max, limit.rlim_max};
  return ::setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

class Server;

// A socket, which tells the dispatcher when what it awaited has come.
class Connection final : public Link, public std::enable_shared_from_this<Connection> {
 public:
  Connection(Server& server, Socket socket, core::Ticket ticket)
      : server_(server), socket_(std::move(socket)), ticket_(ticket) {}

  std::optional<std::size_t> send(std::string_view bytes) override;
  std::size_t send_with(std::string_view bytes, const std::array<int, 2>& descriptors) override;
  std::string_view receive() override;
  void await_input() override;
  void await_writable() override;
  void await_next_round() override;
  void await_hang_up() override;
  void finish_writing() override { ::shutdown(socket_.native_handle(), SHUT_WR); }
  void close() override;

  // Gives the dispatcher the input that has come, or else waits for some.
  void read();

 private:
  void resume(bool& awaited, bool failed, std::optional<std::string_view> input = std::nullopt);

  Server& server_;
  Socket socket_;
  core::Ticket ticket_;
  bool reading_ = false;
  bool writing_ = false;
  bool awaits_round_ = false;
  bool watching_ = false;
  std::array<char, 4096> buffer_{};
};

// The event loop, with its listening sockets, timers and signals.
class Server {
 public:
  Server(runtime::DriverDeps deps, Listeners& listeners, Login login, ReadConfig read_config)
      : config_(deps.config),
        listeners_(listeners),
        driver_(
            std::move(deps),
            [this](std::function<void()> task) {
              asio::post(io_, [this, task = std::move(task)] {
                task();
                follow_up();
              });
            },
            runtime::SharedPages::most_for(descriptor_limit_)),
        reloader_(config_, std::move(read_config), driver_,
                  [this](const config::Config& config, const Login& new_login) {
                    config_ = config;
                    dispatcher_.on_reloaded(new_login);
                  }),
        dispatcher_(config_, driver_, reloader_, std::move(login), listeners.endpoints(), descriptor_limit_) {
  }

  int run() {
    for (const Endpoint& endpoint : listeners_.endpoints())
      accept(acceptors_.emplace_back(io_, endpoint.via, listeners_.take_socket(acceptors_.size())));
    signals_.async_wait([this](Error, int) { stop(); });
    await_reload_signal();
    runtime::log(Severity::info,
                 fmt::format("idmintd {} is listening on {}; {}", IDMINT_VERSION,
                             join(texts_of(listeners_.endpoints(), &Endpoint::address), ", "), summary()));
    if (const auto interval = runtime::heartbeat_interval()) send_heartbeat(*interval);
    follow_up();
    for (Spinner spinner{Spinner::for_request}; !io_.stopped();)
      if (!spinner.spin([this] { return io_.poll() > 0; })) io_.run_one();

    const int status = driver_.stopped() ? EXIT_SUCCESS : EXIT_FAILURE;
    runtime::log(driver_.stopped() ? Severity::info : Severity::error,
                 driver_.stopped()
                     ? "stopped"
                     : "the disk or a store did not answer, so this stop counts as a crash, which is safe");
    if (driver_.busy()) {
      runtime::flush_log();
      std::_Exit(status);
    }
    return status;
  }

  // Every handler ends with this. It hands out the replies that the last steps gave, and plans what is due.
  void follow_up() {
    dispatcher_.dispatch_replies();
    if (driver_.stopped()) io_.stop();
    if (const core::BootMs wake = std::min({driver_.wake(), dispatcher_.wake(), reloader_.wake()});
        wake < alarm_at_)
      set_alarm(wake);
    if (dispatcher_.has_costly_work() && !std::exchange(costly_work_posted_, true)) {
      asio::post(io_, [this] {
        costly_work_posted_ = false;
        dispatcher_.do_some_costly_work();
        follow_up();
      });
    }
  }

  // A read straight after a reply would find nothing. So all wait for the next round of the loop: on a busy
  // daemon, each one's next request has come by then.
  void read_in_next_round(std::shared_ptr<Connection> connection) {
    if (readers_.empty()) asio::post(io_, [this] { read_all(); });
    readers_.push_back(std::move(connection));
  }

  Dispatcher& dispatcher() { return dispatcher_; }

 private:
  struct Acceptor {
    Acceptor(asio::io_context& io, Via kind, Descriptor listening) : socket(io), pause(io), via(kind) {
      const Stream protocol{family_of(listening.get()), 0};
      socket.assign(protocol, listening.release());
      socket.non_blocking(true);
    }

    asio::basic_socket_acceptor<Stream> socket;
    asio::steady_timer pause;
    Via via;
  };

  std::string summary() { return status_line(driver_.report(), dispatcher_.clients()); }

  void read_all() {
    for (const std::shared_ptr<Connection>& connection : std::exchange(readers_, {})) connection->read();
    follow_up();
  }

  void await_reload_signal() {
    reload_signal_.async_wait([this](Error error, int) {
      if (error || stopping_) return;
      reloader_.reload();
      await_reload_signal();
    });
  }

  // An alarm that rings early costs one idle step, so it is never moved later.
  void set_alarm(core::BootMs time) {
    alarm_at_ = time;
    alarm_.expires_after(time.time_since_epoch() - runtime::read_clock(CLOCK_BOOTTIME));
    alarm_.async_wait([this](Error error) {
      if (error) return;
      alarm_at_ = core::never;
      driver_.step(core::Wake{});
      dispatcher_.on_alarm();
      follow_up();
    });
  }

  void accept(Acceptor& acceptor) {
    acceptor.socket.async_accept(io_.get_executor(), [this, &acceptor](Error error, Socket socket) {
      if (stopping_) return;
      if (error) return pause_accepting(acceptor, error);
      accept_failing_ = false;
      // Accepting one connection for each round of a busy loop would keep the backlog waiting for thousands
      // of rounds. Over a limit it does slow to that, so that each is read before later ones push it out.
      for (int count = 1; !error && on_accept(std::move(socket), acceptor.via) && count < accepts_at_once;
           ++count)
        socket = acceptor.socket.accept(io_.get_executor(), error);
      accept(acceptor);
      follow_up();
    });
  }

  // Out of descriptors the socket stays readable, and trying again at once would spin.
  void pause_accepting(Acceptor& acceptor, Error error) {
    if (!std::exchange(accept_failing_, true)) {
      dispatcher_.record_repeated(
          "cannot accept",
          {Severity::error,
           fmt::format("cannot accept connections: {}; raise the limit on open files", error.message())});
    }
    acceptor.pause.expires_after(accept_pause);
    acceptor.pause.async_wait([this, &acceptor](Error) { accept(acceptor); });
    follow_up();
  }

  // Whether the next connection may be accepted at once.
  bool on_accept(Socket socket, Via via) try {
    const std::optional<Peer> peer = peer_of(socket.native_handle());
    if (!peer) return true;
    if (via != Via::socket) tune_connection(socket.native_handle());
    socket.non_blocking(true);
    const core::Ticket ticket = ++last_ticket_;
    return dispatcher_.on_connected(ticket, *peer, via,
                                    std::make_shared<Connection>(*this, std::move(socket), ticket));
  } catch (const std::exception& error) {
    dispatcher_.on_fault(0, error);
    return false;
  }

  // Runs on the event loop, so the watchdog starves if the loop hangs.
  void send_heartbeat(Millis interval) {
    if (stopping_) return;
    runtime::notify_alive(summary());
    follow_up();
    heartbeat_.expires_after(interval);
    heartbeat_.async_wait([this, interval](Error) { send_heartbeat(interval); });
  }

  // Clients whose requests go unanswered reconnect, and ask the next daemon.
  void stop() {
    runtime::notify_stopping();
    stopping_ = true;
    listeners_.remove_file();
    for (Acceptor& acceptor : acceptors_) acceptor.socket.close();
    reloader_.stop();
    dispatcher_.stop();
    follow_up();
    stop_timer_.expires_after(max_stop_delay);
    stop_timer_.async_wait([this](Error) { io_.stop(); });
  }

  config::Config config_;  // as of the last reload
  Listeners& listeners_;
  asio::io_context io_{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE_IO};  // other threads only post to it
  asio::signal_set signals_{io_, SIGTERM, SIGINT};
  asio::signal_set reload_signal_{io_, SIGHUP};
  std::deque<Acceptor> acceptors_;
  asio::steady_timer alarm_{io_};
  asio::steady_timer heartbeat_{io_};
  asio::steady_timer stop_timer_{io_};
  const std::size_t descriptor_limit_ = raise_descriptor_limit();
  runtime::Driver driver_;
  Reloader reloader_;
  Dispatcher dispatcher_;

  std::vector<std::shared_ptr<Connection>> readers_;
  core::Ticket last_ticket_ = 0;
  core::BootMs alarm_at_ = core::never;
  bool stopping_ = false;
  bool accept_failing_ = false;
  bool costly_work_posted_ = false;
};

std::optional<std::size_t> Connection::send(std::string_view bytes) {
  if (writing_) return 0;
  Error error;
  const std::size_t sent = socket_.write_some(asio::buffer(bytes), error);
  return !error || error == asio::error::would_block ? std::optional{sent} : std::nullopt;
}

std::size_t Connection::send_with(std::string_view bytes, const std::array<int, 2>& descriptors) {
  const ssize_t sent = writing_ ? 0 : idmint::send_with(socket_.native_handle(), bytes, descriptors);
  return static_cast<std::size_t>(std::max<ssize_t>(sent, 0));
}

// An error or the end of the input shows again at the next await_input().
std::string_view Connection::receive() {
  Error ignored;
  return {buffer_.data(), reading_ ? 0 : socket_.read_some(asio::buffer(buffer_), ignored)};
}

void Connection::await_input() {
  if (!std::exchange(reading_, true)) server_.read_in_next_round(shared_from_this());
}

// An error or the end of the input shows again in the read that waits.
void Connection::read() try {
  if (!socket_.is_open()) return;
  reading_ = false;
  if (const std::string_view input = receive(); !input.empty())
    return server_.dispatcher().on_input(ticket_, input);
  reading_ = true;
  socket_.async_read_some(
      asio::buffer(buffer_), [this, self = shared_from_this()](Error error, std::size_t bytes) {
        resume(reading_, error && error != asio::error::eof, std::string_view{buffer_.data(), bytes});
      });
} catch (const std::exception& error) {
  server_.dispatcher().on_fault(ticket_, error);
}

void Connection::await_writable() {
  if (std::exchange(writing_, true)) return;
  socket_.async_wait(Socket::wait_write, [self = shared_from_this()](Error error) {
    self->resume(self->writing_, error.failed());
  });
}

void Connection::await_next_round() {
  if (std::exchange(awaits_round_, true)) return;
  asio::post(socket_.get_executor(),
             [self = shared_from_this()] { self->resume(self->awaits_round_, false); });
}

// The kernel reports a hang-up along with errors, and only once both directions are shut. So this needs no
// read, and a client that has merely finished writing still gets its replies.
void Connection::await_hang_up() {
  if (std::exchange(watching_, true)) return;
  socket_.async_wait(Socket::wait_error,
                     [self = shared_from_this()](Error) { self->resume(self->watching_, true); });
}

void Connection::close() {
  Error ignored;
  socket_.close(ignored);  // NOLINT(bugprone-unused-return-value): it is `ignored` again
}

void Connection::resume(bool& awaited, bool failed, std::optional<std::string_view> input) {
  awaited = false;
  if (!socket_.is_open()) return;
  Dispatcher& dispatcher = server_.dispatcher();
  if (failed) {
    dispatcher.close(ticket_);
  } else if (input) {
    dispatcher.on_input(ticket_, *input);
  } else {
    dispatcher.on_ready(ticket_);
  }
  server_.follow_up();
}

}  // namespace

int serve(runtime::DriverDeps deps, Listeners& listeners, Login login, ReadConfig read_config) {
  return Server{std::move(deps), listeners, std::move(login), std::move(read_config)}.run();
}

}  // namespace idmint::server
// NOLINTEND(misc-no-recursion)
