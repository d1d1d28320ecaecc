#pragma once

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace idmint {

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }
  int release() { return std::exchange(number_, -1); }

 private:
  int number_ = -1;
};

inline std::string error_text(int number) { return std::generic_category().message(number); }

// The address of a Unix socket.
class SocketAddress {
 public:
  static constexpr std::size_t max_path_bytes = sizeof(sockaddr_un::sun_path) - 1;

  explicit SocketAddress(std::string_view path) { path.copy(address_.sun_path, max_path_bytes); }

  // As the system calls of these names: 0, or -1 with errno set.
  [[nodiscard]] int connect(int socket) const { return ::connect(socket, generic(), sizeof address_); }
  [[nodiscard]] int bind(int socket) const { return ::bind(socket, generic(), sizeof address_); }

 private:
  [[nodiscard]] const sockaddr* generic() const { return reinterpret_cast<const sockaddr*>(&address_); }

  sockaddr_un address_{.sun_family = AF_UNIX};
};

}  // namespace idmint
