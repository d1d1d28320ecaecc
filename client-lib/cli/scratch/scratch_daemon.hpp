#pragma once

#include <sys/types.h>

#include <csignal>
#include <filesystem>
#include <string>
#include <vector>

namespace idmint::cli {

// A new folder that only this user can enter, and that is removed with all that is in it.
class ScratchFolder {
 public:
  explicit ScratchFolder(const std::filesystem::path& parent);  // Throws BadInput.
  ScratchFolder(ScratchFolder&&) = delete;
  ~ScratchFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

// An idmintd of our own, on a private socket. It takes no setting from the environment, and ends when we do.
class ScratchDaemon {
 public:
  // An empty `program` means the idmintd beside this program, or else the one on the PATH.
  ScratchDaemon(std::string program, std::vector<std::string> flags);
  ScratchDaemon(ScratchDaemon&&) = delete;
  ~ScratchDaemon() { kill(); }

  [[nodiscard]] std::string socket() const { return runtime_.path() / "socket"; }

  // These throw, with the daemon's own words, if it refuses.
  void create_state() const;
  void start();

  // Waits until it has ended.
  void kill(int signal = SIGKILL);

 private:
  [[nodiscard]] pid_t spawn(const std::vector<std::string>& more_flags) const;
  [[noreturn]] void fail() const;

  std::string program_;
  std::vector<std::string> flags_;
  ScratchFolder runtime_;  // apart from the state, since a socket's path must be short
  pid_t pid_ = 0;
};

// Replaces this process with the command, found on the PATH. It returns only if that fails.
void execute(std::vector<std::string> command);

}  // namespace idmint::cli
