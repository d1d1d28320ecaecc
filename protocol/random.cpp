#include "protocol/random.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <span>

#include "protocol/fork_wiped.hpp"

namespace idmint {
namespace {

void read_kernel(std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        ::syscall(SYS_getrandom, bytes.data(), bytes.size(), 0);  // the wrapper is a cancellation point
    if (count < 0 && errno != EINTR) throw std::system_error(errno, std::generic_category(), "getrandom");
    if (count > 0) bytes = bytes.subspan(static_cast<std::size_t>(count));
  }
}

// One system call serves many UUIDs. Each thread has a pool of its own, which a fork empties.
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

[[gnu::noinline]] UuidHalves draw_after_refill() {
  std::array<std::uint64_t, 2> words{};
  read_kernel(std::as_writable_bytes(std::span{words}));
  if (!thread_is_ending) {  // or else a destructor is calling, after the pool's
    thread_local const PoolOwner owner;
    read_kernel(std::as_writable_bytes(std::span{owner.pool->words}));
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

UuidHalves complete_uuid(Kind kind, std::uint64_t value) {
  return kind == Kind::uuid4 ? make_uuid4(draw(2)) : make_uuid7(value, draw(1).high);
}

}  // namespace idmint
