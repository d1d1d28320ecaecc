#include <fcntl.h>
#include <sysexits.h>

#include <csignal>
#include <cstdlib>
#include <iostream>
#include <system_error>

#include <CLI/CLI.hpp>

#include "config/reader/reader.hpp"
#include "config/writer/writer.hpp"
#include "daemon/commands/commands.hpp"
#include "daemon/commands/service_check.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/server/admin/refused_start.hpp"
#include "protocol/base/text.hpp"

namespace idmint {
namespace {

using Text = std::optional<std::string>;

struct Flags {
  Text config, socket, state_dir, node, tcp, http, not_before;
  bool development = false;
  bool init = false;
  bool check = false;
  bool print_config = false;
  bool ephemeral = false;
  bool in_service = false;
  bool rewind = false;
  bool yes = false;
  commands::CheckOptions checks;
  std::vector<std::string> drop_floors;
};

// CLI11 indents each line of a flag's help, but breaks none.
std::string wrapped(std::string text) {
  constexpr std::size_t width = 70;
  for (std::size_t start = 0; text.size() - start > width;) {
    const std::size_t space = text.rfind(' ', start + width);
    if (space == std::string::npos || space < start) break;
    text[space] = '\n';
    start = space + 1;
  }
  return text;
}

void describe(CLI::App& app, Flags& flags) {
  const auto add_text = [&app](const std::string& name, const char* type, Text& into,
                               const std::string& help) {
    return app
        .add_option_function<std::string>(
            name, [&into](const std::string& text) { into = text; }, help)
        ->type_name(type);
  };
  app.set_version_flag("--version", "idmintd " IDMINT_VERSION);
  add_text("--config", "FILE", flags.config,
           fmt::format("The config (default: {}, if it exists). The .yaml files in FILE.d are read too",
                       config::default_file));
  add_text("--socket", "PATH", flags.socket,
           "The Unix socket to listen on, unless systemd passes one; overrides IDMINT_SOCKET and the config");
  add_text("--state-dir", "DIR", flags.state_dir,
           "The folder for the state, which records how far each generator may have got; overrides "
           "IDMINT_STATE_DIR and the config");
  add_text("--node", "N", flags.node,
           "This host's node number (worker ID) for snowflakes, which no other host may have; overrides "
           "IDMINT_NODE and the config");
  add_text("--tcp", "HOST:PORT", flags.tcp,
           "Also serve the binary and Redis protocols on TCP, or `off`; overrides IDMINT_TCP and the config");
  add_text("--http", "HOST:PORT", flags.http,
           "Also serve HTTP, or `off`; overrides IDMINT_HTTP and the config");
  auto* init =
      app.add_flag("--init", flags.init,
                   "Create the state, once for each new host, and exit; existing state is left alone");
  add_text(
      "--not-before", "TIME", flags.not_before,
      "Replace a state that was lost. No ID is dated before TIME, such as 2030-01-01T00:00:00Z, and each "
      "local sequence or serial is refused until you run `idmint raise`")
      ->needs(init);
  auto* check =
      app.add_flag("--check", flags.check,
                   "Check that the config is valid and fits the state, and exit. It works while the "
                   "daemon runs. As root under systemd, it checks with the service's own rights")
          ->excludes(init);
  app.add_flag("--strict", flags.checks.strict, "Fail the check on warnings too")->needs(check);
  app.add_flag("--online", flags.checks.online,
               "Also try each store, compare the settings with its fleet's, and show each counter's key and "
               "value. It changes nothing, but for making a missing table for the fleet's records")
      ->needs(check);
  app.add_flag(
         "--ephemeral", flags.ephemeral,
         "Fail the check if losing the state could repeat IDs: with a fixed node number or a local counter")
      ->needs(check);
  // systemd/check-service passes it. The empty group keeps it out of the help.
  app.add_flag("--in-service", flags.in_service)->needs(check)->group("");
  auto* rewind =
      app.add_flag("--rewind", flags.rewind,
                   "After a wrong, future time was saved, show how timestamps would be brought back "
                   "to the present, and exit. Snowflakes need a node number that this state never used");
  rewind->excludes(init, check);
  app.add_option("--drop-floor", flags.drop_floors,
                 "Have the rewind remove the floor that start_after or `idmint raise` gave this generator")
      ->type_name("NAME")
      ->allow_extra_args(false)
      ->needs(rewind);
  app.add_flag("--yes", flags.yes, "Carry out the rewind. Stop the daemon and its socket unit first")
      ->needs(rewind);
  app.add_flag(
         "--print-config", flags.print_config,
         "Print the settings in effect, with drop-ins, flags and defaults, as a config, and exit. It shows "
         "no password")
      ->excludes(init, check, rewind);
  app.add_flag(
         "--dev", flags.development,
         "For laptops and tests: needs no setup, and listens on 127.0.0.1:7390 (TCP) and :7391 (HTTP). It "
         "picks a node number, uses no store, and keeps its state in memory unless a state folder is "
         "given. Its IDs may repeat those of any other daemon")
      ->excludes(init, check, rewind);
  for (CLI::Option* option : app.get_options()) option->description(wrapped(option->get_description()));
  app.footer(
      "It runs in the foreground, and logs to standard error.\n"
      "SIGHUP reloads the config, and SIGTERM stops it cleanly.\n\n"
      "Examples:\n"
      "  idmintd --dev\n"
      "  idmintd --init --state-dir ./state\n"
      "  idmintd --state-dir ./state --socket ./idmint.sock --node NUMBER");
}

std::optional<config::Override> override_from(const Text& flag, const char* flag_name, const char* variable) {
  if (flag) return config::Override{*flag, flag_name};
  const char* value = std::getenv(variable);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return config::Override{value, variable};
}

// Half a config may still be a valid one, so a failed write must not pass for a success.
int print_config(const config::Config& config) {
  if (std::cout << config::to_yaml(config) << std::flush) return EXIT_SUCCESS;
  std::cerr << "idmintd: cannot write the config: " << error_text(errno) << '\n';
  return EX_IOERR;
}

// A check that is given settings of its own is not about the service.
std::optional<int> check_in_service(const Flags& flags) {
  const auto is_set = [](const char* variable) { return override_from({}, "", variable).has_value(); };
  if (!flags.check || flags.in_service || (flags.config && flags.config != config::default_file) ||
      flags.socket || flags.state_dir || flags.node || flags.tcp || flags.http ||
      is_set("IDMINT_STATE_DIR") || is_set("IDMINT_NODE") || is_set("IDMINT_TCP") || is_set("IDMINT_HTTP"))
    return std::nullopt;
  std::vector<std::string> passed;
  if (flags.checks.strict) passed.emplace_back("--strict");
  if (flags.checks.online) passed.emplace_back("--online");
  if (flags.ephemeral) passed.emplace_back("--ephemeral");
  return commands::check_in_service(std::move(passed));
}

int run(const Flags& flags) {
  if (const auto status = check_in_service(flags)) return *status;
  auto socket = override_from(flags.socket, "--socket", "IDMINT_SOCKET");
  // A shell that points its clients at the TCP port may also start the daemon.
  if (socket && !flags.socket && socket->text.starts_with(tcp_scheme)) socket.reset();
  const config::Overrides overrides{socket,
                                    override_from(flags.state_dir, "--state-dir", "IDMINT_STATE_DIR"),
                                    override_from(flags.node, "--node", "IDMINT_NODE"),
                                    override_from(flags.tcp, "--tcp", "IDMINT_TCP"),
                                    override_from(flags.http, "--http", "IDMINT_HTTP"),
                                    flags.development};
  const auto load = [file = flags.config, overrides] { return config::load_config(file, overrides); };
  const config::Config config = load();
  if (flags.init) {
    commands::init_state(config,
                         flags.not_before ? std::optional{parse_time(*flags.not_before)} : std::nullopt);
  } else if (flags.check) {
    if (flags.ephemeral) config::check_needs_no_state(config);
    if (flags.in_service) commands::check_service_can_start(config);
    commands::check_config(config, flags.checks);
  } else if (flags.print_config) {
    return print_config(config);
  } else if (flags.rewind) {
    commands::rewind_state(config, flags.drop_floors, flags.yes);
  } else {
    return commands::run_daemon(config, load);
  }
  return EXIT_SUCCESS;
}

int fail(int status, const std::string& message) {
  runtime::log_fatal("idmintd: " + message);
  return status;
}

}  // namespace
}  // namespace idmint

int main(int argc, char** argv) try {
  // A vanished reader and a file size limit are errors to handle, not reasons to die.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGHUP, SIG_IGN);  // until the server can reload
  // Were standard error closed, a state file would take its number, and the log would be written into it.
  while (idmint::Descriptor filler{::open("/dev/null", O_RDWR)}) {
    if (filler.get() > STDERR_FILENO) break;
    filler.release();
  }

  CLI::App app{"idmintd hands out unique database keys to every program on this host.", "idmintd"};
  idmint::Flags flags;
  idmint::describe(app, flags);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? EXIT_SUCCESS : EX_USAGE;
  }
  return idmint::server::run_or_tell_clients([&flags] { return idmint::run(flags); });
} catch (const idmint::BadInput& error) {
  return idmint::fail(EX_CONFIG, error.what());  // trying again would not help
} catch (const std::system_error& error) {
  return idmint::fail(EX_IOERR,
                      fmt::format("{}; check the disk, and that this user owns the state", error.what()));
} catch (const std::exception& error) {
  return idmint::fail(EX_SOFTWARE, error.what());
}
