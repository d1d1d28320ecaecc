#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "config/config.hpp"
#include "protocol/base/descriptor.hpp"

namespace idmint::server {

// The listening socket: systemd's, or else our own. A stale socket file is replaced, and a live one never.
class Listener {
 public:
  // Throws BadInput.
  explicit Listener(const config::Config& config);
  Listener(Listener&&) = delete;
  ~Listener() { remove_file(); }

  [[nodiscard]] const std::string& path() const { return path_; }
  Descriptor take_socket() { return std::move(socket_); }

  // Does nothing to a file that is systemd's, or that is no longer ours.
  void remove_file();

 private:
  void lock_path();
  void remove_stale_file() const;
  [[noreturn]] void refuse(std::string_view action) const;

  std::string path_;
  Descriptor lock_;
  Descriptor socket_;
  std::optional<ino_t> own_inode_;
};

// The ID of the configured socket_group, if there is one. Throws BadInput.
std::optional<gid_t> socket_group(const config::Config& config);

}  // namespace idmint::server
