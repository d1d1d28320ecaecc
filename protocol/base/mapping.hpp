#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <utility>

namespace idmint {

inline std::size_t page_bytes() { return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE)); }

// Owns mapped memory. It is false, with errno set, if there was none to be had.
class Mapping {
 public:
  // Private, and all zeros.
  explicit Mapping(std::size_t bytes)
      : address_(::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
        bytes_(bytes) {}

  // Shared with all who map the file.
  Mapping(std::size_t bytes, int file, int protection)
      : address_(::mmap(nullptr, bytes, protection, MAP_SHARED, file, 0)), bytes_(bytes) {}

  Mapping(Mapping&&) = delete;
  ~Mapping() {
    if (*this) ::munmap(address_, bytes_);
  }

  explicit operator bool() const { return address_ != MAP_FAILED; }
  [[nodiscard]] void* address() const { return address_; }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  void* release() { return std::exchange(address_, MAP_FAILED); }

  template <typename Value>
  [[nodiscard]] Value& at(std::size_t offset) const {
    return *reinterpret_cast<Value*>(static_cast<std::byte*>(address_) + offset);
  }

 private:
  void* address_;
  std::size_t bytes_;
};

}  // namespace idmint
