#include "client-lib/cli/verify/scratch_daemon.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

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

ScratchDaemon::Folder::Folder(const fs::path& parent) {
  std::string name = parent / "idmint-verify-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) {
    throw BadInput("cannot make a folder in {}: {}; name one that you may write to", quote(parent.string()),
                   error_text(errno));
  }
  path = name;
}

ScratchDaemon::Folder::~Folder() {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

ScratchDaemon::ScratchDaemon(std::string program, const std::string& parent)
    : program_(program.empty() ? usual_program() : std::move(program)),
      state_(parent),
      runtime_(fs::temp_directory_path()) {
  int status = 0;
  if (::waitpid(spawn("--init"), &status, 0) < 0 || status != 0) fail();
}

pid_t ScratchDaemon::spawn(const char* extra_flag) const {
  const Descriptor log{
      ::open((runtime_.path / "log").c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)};
  const std::string socket_path = socket();
  const pid_t pid = log ? ::fork() : -1;
  if (pid < 0) throw std::system_error(errno, std::generic_category(), "cannot start idmintd");
  if (pid > 0) return pid;

  ::setpgid(0, 0);  // Ctrl-C is for us, not for it
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::dup2(log.get(), STDOUT_FILENO);
  ::dup2(log.get(), STDERR_FILENO);
  ::execlp(program_.c_str(), program_.c_str(), "--config", "/dev/null", "--node", "1", "--state-dir",
           state_.path.c_str(), "--socket", socket_path.c_str(), extra_flag, nullptr);
  ::_exit(127);
}

void ScratchDaemon::start() {
  pid_ = spawn(nullptr);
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

void ScratchDaemon::kill() {
  if (pid_ == 0) return;
  ::kill(pid_, SIGKILL);
  ::waitpid(std::exchange(pid_, 0), nullptr, 0);
}

void ScratchDaemon::fail() const {
  std::ostringstream log;
  log << std::ifstream{runtime_.path / "log"}.rdbuf();
  if (log.str().empty()) throw BadInput("cannot run {}; say where idmintd is with --daemon", quote(program_));
  throw std::runtime_error(fmt::format("the scratch daemon did not start: {}", trim(log.str())));
}

}  // namespace idmint::cli
