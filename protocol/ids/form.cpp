#include "protocol/ids/form.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <span>
#include <system_error>

#include "protocol/base/fork_wiped.hpp"

namespace idmint {
namespace {

// One call to the kernel serves many UUIDs. Each thread has a pool of its own, which a fork empties.
struct Pool {
  std::size_t left;
  std::size_t size;  // of the last fill
  std::chrono::nanoseconds filled_at;
  std::array<std::uint64_t, 1021> words;
};

// Every restore of a checkpoint starts with the same pool, and only the wall clock shows that time has
// passed.
constexpr Millis pool_lifetime = 10ms;

std::chrono::nanoseconds coarse_wall_time() {
  timespec time;  // NOLINT(cppcoreguidelines-pro-type-member-init): filled next
  ::clock_gettime(CLOCK_REALTIME_COARSE, &time);
  return std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec};
}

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

[[gnu::noinline]] UuidHalves draw_after_refill(std::chrono::nanoseconds now) {
  if (thread_is_ending) {  // a destructor is calling, after the pool's
    std::array<std::uint64_t, 2> words{};
    fill_from_kernel(std::as_writable_bytes(std::span{words}));
    return {words[0], words[1]};
  }
  thread_local const PoolOwner owner;
  Pool& pool = *owner.pool;
  // A pool grows only while it is used up in time, so a slow caller doesn't pay for bits that expire.
  const bool in_time = std::chrono::abs(now - pool.filled_at) < pool_lifetime;
  const std::size_t size = std::clamp<std::size_t>(in_time ? pool.size * 4 : 0, 8, pool.words.size());
  pool.left = 0;
  fill_from_kernel(std::as_writable_bytes(std::span{pool.words}.first(size)));
  pool.size = size;
  pool.left = size - 2;
  pool.filled_at = now;
  return {pool.words[size - 2], pool.words[size - 1]};
}

// The low half is fresh only if two words are asked for.
UuidHalves draw(std::size_t words) {
  Pool* pool = thread_pool;
  const std::chrono::nanoseconds now = coarse_wall_time();
  if (pool == nullptr || pool->left < words || std::chrono::abs(now - pool->filled_at) >= pool_lifetime)
    return draw_after_refill(now);
  pool->left -= words;
  return {pool->words[pool->left], pool->words[pool->left + words - 1]};
}

}  // namespace

UuidHalves complete_uuid(Form form, std::uint64_t number) {
  return form == Form::uuid4 ? make_uuid4(draw(2)) : make_uuid7(number, draw(1).high);
}

}  // namespace idmint
