#include "daemon/commands/commands.hpp"

#include <filesystem>
#include <set>

#include "config/reader/reader.hpp"
#include "daemon/disk/state_copies.hpp"
#include "daemon/server/listeners.hpp"
#include "daemon/server/network.hpp"
#include "protocol/base/text.hpp"

namespace idmint::commands {
namespace {

using server::Via;

// Where this host's real daemon listens, as far as that can be known while it is stopped.
class RealAddresses {
 public:
  explicit RealAddresses(const config::Config& development) {
    add_those_of(std::nullopt, development);
    // A pipe can't be read twice.
    if (std::error_code ignored; std::filesystem::is_regular_file(development.file, ignored))
      add_those_of(development.file, development);
    for (const auto& [unit, port] : {std::pair{"idmint-tcp.socket", 7390}, {"idmint-http.socket", 7391}}) {
      const auto link = std::filesystem::path{"/etc/systemd/system/idmint.socket.wants"} / unit;
      if (std::error_code ignored; std::filesystem::is_symlink(link, ignored)) ports_.insert(port);
    }
  }

  void check_socket(const std::string& path) const {
    if (!sockets_.contains(resolved(path))) return;
    throw BadInput(
        "{} is a real daemon's socket, so --dev leaves it alone; give --socket another path, or use `idmint "
        "run`",
        path);
  }

  static void check_socket_is_unused(const std::string& path) {
    if (!server::has_served_real_daemon(path)) return;
    throw BadInput(
        "a real daemon has used the socket {0}, so --dev leaves it alone; give --socket another path, or use "
        "`idmint run`. If that daemon is gone for good, remove {0} and {0}.lock",
        path);
  }

  void check_port(const HostPort& address, Via via) const {
    if (!ports_.contains(address.port)) return;
    throw BadInput(
        "port {} is that of this host's real daemon, so --dev leaves it alone; give --{} another address or "
        "`off`, or use `idmint run`",
        address.port, name_of(via));
  }

 private:
  static std::filesystem::path resolved(std::string_view path) {
    std::error_code error;
    const auto whole = std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
    return error ? path : whole;
  }

  // A production config on a laptop, or in CI, names addresses that no daemon there has had.
  static bool has_run_here(const config::Config& real, const config::Config& development) {
    if (server::has_served_real_daemon(real.socket)) return true;
    const bool is_our_state = development.state == config::State::durable &&
                              resolved(development.state_dir) == resolved(real.state_dir);
    std::error_code error;
    return !is_our_state &&
           (std::filesystem::exists(std::filesystem::path{real.state_dir} / disk::copy_names[0], error) ||
            error == std::errc::permission_denied);
  }

  // With no `file`, those of the installed config.
  void add_those_of(const std::optional<std::string>& file, const config::Config& development) try {
    const config::Config real = config::load_config(file, {});
    if (!has_run_here(real, development)) return;
    sockets_.insert(resolved(real.socket));
    for (const auto& address : {real.listen.tcp, real.listen.http})
      if (address && address->port != 0) ports_.insert(address->port);
  } catch (const BadInput&) {  // NOLINT(bugprone-empty-catch): a config that can't be read tells nothing
  }

  std::set<std::filesystem::path> sockets_{resolved(default_socket)};
  std::set<int> ports_;
};

}  // namespace

void check_takes_no_real_address(const config::Config& development) {
  const RealAddresses real{development};
  if (!development.socket.empty()) {
    real.check_socket(development.socket);
    RealAddresses::check_socket_is_unused(development.socket);
  }
  if (development.listen.tcp) real.check_port(*development.listen.tcp, Via::tcp);
  if (development.listen.http) real.check_port(*development.listen.http, Via::http);
  for (const auto& inherited : runtime::inherited_sockets()) {
    const Via via = server::via_of(inherited);
    via == Via::socket ? real.check_socket(server::path_of(inherited.socket))
                       : real.check_port(server::own_address(inherited.socket.get()), via);
  }
}

}  // namespace idmint::commands
