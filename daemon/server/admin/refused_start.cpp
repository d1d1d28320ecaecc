#include "daemon/server/admin/refused_start.hpp"

#include <fcntl.h>
#include <poll.h>

#include <array>
#include <thread>

#include "daemon/runtime/systemd.hpp"
#include "daemon/server/front_ends/http_messages.hpp"
#include "daemon/server/front_ends/resp.hpp"
#include "daemon/server/network.hpp"
#include "protocol/base/text.hpp"
#include "protocol/wire/frame.hpp"

namespace idmint::server {
namespace {

using Clock = std::chrono::steady_clock;
using Sockets = std::vector<runtime::InheritedSocket>;

constexpr Millis linger_time = 1s;
constexpr Millis time_to_send_a_request = 100ms;

// The reason may quote the config, and nobody on the network has given the password.
constexpr std::string_view for_the_network = "idmintd refuses to start; its log says why";

// Such a client connects again by itself, and is served if the daemon starts in time.
bool can_wait(std::string_view request) {
  const auto header = read_header(request);
  if (!header || (Op{header->code} != Op::next && Op{header->code} != Op::next_text)) return false;
  const auto next = read_next_request(request.substr(header_bytes));
  return next && next->timeout > linger_time;
}

std::string reply_to(std::string_view request, bool is_http, std::string_view message) {
  const Refusal refusal{Code::unavailable, std::string{message}};
  std::string reply;
  if (is_http) {
    http::put_refusal(reply, refusal, {.method = request.starts_with("HEAD ") ? "HEAD" : ""});
  } else if (static_cast<std::uint8_t>(request.front()) != frame_magic) {
    resp::put_error(reply, fmt::format("IDERR {}", message));
  } else if (!can_wait(request)) {
    put_reply(reply, refusal);
  }
  return reply;
}

void turn_away(const Sockets& listeners, std::string_view message) {
  std::vector<runtime::InheritedSocket> clients;
  for (const auto& [name, listener] : listeners) {
    ::fcntl(listener.get(), F_SETFL, O_NONBLOCK);
    while (Descriptor client{::accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)})
      clients.push_back({name, std::move(client)});
  }
  std::this_thread::sleep_for(time_to_send_a_request);
  for (const auto& [name, client] : clients) {
    std::array<char, header_bytes + max_request_body_bytes> request{};
    const ssize_t length = ::recv(client.get(), request.data(), request.size(), 0);
    if (length <= 0) continue;
    const bool is_local = family_of(client.get()) == AF_UNIX;
    const std::string reply = reply_to({request.data(), static_cast<std::size_t>(length)},
                                       !is_local && name == "http", is_local ? message : for_the_network);
    ::send(client.get(), reply.data(), reply.size(), MSG_NOSIGNAL);
  }
}

void await_client(const Sockets& listeners, Clock::time_point deadline) {
  std::vector<pollfd> awaited;
  for (const auto& listener : listeners) awaited.push_back({listener.socket.get(), POLLIN, 0});
  const Millis left = std::max(std::chrono::ceil<Millis>(deadline - Clock::now()), 0ms);
  ::poll(awaited.data(), awaited.size(), static_cast<int>(left.count()));
}

// The sockets themselves may be what was refused.
Sockets usable_sockets() try { return runtime::inherited_sockets(); } catch (const BadInput&) {
  return {};
}

}  // namespace

int run_or_tell_clients(const std::function<int()>& run) {
  for (std::optional<Clock::time_point> deadline;;) {
    std::string reason;
    try {
      return run();
    } catch (const std::exception& error) {
      if (!runtime::is_socket_activated() || runtime::has_been_ready()) throw;
      reason = on_one_line(error.what());
      runtime::notify_status("refuses to start: " + reason);
      if (deadline && Clock::now() >= *deadline) throw;
    }
    if (!deadline) deadline = Clock::now() + linger_time;
    const Sockets listeners = usable_sockets();
    turn_away(listeners, fmt::format("idmintd refuses to start: {}{} Then run `systemctl restart idmint`.",
                                     reason, reason.ends_with('.') ? "" : "."));
    await_client(listeners, *deadline);
  }
}

}  // namespace idmint::server
