#include <sys/wait.h>

#include <csignal>
#include <cstdlib>

#include "client-lib/cli/commands/commands.hpp"
#include "client-lib/cli/scratch/scratch_daemon.hpp"
#include "client-lib/cli/terminal/output.hpp"
#include "protocol/base/descriptor.hpp"

namespace idmint::cli {
namespace {

// These are a shell's exit statuses.
constexpr int cannot_execute = 126;
constexpr int not_found = 127;
constexpr int killed_by_signal = 128;

int run_to_end(const std::vector<std::string>& command) {
  sigset_t awaited{};
  sigset_t before{};
  sigemptyset(&awaited);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2})
    sigaddset(&awaited, signal);
  ::sigprocmask(SIG_BLOCK, &awaited, &before);

  const pid_t child = ::fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start the command");
  if (child == 0) {
    std::signal(SIGPIPE, SIG_DFL);
    ::sigprocmask(SIG_SETMASK, &before, nullptr);
    execute(command);
    const int error = errno;
    complain(
        fmt::format("cannot run {}: {}; check its name and the PATH", quote(command[0]), error_text(error)));
    ::_exit(error == ENOENT ? not_found : cannot_execute);
  }

  int status = 0;
  while (::waitpid(child, &status, WNOHANG) == 0) {
    // The terminal's signals reach the command by themselves.
    if (siginfo_t got{};
        ::sigwaitinfo(&awaited, &got) > 0 && got.si_signo != SIGCHLD && got.si_code != SI_KERNEL)
      ::kill(child, got.si_signo);
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : killed_by_signal + WTERMSIG(status);
}

}  // namespace

int run(const RunFlags& flags, const std::vector<std::string>& command) {
  if (command.empty()) throw BadInput("put the command after two hyphens, as in `idmint run -- make test`");
  std::signal(SIGCHLD, SIG_DFL);  // If it came to us ignored, the command's status would be lost.

  std::vector<std::string> daemon_flags{"--dev", "--tcp", flags.tcp.value_or("off"), "--http",
                                        flags.http.value_or("off")};
  if (flags.config) daemon_flags.insert(daemon_flags.end(), {"--config", *flags.config});
  if (flags.state_dir) daemon_flags.insert(daemon_flags.end(), {"--state-dir", *flags.state_dir});
  ScratchDaemon daemon{flags.program.value_or(""), daemon_flags};
  daemon.start();
  ::setenv("IDMINT_SOCKET", daemon.socket().c_str(), 1);
  const int status = run_to_end(command);
  daemon.kill(SIGTERM);
  return status;
}

}  // namespace idmint::cli
