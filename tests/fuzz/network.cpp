// What a peer on the network sends to the TCP or the HTTP port, with the login. The first byte chooses the
// port, whether there is a password, where the peer is, and how the input is cut up.
#include "daemon/server/session.hpp"
#include "tests/fuzz/target.hpp"

namespace idmint {
namespace {

using server::Via;
using Needs = server::Session::Needs;

constexpr std::string_view password = "open sesame";
constexpr std::string_view private_field = "state_dir";
constexpr std::string_view layout_fields = "time:41,datacenter";

// It stands in for the engine, and checks all that is asked of it.
class WatchfulService final : public server::Service {
 public:
  explicit WatchfulService(bool may_be_served) : may_be_served_(may_be_served) {}

  std::optional<core::Reply> ask(core::Asked&& asked) override {
    if (std::holds_alternative<core::Ready>(asked.request)) return core::Confirmation{"ready"};
    require(may_be_served_);
    if (std::holds_alternative<core::ListNodeHolders>(asked.request)) return core::NodeList{};
    if (std::holds_alternative<core::StoreHosts>(asked.request)) return core::HostList{};
    if (std::holds_alternative<core::SetAside>(asked.request)) return core::Confirmation{};
    const auto* next = std::get_if<core::Next>(&asked.request);
    require(next != nullptr);  // All the others are an admin's.
    if (next->name.size() % 2 == 1 || next->count == 0) return Refusal{Code::unknown_name, next->name};
    return Grant{{1, 1, std::min(next->count, 100U)}};
  }
  [[nodiscard]] core::BootMs now() const override { return time; }
  void record(core::Notice notice) override { require(notice.text.find(password) == std::string::npos); }
  void record_repeated(std::string_view topic, core::Notice notice) override {
    if (topic == "wrong password") record(notice);  // Other notices may quote a name that the peer chose.
  }

  core::BootMs time{1h};

 private:
  bool may_be_served_;
};

std::string status() {
  return R"({"state": "ok", "version": "1", "problems": [], "warnings": [], "node": 1, "claim_until": null,
    "uptime_ms": 1, "lead_ms": 0, "saves": {"calls": 1, "failures": 0, "last_took_ms": 1}, "generators": [],
    "clients": {"connections": 1, "limit": 1}, "stores": [], "state_dir": null})";
}

}  // namespace

void fuzz(std::string_view input) {
  if (input.empty()) return;
  const auto choices = static_cast<unsigned char>(input.front());
  input.remove_prefix(1);
  const Via via = (choices & 1U) != 0 ? Via::http : Via::tcp;
  const bool has_password = (choices & 2U) != 0;
  const server::Peer peer{.address = "an address", .is_loopback = (choices & 4U) != 0};
  const std::size_t piece = std::size_t{1} << (choices >> 4U);

  const bool may_be_served = has_password ? input.find(password) != std::string_view::npos : peer.is_loopback;
  const bool may_see_status = may_be_served || input.find(private_field) != std::string_view::npos;
  const bool input_has_layout = input.find(layout_fields) != std::string_view::npos;
  WatchfulService service{may_be_served};
  static const config::Config config{.generators = {{.name = "ab"}}};
  server::Clients clients{{}, 1000};
  server::BufferBudget budget;
  server::Login login{std::string{has_password ? password : ""}, false};
  server::RequestCounts requests;
  server::Session session{1, peer, via, {service, config, clients, budget, login, requests}};

  for (Needs needs = Needs::input; needs != Needs::closing && (needs != Needs::input || !input.empty());) {
    if (needs == Needs::input) {
      session.on_input(input.substr(0, piece));
      input.remove_prefix(std::min(piece, input.size()));
    }
    if (needs == Needs::status) session.on_status(status());
    if (needs == Needs::turn) session.begin_turn();
    if (needs == Needs::verdict) {
      service.time = session.deadline();
      require(session.on_deadline());
    }
    needs = session.advance();
    require(may_see_status || session.output().find(R"("state_dir":)") == std::string_view::npos);
    require(may_be_served || input_has_layout ||
            session.output().find(layout_fields) == std::string_view::npos);
    require(!session.needs_login() || session.deadline() != core::never);
    session.on_sent(session.output().size());
    session.account();
  }
}

}  // namespace idmint
