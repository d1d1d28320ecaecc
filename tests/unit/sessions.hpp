#pragma once

#include <deque>

#include "daemon/server/session.hpp"
#include "tests/unit/catch.hpp"

namespace idmint::server {

using Needs = Session::Needs;

inline Peer process(pid_t pid, uid_t uid) { return {UnixProcess{pid, uid}}; }

// Sessions, with an engine that counts what it is asked, and a clock that only the test moves.
struct Sessions final : Service {
  explicit Sessions(config::Config settings = {}) : config(std::move(settings)), clients(config, 10'000) {}

  std::optional<core::Reply> ask(core::Asked&& asked) override {
    askers.push_back(asked.asker);
    last_request = asked.request;
    if (std::holds_alternative<core::StoreHosts>(asked.request)) return core::HostList{{{.name = "web-1"}}};
    if (!std::holds_alternative<core::Next>(asked.request)) return core::Confirmation{"done"};
    return answers ? std::optional<core::Reply>{Grant{{askers.size(), 1, 1}}} : std::nullopt;
  }
  [[nodiscard]] core::BootMs now() const override { return time; }
  void record(core::Notice notice) override { log.push_back(notice.text); }
  void record_repeated(std::string_view /*topic*/, core::Notice notice) override { record(notice); }

  // A new session, whose ticket is its place in `all`, after it has served what it can of the input.
  Session& send(std::string_view input, const Peer& peer = process(0, 0), Via via = Via::socket) {
    Session& session = all.emplace_back(all.size(), peer, via,
                                        Session::Deps{*this, config, clients, budget, login, requests});
    session.on_input(input);
    session.advance();
    session.account();
    return session;
  }

  bool answers = true;
  core::BootMs time{1h};
  std::vector<std::shared_ptr<const core::Asker>> askers;
  core::Request last_request;
  std::vector<std::string> log;
  config::Config config;
  Clients clients;
  BufferBudget budget;
  Login login;
  RequestCounts requests;
  std::deque<Session> all;
};

inline std::string next_requests(std::size_t count) {
  std::string bytes;
  while (count-- > 0) put_request(bytes, {1, 1s, "g"});
  return bytes;
}

inline std::string request(Op op, std::string_view body = "") {
  std::string bytes;
  put_request(bytes, op, body);
  return bytes;
}

inline std::string layout_request(const std::string& name) {
  return request(Op::layout, static_cast<char>(name.size()) + name);
}

inline Code code_of(const Session& session) { return static_cast<Code>(read_header(session.output())->code); }

}  // namespace idmint::server
