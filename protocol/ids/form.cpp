#include "protocol/ids/form.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <ctime>
#include <optional>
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
  bool can_be_freshened;
  std::array<std::uint64_t, 1021> words;
};

// Every restore of a checkpoint starts with the same pool, and only the wall clock shows that time has
// passed. So older bits are used only when they are mixed with new ones from the processor. That saves a slow
// caller a system call, which costs several times as much as all the rest.
constexpr Millis pool_lifetime = 10ms;

#ifdef __x86_64__
// A virtual machine is slow to answer, so it is asked once. A static's own lock could be copied by a fork.
bool processor_has_bits() {
  static constinit std::atomic<unsigned> features = 0;
  std::array<unsigned, 4> registers{};
  auto& [eax, ebx, ecx, edx] = registers;
  if (features == 0 && __get_cpuid(1, &eax, &ebx, &ecx, &edx) != 0) features = ecx;
  return (features & bit_RDRND) != 0;
}

// Some faulty processors report success, and give all ones.
std::optional<std::uint64_t> processor_bits() {
  std::uint64_t bits = 0;
  bool succeeded = false;
  asm volatile("rdrand %0" : "=r"(bits), "=@ccc"(succeeded));
  return succeeded && bits != UINT64_MAX ? std::optional{bits} : std::nullopt;
}
#else
bool processor_has_bits() { return false; }
std::optional<std::uint64_t> processor_bits() { return std::nullopt; }
#endif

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
  pool.can_be_freshened = processor_has_bits();
  const std::size_t size =
      std::clamp<std::size_t>(in_time ? pool.size * 4 : 0, pool.can_be_freshened ? 64 : 8, pool.words.size());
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
  if (pool == nullptr || pool->left < words) return draw_after_refill(now);
  pool->left -= words;
  const UuidHalves drawn{pool->words[pool->left], pool->words[pool->left + words - 1]};
  if (std::chrono::abs(now - pool->filled_at) < pool_lifetime) return drawn;
  const auto high = pool->can_be_freshened ? processor_bits() : std::nullopt;
  const auto low = high && words == 2 ? processor_bits() : high;
  return low ? UuidHalves{drawn.high ^ *high, drawn.low ^ *low} : draw_after_refill(now);
}

}  // namespace

[[gnu::hot, gnu::flatten]] UuidHalves complete_uuid(Form form, std::uint64_t number) {
  return form == Form::uuid4 ? make_uuid4(draw(2)) : make_uuid7(number, draw(1).high);
}

}  // namespace idmint
