#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>

namespace idmint::cli {

// An idmintd of our own, with its state in a new folder under `parent`. It leaves nothing behind.
class ScratchDaemon {
 public:
  // An empty `program` means the idmintd beside this program, or else the one on the PATH.
  ScratchDaemon(std::string program, const std::string& parent);
  ScratchDaemon(ScratchDaemon&&) = delete;
  ~ScratchDaemon() { kill(); }

  [[nodiscard]] std::string socket() const { return runtime_.path / "socket"; }

  // Throws, with the daemon's own words, if it does not come up.
  void start();
  void kill();

 private:
  struct Folder {
    explicit Folder(const std::filesystem::path& parent);
    Folder(Folder&&) = delete;
    ~Folder();

    std::filesystem::path path;
  };

  [[nodiscard]] pid_t spawn(const char* extra_flag) const;
  [[noreturn]] void fail() const;

  std::string program_;
  Folder state_;
  Folder runtime_;  // elsewhere, since a socket's path must be short
  pid_t pid_ = 0;
};

}  // namespace idmint::cli
