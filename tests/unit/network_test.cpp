// Who is served over the network, and for how long a connection may keep the daemon waiting.
#include "daemon/core/generators/user_rate_limiter.hpp"
#include "tests/support/cat.hpp"
#include "tests/unit/sessions.hpp"

namespace idmint::server {
namespace {

Peer far() { return {.address = "10.0.0.7"}; }
Peer near() { return {.address = "127.0.0.1", .is_loopback = true}; }

std::string post(const std::string& password) {
  return cat("POST /v1/ids/g HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer ", password, "\r\n\r\n");
}

std::string take_output(Session& session) {
  std::string output{session.output()};
  session.on_sent(output.size());
  return output;
}

TEST_CASE("a default peer is no admin, and gets nothing") {
  CHECK(!Peer{}.is_admin());
  CHECK(!Peer{UnixProcess{}}.is_admin());
  CHECK(Login{}.refusal_for(Peer{}));
}

TEST_CASE("with no password only loopback is served, and with one nobody is before logging in") {
  const auto [password, is_near, is_served] = GENERATE(table<std::string, bool, bool>(
      {{"", true, true}, {"", false, false}, {"pw", true, false}, {"pw", false, false}}));
  Sessions sessions;
  sessions.login = {password, false};
  const Peer peer = is_near ? near() : far();
  sessions.send(next_requests(1), peer, Via::tcp);
  sessions.send(request(Op::nodes), peer, Via::tcp);
  sessions.send("INCR g\r\n", peer, Via::tcp);
  CHECK(code_of(sessions.send(layout_request("g"), peer, Via::tcp)) ==
        (is_served ? Code::unknown_name : Code::unauthorized));
  sessions.send("POST /v1/ids/g HTTP/1.1\r\nHost: h\r\n\r\n", peer, Via::http);
  sessions.send(post("guess"), peer, Via::http);
  CHECK(sessions.askers.size() == (is_served ? 5 : 0));
  CHECK(sessions.send(request(Op::status), peer, Via::tcp).waits() == is_served);
}

TEST_CASE("the golden probes need no password, and the golden login is accepted") {
  Sessions sessions;
  sessions.login = {"secret", false};
  std::string replies;
  for (const char* body : {"{}", R"({"message":"done"})"}) put_reply(replies, body);
  CHECK(sessions.send(golden("probe-requests"), far(), Via::tcp).output() == replies);
  CHECK(!sessions.send(golden("log-in-request"), far(), Via::tcp).needs_login());
}

TEST_CASE("only the whole password is right") {
  Login login{"secret", false};
  core::BootMs now{1h};
  for (const char* guess : {"", "s", "secre", "secrets", "secretsecret", "Secret", "secreT"})
    CHECK(login.judge(far(), guess, now += 1s).refusal);
  CHECK(!login.judge(far(), "secret", now + 1s).refusal);
}

TEST_CASE("no verdict comes sooner than the wrong guesses before it allow, even for the right password") {
  Sessions sessions;
  sessions.login = {"pw", false};
  for (int guess = 0; guess < 5; ++guess) sessions.send(request(Op::log_in, "no"), far(), Via::tcp);
  Session& right = sessions.send("AUTH pw\r\nINCR g\r\n", far(), Via::tcp);
  CHECK(right.output().empty());
  CHECK(right.deadline() == sessions.time + 5 * Login::pause_per_guess);

  for (int guess = 0; guess < 100; ++guess) sessions.send(post("no"), far(), Via::http);
  CHECK(sessions.log.size() == 21);
  CHECK(code_of(sessions.send(request(Op::log_in, "pw"), far(), Via::tcp)) == Code::busy);
  CHECK(code_of(sessions.send(request(Op::log_in, "pw"), near(), Via::tcp)) == Code::ok);

  sessions.time = right.deadline();
  CHECK(right.on_deadline());
  right.advance();
  CHECK(right.output() == "+OK\r\n:1\r\n");
  CHECK(right.deadline() == core::never);
}

TEST_CASE("all addresses together get a bounded number of guesses") {
  Login login{"pw", false};
  int tried = 0;
  for (int address = 0; address < 100'000; ++address)
    tried +=
        login.judge({.address = cat(address)}, "no", core::BootMs{1h}).refusal->code == Code::busy ? 0 : 1;
  CHECK(tried == 64 * 21);
}

TEST_CASE(
    "addresses that took little are forgotten, but neither the heaviest user nor one that is over its rate") {
  core::UserRateLimiter limiter{1000};
  core::BootMs now{1h};
  const auto take = [&](const std::string& user, std::uint32_t count) {
    const auto asker = std::make_shared<const core::Asker>(core::Asker{user, "on the network"});
    const core::UserRateLimiter::Share share = limiter.reserve(*asker, count, now, core::never);
    limiter.settle(asker, share.count, share.count);
    return share.count;
  };
  take("big", 1000);
  for (int address = 0; address < 50'000; ++address, now += 1ms) take(cat(address), 1);
  CHECK(limiter.users() <= 4096);
  CHECK_THAT(limiter.describe_top_user(), says("big (on the network)"));

  take("spender", 2);
  for (int address = 0; address < 5000; ++address) take(cat("new", address), 1);
  CHECK(take("spender", 1000) == 998);
}

TEST_CASE("each HTTP request on a connection needs the password") {
  Sessions sessions;
  sessions.login = {"pw", false};
  const std::string second = GENERATE(post("no"), std::string{"POST /v1/ids/g HTTP/1.1\r\nHost: h\r\n\r\n"});
  Session& session = sessions.send(post("pw") + post("pw") + second + post("pw"), far(), Via::http);
  CHECK(sessions.askers.size() == 2);
  CHECK_THAT(take_output(session), says("HTTP/1.1 401"));
  CHECK(session.advance() == Needs::closing);
}

TEST_CASE("an empty chunked body may come a byte at a time, and a field after it is no header") {
  Sessions sessions;
  Session& session = sessions.send("POST /v1/ids/g HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n",
                                   near(), Via::http);
  for (const char byte : std::string_view{"0\r\nHost: pages.example\r\n\r\n"}) {
    session.on_input({&byte, 1});
    session.advance();
  }
  CHECK(session.output().starts_with("HTTP/1.1 200"));
}

TEST_CASE("time and bytes before a login are bounded, however busy the connection looks") {
  Sessions sessions;
  sessions.login = {"pw", false};
  Session& session = sessions.send("", far(), Via::tcp);
  const core::BootMs deadline = sessions.time + LoginGate::max_time;
  std::size_t pings = 0;
  for (; session.advance() != Needs::closing && pings < 10'000; ++pings, sessions.time += 1ms) {
    REQUIRE(session.deadline() == deadline);
    take_output(session);
    session.on_input(request(Op::ping));
  }
  CHECK(pings == 2049);
}

TEST_CASE("an HTTP request must come whole in 10 s, and an idle connection is closed in silence after 60") {
  Sessions sessions;
  Session& session = sessions.send(post("none"), near(), Via::http);
  take_output(session);
  CHECK(session.deadline() == sessions.time + 60s);
  if (GENERATE(false, true)) {
    const core::BootMs began = sessions.time += 55s;
    for (const char* part : {"GET /healthz HTTP/1.1\r\nHost: h\r\n", "A: b\r\n", "C: d\r\n"}) {
      session.on_input(part);
      session.advance();
      sessions.time += 3s;
    }
    CHECK(session.deadline() == began + 10s);
    CHECK(!session.on_deadline());
    CHECK(session.output().starts_with("HTTP/1.1 408"));
  } else {
    CHECK(!session.on_deadline());
    CHECK(session.output().empty());
  }
}

}  // namespace
}  // namespace idmint::server
