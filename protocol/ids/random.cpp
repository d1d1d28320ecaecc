#include "protocol/ids/form.hpp"

#include <span>

#include "protocol/base/fork_wiped.hpp"
#include "protocol/ids/kernel_random.hpp"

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
  KernelRandom kernel;
};

[[gnu::noinline]] UuidHalves draw_after_refill() {
  std::array<std::uint64_t, 2> words{};
  if (thread_is_ending) {  // a destructor is calling, after the pool's
    KernelRandom{}.fill(std::as_writable_bytes(std::span{words}));
  } else {
    thread_local const PoolOwner owner;
    owner.kernel.fill(std::as_writable_bytes(std::span{words}));
    owner.kernel.fill(std::as_writable_bytes(std::span{owner.pool->words}));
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

UuidHalves complete_uuid(Form form, std::uint64_t value) {
  return form == Form::uuid4 ? make_uuid4(draw(2)) : make_uuid7(value, draw(1).high);
}

}  // namespace idmint
