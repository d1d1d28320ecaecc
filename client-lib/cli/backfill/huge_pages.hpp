#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <new>

namespace idmint::cli {

// For a large table that is used at random. With small pages, each lookup gets slower as the table grows.
template <typename T>
struct HugePageAllocator {
  using value_type = T;

  HugePageAllocator() = default;
  template <typename Other>
  explicit(false) HugePageAllocator(const HugePageAllocator<Other>& /*other*/) {}

  T* allocate(std::size_t count) {
    void* memory =
        ::mmap(nullptr, count * sizeof(T), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc{};
    ::madvise(memory, count * sizeof(T), MADV_HUGEPAGE);  // It is only advice, and may be turned down.
    return static_cast<T*>(memory);
  }

  void deallocate(T* memory, std::size_t count) { ::munmap(memory, count * sizeof(T)); }

  bool operator==(const HugePageAllocator&) const = default;
};

}  // namespace idmint::cli
