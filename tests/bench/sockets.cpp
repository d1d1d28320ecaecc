// Cases that speak to a socket themselves.
#include <sys/epoll.h>
#include <sys/wait.h>

#include <array>

#include "protocol/base/bytes.hpp"
#include "protocol/base/descriptor.hpp"
#include "protocol/base/spinner.hpp"
#include "protocol/base/text.hpp"
#include "protocol/wire/frame.hpp"
#include "tests/bench/measure.hpp"
#include "tests/support/cat.hpp"

namespace idmint::bench {
namespace {

using Buffer = std::array<char, 512>;

void send_all(int socket, std::string_view bytes) {
  if (::send(socket, bytes.data(), bytes.size(), 0) != static_cast<ssize_t>(bytes.size()))
    throw std::runtime_error("send");
}

// Replies this short come whole.
std::string_view receive(int socket, Buffer& buffer) {
  return {buffer.data(),
          static_cast<std::size_t>(std::max<ssize_t>(::recv(socket, buffer.data(), buffer.size(), 0), 0))};
}

// COUNT: the least that a round trip to another process can cost.
Figures echo(const Arguments& arguments) {
  std::array<int, 2> ends{};
  require(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0, "socketpair");
  Buffer buffer{};
  if (::fork() == 0) {
    ::close(ends[0]);
    for (std::string_view bytes; !(bytes = receive(ends[1], buffer)).empty();) send_all(ends[1], bytes);
    ::_exit(0);
  }
  std::uint64_t sent = 0;
  std::string request;
  Figures figures = time_each(std::stoul(arguments.at(0)), 1, [&](std::size_t) {
    request.clear();
    put<std::uint64_t>(request, ++sent);
    send_all(ends[0], request);
    return ByteReader{receive(ends[0], buffer)}.get<std::uint64_t>();
  });
  ::close(ends[0]);
  ::wait(nullptr);
  return figures;
}

std::uint64_t id_in(std::string_view reply) {
  const auto grant =
      reply.size() > header_bytes && reply[1] == '\0' ? read_grant(reply.substr(header_bytes)) : std::nullopt;
  const auto id = reply.starts_with(':') ? to_number(trim(reply.substr(1))) : std::nullopt;
  if (!grant && !id) throw std::runtime_error("the reply was " + printable(reply));
  return grant ? grant->run.first : *id;
}

struct Line {
  Descriptor socket{::socket(AF_UNIX, SOCK_STREAM, 0)};
  std::size_t key = 0;
};

std::vector<Line> connect_lines(const std::string& path, std::size_t count, const Descriptor& poller) {
  std::vector<Line> lines(count);
  for (Line& line : lines) {
    epoll_event wanted{.events = EPOLLIN, .data = {.ptr = &line}};
    require(SocketAddress{path}.connect(line.socket.get()) == 0 &&
                ::epoll_ctl(poller.get(), EPOLL_CTL_ADD, line.socket.get(), &wanted) == 0,
            "cannot connect");
  }
  return lines;
}

using KeysAndIds = std::vector<std::pair<std::size_t, std::uint64_t>>;

// Has each connection `ask`, and then gives what comes on it to `hear`, until there are `count` IDs.
Figures time_lines(const std::string& path, std::size_t connections, std::size_t count, auto ask, auto hear) {
  const Descriptor poller{::epoll_create1(0)};
  std::vector<Line> lines = connect_lines(path, connections, poller);
  KeysAndIds ids;
  ids.reserve(count);
  std::array<epoll_event, 64> events{};
  Buffer buffer{};
  const auto start = Clock::now();
  std::ranges::for_each(lines, ask);
  while (ids.size() < count) {
    const int ready = ::epoll_wait(poller.get(), events.data(), events.size(), -1);
    for (int i = 0; i < ready; ++i) {
      Line& line = *static_cast<Line*>(events.at(static_cast<std::size_t>(i)).data.ptr);
      hear(line, receive(line.socket.get(), buffer), ids);
    }
  }
  const double took = nanoseconds_since(start);
  require_distinct(std::move(ids));
  return {{"ns", took / static_cast<double>(count)}};
}

std::string bulk(std::string_view word) { return cat("$", word.size(), "\r\n", word, "\r\n"); }
std::string incr(std::string_view name) { return cat("*2\r\n", bulk("INCR"), bulk(name)); }
std::string incr_by_one(std::string_view name) {
  return cat("*3\r\n", bulk("INCRBY"), bulk(name), bulk("1"));
}

// SOCKET binary|redis CONNECTIONS COUNT KEYS: each connection has one request for one ID in flight.
Figures load(const Arguments& arguments) {
  const std::size_t count = std::stoul(arguments.at(3));
  std::vector<std::string> requests(std::stoul(arguments.at(4)));
  for (std::size_t key = 0; key < requests.size(); ++key) {
    const std::string name = cat("counter:", key);
    if (arguments.at(1) == "binary") put_request(requests[key], {1, 1min, name});
    if (arguments.at(1) == "redis") requests[key] = incr(name);
  }

  std::size_t sent = 0;
  const auto ask = [&](Line& line) {
    line.key = sent % requests.size();
    if (sent++ < count) send_all(line.socket.get(), requests[line.key]);
  };
  const auto hear = [&](Line& line, std::string_view reply, KeysAndIds& ids) {
    ids.emplace_back(line.key, id_in(reply));
    ask(line);
  };
  return time_lines(arguments.at(0), std::stoul(arguments.at(2)), count, ask, hear);
}

// SOCKET CONNECTIONS COUNT KEYS: each connection has one pipeline of 16 Redis commands in flight. They name
// the keys in turn, and every other one is an INCRBY, so no two in a row are alike.
Figures pipelines(const Arguments& arguments) {
  constexpr std::size_t depth = 16;
  const std::size_t count = std::stoul(arguments.at(2));
  const std::size_t keys = std::stoul(arguments.at(3));
  require(count % depth == 0 && keys % depth == 0, "COUNT and KEYS must be multiples of 16");
  std::vector<std::string> requests(keys / depth);
  for (std::size_t key = 0; key < keys; ++key)
    requests[key / depth] += (key % 2 == 0 ? incr : incr_by_one)(cat("counter:", key));

  std::size_t sent = 0;
  const auto ask = [&](Line& line) {
    line.key = sent % keys;
    if (sent < count) send_all(line.socket.get(), requests[line.key / depth]);
    sent += depth;
  };
  const auto hear = [&](Line& line, std::string_view replies, KeysAndIds& ids) {
    require(replies.ends_with('\n'), "the server hung up, or split a reply");
    for (std::size_t length = 0; !replies.empty(); replies.remove_prefix(length)) {
      length = replies.find('\n') + 1;
      ids.emplace_back(line.key++, id_in(replies.substr(0, length)));
    }
    if (line.key % depth == 0) ask(line);
  };
  return time_lines(arguments.at(0), std::stoul(arguments.at(1)), count, ask, hear);
}

// SOCKET NAME KEYS ROUNDS ROUND_MS: each key has a connection, and asks for one ID in each round, with the
// default timeout. The keys are spread evenly over a round. A request is sent when it is due, even if the
// last is unanswered, and its wait counts from then, so that a slow daemon can't lighten its own load.
Figures tenants(const Arguments& arguments) {
  const Descriptor poller{::epoll_create1(0)};
  std::vector<Line> lines = connect_lines(arguments.at(0), std::stoul(arguments.at(2)), poller);
  for (std::size_t key = 0; key < lines.size(); ++key) lines[key].key = key;
  const std::size_t count = lines.size() * std::stoul(arguments.at(3));
  const auto pace = std::chrono::nanoseconds{Millis{std::stol(arguments.at(4))}} / std::ssize(lines);

  std::vector<std::string> unread(lines.size());
  std::vector<std::size_t> answered(lines.size());
  std::vector<std::pair<std::size_t, std::uint64_t>> ids;
  std::vector<double> waits;
  std::array<epoll_event, 64> events{};
  Buffer buffer{};
  const auto start = Clock::now();
  const auto due = [&](std::size_t request) { return start + pace * static_cast<std::int64_t>(request); };
  for (std::size_t sent = 0; waits.size() < count;) {
    for (; sent < count && due(sent) <= Clock::now(); ++sent) {
      std::string request;
      put_request(request, {1, default_timeout, cat(arguments.at(1), ":", sent % lines.size())});
      send_all(lines[sent % lines.size()].socket.get(), request);
    }
    const int ready = ::epoll_wait(poller.get(), events.data(), events.size(), 1);
    for (int i = 0; i < ready; ++i) {
      const Line& line = *static_cast<Line*>(events.at(static_cast<std::size_t>(i)).data.ptr);
      const std::string_view bytes = receive(line.socket.get(), buffer);
      require(!bytes.empty(), "the daemon hung up");
      std::string& replies = unread[line.key] += bytes;
      for (auto header = read_header(replies); header && replies.size() >= header_bytes + header->body_bytes;
           header = read_header(replies)) {
        const std::size_t length = header_bytes + header->body_bytes;
        if (header->code == 0) ids.emplace_back(line.key, id_in(replies.substr(0, length)));
        waits.push_back(nanoseconds_since(due(answered[line.key]++ * lines.size() + line.key)));
        replies.erase(0, length);
      }
    }
  }
  Figures figures = percentiles(waits);
  figures["longest"] = std::ranges::max(waits);
  figures["refused"] = static_cast<double>(count - ids.size());
  require_distinct(std::move(ids));
  return figures;
}

// SOCKET: answers each Redis command with the next number, unread, until it is killed. It waits as idmintd
// does and does no other work, so this shows about how fast the load's own process can go.
[[noreturn]] Figures empty_server(const Arguments& arguments) {
  const Descriptor listener{::socket(AF_UNIX, SOCK_STREAM, 0)};
  const Descriptor poller{::epoll_create1(0)};
  const auto watch = [&](int socket) {
    epoll_event wanted{.events = EPOLLIN, .data = {.fd = socket}};
    require(::epoll_ctl(poller.get(), EPOLL_CTL_ADD, socket, &wanted) == 0, "cannot watch a socket");
  };
  require(SocketAddress{arguments.at(0)}.bind(listener.get()) == 0 && ::listen(listener.get(), 128) == 0,
          "cannot listen");
  watch(listener.get());

  std::array<epoll_event, 64> events{};
  Buffer buffer{};
  std::string replies;
  Spinner spinner{Spinner::for_request};
  int ready = 0;
  const auto await = [&](int timeout_ms) {
    ready = ::epoll_wait(poller.get(), events.data(), events.size(), timeout_ms);
    return ready > 0;
  };
  for (std::uint64_t last = 0;;) {
    if (!spinner.spin([&] { return await(0); })) await(-1);
    for (int i = 0; i < ready; ++i) {
      const int socket = events.at(static_cast<std::size_t>(i)).data.fd;
      if (socket == listener.get()) {
        watch(::accept(socket, nullptr, nullptr));
      } else if (const std::string_view commands = receive(socket, buffer); commands.empty()) {
        ::close(socket);
      } else {
        replies.clear();
        for (auto left = std::ranges::count(commands, '*'); left > 0; --left)
          replies.append(":").append(std::to_string(++last)).append("\r\n");
        ::send(socket, replies.data(), replies.size(), MSG_NOSIGNAL);
      }
    }
  }
}

}  // namespace

Cases socket_cases() {
  return {{"echo", echo},
          {"load", load},
          {"pipelines", pipelines},
          {"tenants", tenants},
          {"empty-server", empty_server}};
}

}  // namespace idmint::bench
