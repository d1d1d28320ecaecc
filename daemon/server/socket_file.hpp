#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "config/config.hpp"
#include "protocol/base/descriptor.hpp"

namespace idmint::server {

// A Unix socket of the daemon's own making. A stale socket file is replaced, and a live one never.
//
// The lock file beside it stays for good. A real daemon's is empty, and a development daemon's says what it
// is.
class SocketFile {
 public:
  // Throws BadInput.
  explicit SocketFile(const config::Config& config);
  SocketFile(SocketFile&&) = delete;
  ~SocketFile();  // It removes the file, unless that is no longer ours.

  Descriptor take_socket() { return std::move(socket_); }

 private:
  void lock_path();
  void label_lock_file(bool development) const;
  void remove_stale_file() const;
  [[noreturn]] void refuse(std::string_view action) const;

  std::string path_;
  Descriptor lock_;
  Descriptor socket_;
  std::optional<ino_t> own_inode_;
};

// Whether a real daemon was the last to listen there, whether or not it still does.
bool has_served_real_daemon(const std::string& socket);

std::string path_of(const Descriptor& socket);

// For a socket that systemd made. The admin who set its path, mode or group in the config would otherwise
// believe that those hold.
void warn_of_overruled_settings(const config::Config& config, const std::string& path);

// The ID of the configured socket_group, if there is one. Throws BadInput.
std::optional<gid_t> socket_group(const config::Config& config);

}  // namespace idmint::server
