#pragma once

#include <cstddef>
#include <span>

namespace idmint {

// The kernel's random source, for one thread. On x86-64, from Linux 6.11, the kernel can run its generator in
// our process, which is faster than the system call, on a state that it wipes at a fork and reseeds itself.
class KernelRandom {
 public:
  KernelRandom();
  KernelRandom(const KernelRandom&) = delete;
  KernelRandom& operator=(const KernelRandom&) = delete;
  ~KernelRandom();

  // Throws std::system_error if the kernel gives no randomness.
  void fill(std::span<std::byte> bytes) const;

 private:
  std::span<std::byte> state_;  // empty where only the system call will do
};

}  // namespace idmint
