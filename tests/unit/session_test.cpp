#include <unistd.h>

#include "tests/unit/sessions.hpp"

namespace idmint::server {
namespace {

std::string mget(std::size_t names) {
  std::string bytes = "*" + std::to_string(names + 1) + "\r\n$4\r\nMGET\r\n";
  while (names-- > 0) bytes += "$9\r\nsnowflake\r\n";
  return bytes;
}

TEST_CASE("a connection has one request in the engine at a time") {
  Sessions sessions;
  sessions.answers = false;
  Session& session = sessions.send(next_requests(3));
  CHECK(session.advance() == Needs::reply);
  CHECK(sessions.askers.size() == 1);
  session.on_reply(Grant{{7, 1, 1}});
  CHECK(session.advance() == Needs::reply);
  CHECK(sessions.askers.size() == 2);
}

TEST_CASE("the golden request for a layout gets the golden reply, with or without a key or later fields") {
  const config::Generator daily{
      .name = "g", .type = config::Type::daily, .layout = Layout{"daily", UnixMs{1'640'966'400s}}};
  Sessions sessions{{.generators = {daily}}};
  const std::string reply{sessions.send(layout_request("g")).output()};
  CHECK(layout_request("g") + reply == golden("layout"));
  CHECK(sessions.send(layout_request("g:key")).output() == reply);
  CHECK(sessions.send(request(Op::layout, "\1glater additions")).output() == reply);
  CHECK(sessions.askers.empty());
}

TEST_CASE("a generator without a layout gives only its type and style, and a bad request is refused") {
  Sessions sessions{{.generators = {{.name = "u", .type = config::Type::uuid7}}}};
  std::string only_type;
  put_reply(only_type, LayoutReply{.type = "uuid7", .style = {Form::uuid7}});
  CHECK(sessions.send(layout_request("u")).output() == only_type);
  CHECK(code_of(sessions.send(layout_request("other"))) == Code::unknown_name);
  for (const char* body : {"", "\2u"})
    CHECK(code_of(sessions.send(request(Op::layout, body))) == Code::invalid);
}

TEST_CASE("only a fleet's own request codes pause and resume the fleet") {
  Sessions sessions;
  sessions.send(request(Op::pause, R"({"name": "a", "fleet": true})"));
  CHECK(!std::get<core::Pause>(sessions.last_request).is_for_fleet);
  sessions.send(request(Op::pause_fleet, R"({"name": "a"})"));
  CHECK(std::get<core::Pause>(sessions.last_request).is_for_fleet);
  sessions.send(request(Op::resume_fleet, "{}"));
  CHECK(std::get<core::Resume>(sessions.last_request).is_for_fleet);
}

TEST_CASE("anyone may list a store's hosts, and only an admin may change its fleet") {
  Sessions sessions;
  const Peer user = process(0, ::geteuid() + 1);
  const std::string body = R"({"store": "db", "how": "explain"})";
  for (const Op op : {Op::store_init, Op::store_recover, Op::pause_fleet, Op::resume_fleet})
    CHECK(code_of(sessions.send(request(op, body), user)) == Code::not_admin);
  CHECK(sessions.askers.empty());
  CHECK(sessions.send(request(Op::store_hosts, body), user).output().find("web-1") != std::string_view::npos);
}

TEST_CASE("a request to recover a store reaches the engine whole, or not at all") {
  Sessions sessions;
  for (const char* body :
       {"", "[]", R"({"store": "db"})", R"({"how": "no_loss"})", R"({"store": "db", "how": "skip"})",
        R"({"store": "db", "how": "skip", "skip": "9223372036854775808"})",
        R"({"store": "db", "how": "highest_last", "highest": {"a": "1"}})",
        R"({"store": "db", "how": "highest_last", "highest": [["a", 1]]})",
        R"({"store": "db", "how": "highest_last", "highest": [["a:", "1"]]})",
        R"({"store": "db", "how": "highest_last", "generators": "a"})"})
    CHECK(code_of(sessions.send(request(Op::store_recover, body))) == Code::invalid);
  CHECK(sessions.askers.empty());

  sessions.send(request(Op::store_recover, R"({"store": "db", "how": "highest_last", "incident": "x", )"
                                           R"("highest": [["a:b,c", "7"]], "generators": ["a", "d"]})"));
  const auto& recover = std::get<core::Recover>(sessions.last_request);
  CHECK(recover.how == core::Recover::How::highest_last);
  CHECK(recover.incident == "x");
  CHECK(recover.highest.at(0).name == "a:b,c");
  CHECK(recover.highest.at(0).id == "7");
  CHECK(recover.generators == std::vector<std::string>{"a", "d"});
}

TEST_CASE("the connections of a process share one asker") {
  Sessions sessions;
  for (const pid_t pid : {::getpid(), ::getpid(), 0}) sessions.send(next_requests(1), process(pid, 1000));
  CHECK(sessions.askers.at(0) == sessions.askers.at(1));
  CHECK(sessions.askers.at(0)->user == "uid 1000");
  CHECK(sessions.askers.at(0)->process == "pid " + std::to_string(::getpid()) + ", unit_tests");
  CHECK(sessions.askers.at(2)->process == "pid 0");
}

TEST_CASE("the busiest processes are those that took the most and are still connected") {
  Sessions sessions;
  for (const pid_t pid : {4, 1, 3, 0, 2})
    sessions.send(next_requests(static_cast<std::size_t>(pid)), process(pid, 0));
  sessions.all.pop_front();
  std::vector<pid_t> pids;
  for (const Clients::Process* busy : sessions.clients.busiest(20)) pids.push_back(busy->peer.process->pid);
  CHECK(pids == std::vector{3, 2, 1});
  CHECK(sessions.clients.busiest(2).size() == 2);
}

TEST_CASE("a client with unread replies is held back, and sooner when there are many such") {
  Sessions sessions;
  const std::string flood = next_requests(32'000);
  while (sessions.send(flood).output().size() >= BufferBudget::unread_each) {
    REQUIRE(sessions.all.back().output().size() < BufferBudget::unread_each + 64);
    REQUIRE(!sessions.budget.next_to_close());
  }
  CHECK(sessions.all.size() > 1);
  CHECK(sessions.all.back().advance() == Needs::reader);
  CHECK(code_of(sessions.send(next_requests(1))) == Code::ok);
}

TEST_CASE("half-sent commands count, and the connection that has been still for longest must go") {
  Sessions sessions;
  const std::string half = mget(4096).substr(0, 60'000);
  while (!sessions.budget.next_to_close()) {
    REQUIRE(sessions.all.size() < BufferBudget::stalled_in_all / 36'000);
    sessions.send(half);
  }
  CHECK(sessions.budget.next_to_close() == 0);
  sessions.all[0].on_input("$");
  sessions.all[0].account();
  CHECK(sessions.budget.next_to_close() == 1);
}

TEST_CASE("a large request waits for its turn, and counts with all its reply until it is answered") {
  Sessions sessions;
  sessions.answers = false;
  CHECK(sessions.send(mget(20)).advance() == Needs::reply);
  const BufferBudget::Group group = sessions.all.back().request_group();
  while (sessions.budget.may_start_large_request(group)) {
    REQUIRE(sessions.all.size() < BufferBudget::working_in_all / 4096 / 43);
    Session& session = sessions.send(mget(4096));
    REQUIRE(session.advance() == Needs::turn);
    session.begin_turn();
    REQUIRE(session.advance() == Needs::reply);
    session.account();
  }
  CHECK(!sessions.budget.next_to_close());
  CHECK(sessions.budget.may_start_large_request(group + 1));
  sessions.all.back().on_reply(Refusal{Code::timeout, "late"});
  sessions.all.back().account();
  CHECK(sessions.budget.may_start_large_request(group));
}

TEST_CASE("an admin request needs root or the daemon's user, and is logged either way") {
  const bool admin = GENERATE(false, true);
  Sessions sessions;
  const uid_t uid = admin ? ::geteuid() : ::geteuid() + 1;
  const Session& session =
      sessions.send(request(Op::raise, R"({"name": "g", "above": "5"})"), process(0, uid));
  CHECK(sessions.askers.size() == (admin ? 1 : 0));
  CHECK(code_of(session) == (admin ? Code::ok : Code::not_admin));
  CHECK_THAT(sessions.log.at(0), says("raise \"g\" above 5 by uid " + std::to_string(uid)));
}

TEST_CASE("past the limit on connections, only an admin is served, and gets no ID") {
  Sessions sessions{{.max_connections = 1}};
  const Peer admin = process(0, ::geteuid());
  CHECK(code_of(sessions.send(next_requests(1), admin)) == Code::ok);
  CHECK(code_of(sessions.send(next_requests(1), admin)) == Code::busy);
  CHECK(sessions.send("PING\r\n", admin).output().starts_with("-IDERR idmintd is at its limit"));
  CHECK(sessions.send(request(Op::status), admin).advance() == Needs::status);
  CHECK(code_of(sessions.send(request(Op::acknowledge), admin)) == Code::ok);
  CHECK(code_of(sessions.send(request(Op::status), process(0, ::geteuid() + 1))) == Code::busy);
}

TEST_CASE("one user can't take every connection") {
  Clients clients{{.max_connections = 8}, 1000};
  for (pid_t pid = 0; pid < 6; ++pid) clients.take_slot(process(pid, 1000));
  CHECK_THAT(clients.check_room(process(9, 1000))->message, says("max_connections_per_user"));
  for (pid_t pid = 0; pid < 2; ++pid) {
    CHECK(!clients.check_room(process(pid, 1001)));
    clients.take_slot(process(pid, 1001));
  }
  CHECK(clients.check_room(process(9, 1002))->code == Code::busy);
  clients.free_slot(process(0, 1000));
  CHECK(!clients.check_room(process(9, 1000)));
}

}  // namespace
}  // namespace idmint::server
