#include "daemon/server/listeners.hpp"

#include <algorithm>

#include "daemon/runtime/log.hpp"
#include "daemon/server/network.hpp"
#include "protocol/base/text.hpp"

namespace idmint::server {

Via via_of(const runtime::InheritedSocket& inherited) {
  if (family_of(inherited.socket.get()) == AF_UNIX) return Via::socket;
  return inherited.name == "http" ? Via::http : Via::tcp;
}

void check_is_guarded(const HostPort& tcp, const config::Config& config) {
  if (tcp.is_loopback() || config.listen.password.is_set() || config.development) return;
  throw BadInput(
      "the TCP listener on {} would give IDs to anyone who can reach it; set `listen.password_file`, or "
      "listen on 127.0.0.1",
      tcp.text());
}

Listeners::Listeners(const config::Config& config) {
  for (auto& inherited : runtime::inherited_sockets()) {
    const Via via = via_of(inherited);
    add(config, via, std::move(inherited.socket));
    if (via == Via::socket) warn_of_overruled_settings(config, endpoints_.back().address);
  }
  if (!has(Via::socket) && !config.socket.empty())
    add(config, Via::socket, file_.emplace(config).take_socket());

  for (const auto& [via, address] :
       {std::pair{Via::tcp, config.listen.tcp}, {Via::http, config.listen.http}}) {
    if (!address) continue;
    if (has(via)) {
      runtime::log(core::Severity::warning,
                   fmt::format("`listen.{}` has no effect, since systemd made that socket", name_of(via)));
      continue;
    }
    if (via == Via::tcp) check_is_guarded(*address, config);
    add(config, via, listen_on(*address, name_of(via)));
  }
  if (endpoints_.empty()) throw BadInput("there is nothing to listen on; give --socket, --tcp or --http");
}

bool Listeners::has(Via via) const { return std::ranges::count(endpoints_, via, &Endpoint::via) > 0; }

void Listeners::add(const config::Config& config, Via via, Descriptor socket) {
  if (via == Via::tcp) check_is_guarded(own_address(socket.get()), config);
  endpoints_.push_back({via, via == Via::socket
                                 ? path_of(socket)
                                 : fmt::format("{}://{}", name_of(via), own_address(socket.get()).text())});
  sockets_.push_back(std::move(socket));
}

}  // namespace idmint::server
