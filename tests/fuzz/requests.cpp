// What the daemon reads, in the binary protocol or Redis's, through a session and the real engine.
#include <utility>

#include "config/reader/reader.hpp"
#include "daemon/server/session.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/simulation/machine.hpp"

namespace idmint {
namespace {

class QuickService final : public server::Service {
 public:
  QuickService() {
    machine_.init();
    machine_.start();
  }

  std::optional<core::Reply> ask(core::Asked&& asked) override {
    core::Effects& effects = machine_.effects;
    machine_.step(std::move(asked));
    while (effects.answers.empty()) {
      if (const auto changes = std::exchange(effects.save, std::nullopt)) {
        machine_.save(*changes);
        continue;
      }
      machine_.now = {machine_.now.wall + (effects.wake - machine_.now.boot), effects.wake};
      machine_.step(core::Wake{});
    }
    return std::exchange(effects.answers, {}).front().reply;
  }
  [[nodiscard]] core::BootMs now() const override { return machine_.now.boot; }
  void record(core::Notice /*notice*/) override {}
  void record_repeated(std::string_view /*topic*/, core::Notice /*notice*/) override {}

 private:
  sim::Machine machine_{sim::host_config("node: 1"), UnixMs{1'772'366'400s}, 1};
};

// The length of the replies, when the input comes in pieces of that size.
std::size_t converse(std::string_view input, std::size_t piece) {
  QuickService service;
  static const config::Config config = sim::host_config("node: 1");
  server::Clients clients{{}, 1000};
  server::BufferBudget budget;
  server::Login login;
  server::RequestCounts requests;
  server::Session session{1,
                          {server::UnixProcess{1, 0}},
                          server::Via::socket,
                          {service, config, clients, budget, login, requests}};
  std::size_t replied = 0;
  using Needs = server::Session::Needs;
  for (Needs needs = Needs::input; needs != Needs::closing && (needs != Needs::input || !input.empty());) {
    if (needs == Needs::input) {
      session.on_input(input.substr(0, piece));
      input.remove_prefix(std::min(piece, input.size()));
    }
    if (needs == Needs::status) session.on_status("{}");
    if (needs == Needs::turn) session.begin_turn();
    needs = session.advance();
    replied += session.output().size();
    session.on_sent(session.output().size());
    session.account();
  }
  return replied;
}

}  // namespace

void fuzz(std::string_view input) { require(converse(input, input.size()) == converse(input, 3)); }

}  // namespace idmint
