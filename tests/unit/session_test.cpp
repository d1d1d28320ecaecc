#include "daemon/server/session.hpp"

#include <unistd.h>

#include <deque>

#include "tests/unit/catch.hpp"

namespace idmint::server {
namespace {

using Needs = Session::Needs;

struct CountingService final : Service {
  std::optional<core::Reply> ask(core::Ticket /*ticket*/, Ask&& ask) override {
    ++asked;
    if (!std::holds_alternative<core::Next>(ask.request)) return core::Confirmation{"done"};
    return answers ? std::optional<core::Reply>{Grant{{asked, 1, 1}}} : std::nullopt;
  }
  std::string status() override { return "{}"; }
  void record(core::Notice notice) override { log.push_back(notice.text); }

  bool answers = true;
  std::uint64_t asked = 0;
  std::vector<std::string> log;
};

std::string next_requests(std::size_t count) {
  std::string bytes;
  while (count-- > 0) put_request(bytes, {1, 1s, "g"});
  return bytes;
}

TEST_CASE("a connection has one request in the engine at a time") {
  CountingService service;
  service.answers = false;
  Clients clients{{}, 1000};
  Session session{1, {}, service, clients};
  session.on_input(next_requests(3));
  CHECK(session.advance() == Needs::reply);
  CHECK(session.advance() == Needs::reply);
  CHECK(service.asked == 1);
  session.on_reply(Grant{{7, 1, 1}});
  CHECK(session.advance() == Needs::reply);
  CHECK(service.asked == 2);
}

TEST_CASE("unread replies are bounded for each client, and for all together") {
  CountingService service;
  Clients clients{{}, 1000};
  const std::string flood = next_requests(40'000);
  std::deque<Session> hoarders;
  std::size_t unread = 0;
  for (core::Ticket ticket = 0; ticket < 40; ++ticket) {
    Session& session = hoarders.emplace_back(ticket, Peer{}, service, clients);
    session.on_input(flood);
    CHECK(session.advance() == Needs::reader);
    CHECK(session.output().size() < Clients::unread_bytes_each + 64);
    unread += session.output().size();
  }
  CHECK(hoarders.front().output().size() >= Clients::unread_bytes_each);
  CHECK(unread < Clients::unread_bytes_in_all + 4096);

  Session reader{99, {}, service, clients};
  reader.on_input(next_requests(1));
  reader.advance();
  CHECK(!reader.output().empty());
}

TEST_CASE("an admin request needs root or the daemon's user, and is logged either way") {
  const bool admin = GENERATE(false, true);
  CountingService service;
  Clients clients{{}, 1000};
  const uid_t uid = admin ? ::geteuid() : ::geteuid() + 1;
  Session session{1, {.pid = 0, .uid = uid}, service, clients};
  std::string request;
  put_request(request, Op::raise, R"({"name": "g", "above": "5"})");
  session.on_input(request);
  session.advance();
  CHECK(service.asked == (admin ? 1 : 0));
  CHECK(read_header(session.output())->code == static_cast<int>(admin ? Code::ok : Code::not_admin));
  CHECK_THAT(service.log.at(0), says("raise \"g\" above 5 by uid " + std::to_string(uid)));
}

TEST_CASE("one user can't take every connection") {
  Clients clients{{.max_connections = 8}, 1000};
  for (pid_t pid = 0; pid < 6; ++pid) clients.join({pid, 1000});
  CHECK_THAT(clients.check_room({9, 1000})->message, says("max_connections_per_user"));
  for (pid_t pid = 0; pid < 2; ++pid) {
    CHECK(!clients.check_room({pid, 1001}));
    clients.join({pid, 1001});
  }
  CHECK(clients.check_room({9, 1002})->code == Code::busy);
  clients.leave({0, 1000});
  CHECK(!clients.check_room({9, 1000}));
}

}  // namespace
}  // namespace idmint::server
