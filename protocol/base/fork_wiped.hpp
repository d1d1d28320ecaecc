#pragma once

#include <sys/mman.h>

#include <cerrno>
#include <new>
#include <system_error>
#include <type_traits>

namespace idmint {

// Holds a T that the kernel zeroes in the child of any fork, so all zeros must be its empty state.
// This needs no fork handler, and so holds for a raw clone(2) too.
template <typename T>
class ForkWiped {
  static_assert(std::is_trivially_destructible_v<T>);

 public:
  ForkWiped() {
    void* memory = ::mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "cannot map memory");
    // Some emulators say yes to any advice, even to none at all, and follow none.
    const bool pretends = ::madvise(memory, sizeof(T), -1) == 0;
    if (pretends || ::madvise(memory, sizeof(T), MADV_WIPEONFORK) != 0) {
      const int error = pretends ? ENOSYS : errno;
      ::munmap(memory, sizeof(T));
      throw std::system_error(
          error, std::generic_category(),
          "cannot make memory fork-safe, which needs MADV_WIPEONFORK from Linux 4.14 or later");
    }
    value_ = new (memory) T{};
  }
  ForkWiped(ForkWiped&&) = delete;
  ~ForkWiped() { ::munmap(value_, sizeof(T)); }

  T* operator->() const { return value_; }
  T& operator*() const { return *value_; }

 private:
  T* value_;
};

}  // namespace idmint
