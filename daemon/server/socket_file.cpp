#include "daemon/server/socket_file.hpp"

#include <fcntl.h>
#include <grp.h>
#include <sys/stat.h>

#include <filesystem>

#include "daemon/disk/state_directory.hpp"
#include "daemon/runtime/log.hpp"
#include "protocol/base/text.hpp"

namespace idmint::server {
namespace {

std::string lock_file_of(const std::string& socket) { return socket + ".lock"; }

Descriptor new_socket() {
  return Descriptor{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
}

[[noreturn]] void refuse_live(const std::string& path) {
  throw BadInput("another daemon is already listening on {}; stop it first, or choose another socket", path);
}

}  // namespace

bool has_served_real_daemon(const std::string& socket) {
  struct stat status{};
  if (::lstat(lock_file_of(socket).c_str(), &status) == 0) return status.st_size == 0;
  // A socket unit makes no lock file, and leaves its socket behind when it stops.
  return ::lstat(socket.c_str(), &status) == 0 && S_ISSOCK(status.st_mode);
}

std::string path_of(const Descriptor& socket) {
  sockaddr_un address{};
  socklen_t length = sizeof address - 1;
  ::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &length);
  return address.sun_path;
}

void warn_of_overruled_settings(const config::Config& config, const std::string& path) {
  struct stat actual{};
  if (::stat(path.c_str(), &actual) != 0) return;
  const auto warn = [](const char* setting, const char* unit_setting) {
    runtime::log(
        core::Severity::warning,
        fmt::format(
            "`{}` has no effect, since systemd made the socket; set {}= with `systemctl edit idmint.socket`",
            setting, unit_setting));
  };
  const config::Config defaults;
  if (config.socket != defaults.socket && config.socket != path) warn("socket", "ListenStream");
  if (config.socket_mode != defaults.socket_mode && config.socket_mode != (actual.st_mode & 0777U))
    warn("socket_mode", "SocketMode");
  if (socket_group(config).value_or(actual.st_gid) != actual.st_gid) warn("socket_group", "SocketGroup");
}

std::optional<gid_t> socket_group(const config::Config& config) {
  if (config.socket_group.empty()) return std::nullopt;
  if (const group* found = ::getgrnam(config.socket_group.c_str())) return found->gr_gid;
  if (const auto number = to_number(config.socket_group); number && *number < UINT32_MAX)
    return static_cast<gid_t>(*number);
  throw BadInput("socket_group: there is no group {}; create it, or name another",
                 quote(config.socket_group));
}

SocketFile::SocketFile(const config::Config& config) : path_(config.socket) {
  const std::optional<gid_t> group = socket_group(config);
  std::error_code ignored;  // lock_path() has the better message
  std::filesystem::create_directories(std::filesystem::path{path_}.parent_path(), ignored);
  lock_path();
  label_lock_file(config.development);
  remove_stale_file();

  // The mask gives the file its mode from the start.
  socket_ = new_socket();
  const mode_t usual_mask = ::umask(~config.socket_mode & 0777U);
  const int bound = SocketAddress{path_}.bind(socket_.get());
  ::umask(usual_mask);
  struct stat status{};
  if (bound != 0 || ::lstat(path_.c_str(), &status) != 0) refuse("listen on");
  own_inode_ = status.st_ino;
  if (group && ::lchown(path_.c_str(), static_cast<uid_t>(-1), *group) != 0) refuse("set the group of");
  if (::listen(socket_.get(), SOMAXCONN) != 0) refuse("listen on");
}

// Without the lock, two daemons starting at once could each take the other's new socket for a stale one.
// NFS grants an exclusive lock only on a file that is open for writing.
void SocketFile::lock_path() {
  lock_ = Descriptor{::open(lock_file_of(path_).c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600)};
  if (!lock_) refuse("make a lock file beside");
  if (disk::lock_exclusively(lock_)) return;
  if (errno == EWOULDBLOCK) refuse_live(path_);
  refuse("lock the file beside");
}

void SocketFile::label_lock_file(bool development) const {
  const std::string_view label = development ? "development\n" : "";
  if (::ftruncate(lock_.get(), std::ssize(label)) != 0 ||
      ::pwrite(lock_.get(), label.data(), label.size(), 0) < 0)
    refuse("write the lock file beside");
}

void SocketFile::remove_stale_file() const {
  struct stat status{};
  if (::lstat(path_.c_str(), &status) != 0) return;
  if (!S_ISSOCK(status.st_mode))
    throw BadInput("{} exists and is not a socket; move it, or choose another path", path_);
  const Descriptor probe = new_socket();
  if (SocketAddress{path_}.connect(probe.get()) == 0 || errno == EAGAIN) refuse_live(path_);
  if (errno != ECONNREFUSED || ::unlink(path_.c_str()) != 0) refuse("replace");
}

SocketFile::~SocketFile() {
  struct stat status{};
  if (own_inode_ && ::lstat(path_.c_str(), &status) == 0 && status.st_ino == own_inode_)
    ::unlink(path_.c_str());
}

void SocketFile::refuse(std::string_view action) const {
  const std::string cause = error_text(errno);
  throw BadInput(
      "cannot {} the socket {}: {}; check that this user may, or choose another path with --socket", action,
      path_, cause);
}

}  // namespace idmint::server
