#include "client-lib/cli/scratch/scratch_daemon.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <sstream>
#include <thread>

#include "client-lib/cli/daemon.hpp"
#include "protocol/base/descriptor.hpp"
#include "protocol/base/text.hpp"

namespace idmint::cli {
namespace {

namespace fs = std::filesystem;

std::string usual_program() {
  std::error_code ignored;
  const fs::path beside = fs::read_symlink("/proc/self/exe", ignored).parent_path() / "idmintd";
  return fs::exists(beside, ignored) ? beside.string() : "idmintd";
}

}  // namespace

void execute(std::vector<std::string> command) {
  std::vector<char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(), [](std::string& word) { return word.data(); });
  ::execvp(words[0], words.data());
}

ScratchFolder::ScratchFolder(const fs::path& parent) {
  std::string name = parent / "idmint-scratch-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) {
    throw BadInput("cannot make a folder in {}: {}; name one that you may write to", quote(parent.string()),
                   error_text(errno));
  }
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

ScratchDaemon::ScratchDaemon(std::string program, std::vector<std::string> flags)
    : program_(program.empty() ? usual_program() : std::move(program)),
      flags_(std::move(flags)),
      runtime_(fs::temp_directory_path()) {}

void ScratchDaemon::create_state() const {
  int status = 0;
  if (::waitpid(spawn({"--init"}), &status, 0) < 0 || status != 0) fail();
}

pid_t ScratchDaemon::spawn(const std::vector<std::string>& more_flags) const {
  const Descriptor log{
      ::open((runtime_.path() / "log").c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)};
  std::vector<std::string> command = flags_;
  command.insert(command.begin(), program_);
  command.insert(command.end(), {"--socket", socket()});
  command.insert(command.end(), more_flags.begin(), more_flags.end());
  const pid_t pid = log ? ::fork() : -1;
  if (pid < 0) throw std::system_error(errno, std::generic_category(), "cannot start idmintd");
  if (pid > 0) return pid;

  ::setpgid(0, 0);  // Ctrl-C is for us, not for it
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::dup2(log.get(), STDOUT_FILENO);
  ::dup2(log.get(), STDERR_FILENO);
  for (const char* name : {"IDMINT_STATE_DIR", "IDMINT_NODE", "IDMINT_TCP", "IDMINT_HTTP", "NOTIFY_SOCKET"})
    ::unsetenv(name);
  execute(std::move(command));
  ::_exit(127);
}

void ScratchDaemon::start() {
  pid_ = spawn({});
  while (::waitpid(pid_, nullptr, WNOHANG) == 0) {
    try {
      ask_daemon({socket(), 1min}, Op::status);
      return;
    } catch (const Error& failure) {
      if (failure.code() != IDMINT_ERR_NO_DAEMON) throw;
      std::this_thread::sleep_for(2ms);
    }
  }
  pid_ = 0;
  fail();
}

void ScratchDaemon::kill(int signal) {
  if (pid_ == 0) return;
  ::kill(pid_, signal);
  ::waitpid(std::exchange(pid_, 0), nullptr, 0);
}

void ScratchDaemon::fail() const {
  std::ostringstream log;
  log << std::ifstream{runtime_.path() / "log"}.rdbuf();
  if (log.str().empty()) throw BadInput("cannot run {}; say where idmintd is with --daemon", quote(program_));
  throw std::runtime_error(fmt::format("the scratch daemon did not start: {}", trim(log.str())));
}

}  // namespace idmint::cli
