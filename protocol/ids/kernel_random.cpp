#include "protocol/ids/kernel_random.hpp"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <system_error>

namespace idmint {
namespace {

using VdsoGetrandom = ssize_t (*)(void* bytes, std::size_t count, unsigned flags, void* state,
                                  std::size_t state_bytes);

// The kernel's vgetrandom_opaque_params, which older headers lack.
struct StateRecipe {
  std::uint32_t bytes;
  int protection;
  int flags;
  std::array<std::uint32_t, 13> reserved;
};

VdsoGetrandom find_in_vdso() noexcept {
  // To name dlopen outright would add a warning to every static link, where it is of no use.
  const auto open = reinterpret_cast<void* (*)(const char*, int)>(::dlsym(RTLD_DEFAULT, "dlopen"));
  void* vdso = open != nullptr ? open("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  void* function = vdso != nullptr ? ::dlsym(vdso, "__vdso_getrandom") : nullptr;
  ::dlerror();  // NOLINT(concurrency-mt-unsafe): leaves no error of ours for the program to find
  return reinterpret_cast<VdsoGetrandom>(function);
}

// Found at load, since a lock around a first use could be left held by a fork. It is null until then.
const VdsoGetrandom vdso_getrandom = find_in_vdso();

}  // namespace

KernelRandom::KernelRandom() {
  StateRecipe recipe{};
  if (vdso_getrandom == nullptr || vdso_getrandom(nullptr, 0, 0, &recipe, SIZE_MAX) != 0) return;
  void* state = ::mmap(nullptr, recipe.bytes, recipe.protection, recipe.flags, -1, 0);
  if (state != MAP_FAILED) state_ = {static_cast<std::byte*>(state), recipe.bytes};
}

KernelRandom::~KernelRandom() {
  if (!state_.empty()) ::munmap(state_.data(), state_.size());
}

void KernelRandom::fill(std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    ssize_t count =
        state_.empty() ? -1 : vdso_getrandom(bytes.data(), bytes.size(), 0, state_.data(), state_.size());
    // The C library's wrapper is a cancellation point.
    if (count < 0) count = ::syscall(SYS_getrandom, bytes.data(), bytes.size(), 0);
    if (count < 0 && errno != EINTR) throw std::system_error(errno, std::generic_category(), "getrandom");
    if (count > 0) bytes = bytes.subspan(static_cast<std::size_t>(count));
  }
}

}  // namespace idmint
