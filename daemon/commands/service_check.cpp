#include "daemon/commands/service_check.hpp"

#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sysexits.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "daemon/commands/commands.hpp"
#include "daemon/server/login.hpp"
#include "daemon/server/network.hpp"
#include "daemon/stores/store.hpp"
#include "protocol/base/text.hpp"

namespace idmint::commands {
namespace {

void check_state_is_usable(const config::Config& config) {
  if (config.state == config::State::ephemeral) return;
  const std::filesystem::path folder = config.state_dir;
  for (const auto& path : {folder, folder / disk::copy_names[0], folder / disk::copy_names[1]}) {
    if (::access(path.c_str(), R_OK | W_OK) == 0 || errno == ENOENT) continue;
    throw BadInput(
        "the service can't write to {}: {}; make its user the owner, and add ReadWritePaths={} with "
        "`systemctl edit idmint`",
        path.string(), error_text(errno), config.state_dir);
  }
  if (peek_at_state(config, false)) return;
  disk::StateDirectory directory = open_directory(config, disk::StateDirectory::Access::inspect);
  state_of(config, disk::StateCopies{directory});
}

// The daemon that runs now gives its ports up at a restart.
bool this_user_listens_on(std::uint16_t port) {
  constexpr std::string_view listening = "0A";
  for (const char* table : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    std::ifstream rows{table};
    for (std::string row; std::getline(rows, row);) {
      std::istringstream words{row};
      std::string skipped;
      std::string local;
      std::string state;
      uid_t owner = 0;
      if (words >> skipped >> local >> skipped >> state >> skipped >> skipped >> skipped >> owner &&
          local.ends_with(fmt::format(":{:04X}", port)) && state == listening && owner == ::geteuid())
        return true;
    }
  }
  return false;
}

// On a port that the daemon holds, only the host's part of the address can be tried.
void check_can_listen(std::optional<HostPort> address, std::string_view setting) {
  if (!address) return;
  if (this_user_listens_on(address->port)) address->port = 0;
  server::listen_on(*address, setting);
}

std::vector<std::string> files_named_by(const config::Config& config) {
  std::vector<std::string> files = config.drop_ins;
  files.insert(files.end(), {config.file, config.listen.password.file});
  for (const config::Store& store : config.stores) {
    files.push_back(store.password.file);
    if (store.tls) files.insert(files.end(), {store.tls->ca_file, store.tls->cert_file, store.tls->key_file});
  }
  return files;
}

}  // namespace

std::optional<int> check_in_service(std::vector<std::string> flags) {
  if (::geteuid() != 0) return std::nullopt;
  std::error_code unknown;
  const auto prefix = std::filesystem::read_symlink("/proc/self/exe", unknown).parent_path().parent_path();
  std::string script = prefix / "libexec/idmint/check-service";
  if (unknown || ::access(script.c_str(), X_OK) != 0) return std::nullopt;

  std::vector<char*> arguments{script.data()};
  for (std::string& flag : flags) arguments.push_back(flag.data());
  arguments.push_back(nullptr);
  std::signal(SIGCHLD, SIG_DFL);  // If it came to us ignored, the script's status would be lost.
  pid_t child = 0;
  if (const int error = ::posix_spawn(&child, script.c_str(), nullptr, nullptr, arguments.data(), environ))
    throw std::runtime_error(fmt::format("cannot run {}: {}", script, error_text(error)));
  int status = 0;
  if (::waitpid(child, &status, 0) != child || !WIFEXITED(status)) return EX_SOFTWARE;
  return WEXITSTATUS(status) == EX_UNAVAILABLE ? std::nullopt : std::optional{WEXITSTATUS(status)};
}

void check_service_can_start(const config::Config& config) {
  check_state_is_usable(config);
  server::Login::from(config);
  for (const config::Store& store : config.stores) stores::make_store(store);
  check_can_listen(config.listen.tcp, "tcp");
  check_can_listen(config.listen.http, "http");
}

// A supervisor may give the daemon any group, so only a file that is closed to all but its owner counts.
std::optional<core::Finding> files_closed_to_daemon(const config::Config& config) {
  struct stat state{};
  if (::geteuid() != 0 || config.state == config::State::ephemeral ||
      ::stat(config.state_dir.c_str(), &state) != 0 || state.st_uid == 0)
    return std::nullopt;
  std::vector<std::string> files = files_named_by(config);
  std::erase_if(files, [&state](const std::string& path) {
    struct stat file{};
    return ::stat(path.c_str(), &file) != 0 || file.st_uid == state.st_uid ||
           (file.st_mode & (S_IRGRP | S_IROTH)) != 0;
  });
  if (files.empty()) return std::nullopt;
  return core::Finding{"file_unreadable",
                       fmt::format("the state belongs to uid {}, which can't read {}", state.st_uid,
                                   join(texts_of(files, quote), ", ")),
                       "if the daemon runs as that user, make it the owner"};
}

}  // namespace idmint::commands
