#include "protocol/ids/form.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <span>

#include "protocol/base/fork_wiped.hpp"

namespace idmint {
namespace {

// One call to the kernel serves many UUIDs. Each thread has a pool of its own, which a fork empties.
struct Pool {
  std::size_t left;
  std::array<std::uint64_t, 1023> words;
};

thread_local Pool* thread_pool = nullptr;
thread_local bool thread_is_ending = false;

struct PoolOwner {
  PoolOwner() { thread_pool = &*pool; }
  ~PoolOwner() {
    thread_pool = nullptr;
    thread_is_ending = true;
  }
  ForkWiped<Pool> pool;
};

void fill_from_kernel(std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    // The C library's wrapper is a cancellation point, which the system call is not.
    const long count = ::syscall(SYS_getrandom, bytes.data(), bytes.size(), 0);
    if (count < 0 && errno != EINTR) throw std::system_error(errno, std::generic_category(), "getrandom");
    if (count > 0) bytes = bytes.subspan(static_cast<std::size_t>(count));
  }
}

[[gnu::noinline]] UuidHalves draw_after_refill() {
  std::array<std::uint64_t, 2> words{};
  if (thread_is_ending) {  // a destructor is calling, after the pool's
    fill_from_kernel(std::as_writable_bytes(std::span{words}));
  } else {
    thread_local const PoolOwner owner;
    fill_from_kernel(std::as_writable_bytes(std::span{words}));
    fill_from_kernel(std::as_writable_bytes(std::span{owner.pool->words}));
    owner.pool->left = owner.pool->words.size();
  }
  return {words[0], words[1]};
}

// The low half is fresh only if two words are asked for.
UuidHalves draw(std::size_t words) {
  Pool* pool = thread_pool;
  if (pool == nullptr || pool->left < words) return draw_after_refill();
  pool->left -= words;
  return {pool->words[pool->left], pool->words[pool->left + words - 1]};
}

}  // namespace

UuidHalves complete_uuid(Form form, std::uint64_t number) {
  return form == Form::uuid4 ? make_uuid4(draw(2)) : make_uuid7(number, draw(1).high);
}

}  // namespace idmint
