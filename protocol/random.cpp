#include "protocol/random.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>
#include <span>

#include "protocol/fork_wiped.hpp"

namespace idmint {
namespace {

void read_kernel(std::span<std::uint8_t> bytes) {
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
  std::array<std::uint8_t, 4032> bytes;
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

void refill_and_draw(std::span<std::uint8_t> bytes) {
  if (!thread_is_ending) {
    thread_local const PoolOwner owner;
    read_kernel(owner.pool->bytes);
    owner.pool->left = owner.pool->bytes.size() - bytes.size();
    std::memcpy(bytes.data(), &owner.pool->bytes[owner.pool->left], bytes.size());
  } else {
    read_kernel(bytes);  // called from a destructor that runs after the pool's
  }
}

template <std::size_t count>
void draw(std::span<std::uint8_t, count> bytes) {
  Pool* pool = thread_pool;
  if (pool == nullptr || pool->left < count) return refill_and_draw(bytes);
  pool->left -= count;
  std::memcpy(bytes.data(), &pool->bytes[pool->left], count);
}

}  // namespace

UuidBytes complete_uuid(Kind kind, std::uint64_t value) {
  UuidBytes uuid{};
  if (kind == Kind::uuid4) {
    draw(std::span{uuid});
    stamp_uuid4(uuid);
  } else {
    draw(std::span{uuid}.last<7>());
    stamp_uuid7(uuid, value);
  }
  return uuid;
}

}  // namespace idmint
