#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <new>
#include <type_traits>

namespace idmint {

// Memory that is all zeros in the child of a fork. Two mechanisms ensure that, as neither is enough alone.
// MADV_WIPEONFORK also works for a raw clone(2), but a restored checkpoint can lose it and some sandboxes
// never have it. A fork handler works wherever fork() is used.
class WipedMemory {
 public:
  struct Entry;

  // Throws std::system_error or std::bad_alloc.
  explicit WipedMemory(std::size_t bytes, void* owner = nullptr);
  WipedMemory(WipedMemory&&) = delete;
  ~WipedMemory();

  [[nodiscard]] void* address() const { return address_; }

  // The owner that was given for the memory at that address, which must exist. It goes through them all.
  [[nodiscard]] static void* owner_of(const void* address);

 private:
  Entry& entry_;
  void* address_;
};

// Holds a T in such memory, so all zeros must be its empty state.
template <typename T>
class ForkWiped {
  static_assert(std::is_trivially_destructible_v<T>);

 public:
  explicit ForkWiped(void* owner = nullptr) : memory_(sizeof(T), owner) {}

  T* operator->() const { return value_; }
  T& operator*() const { return *value_; }

 private:
  WipedMemory memory_;
  T* value_ = std::launder(static_cast<T*>(memory_.address()));  // A constructor would touch every page.
};

// The same, made when it is first needed. That takes no lock, which a fork could copy.
template <typename Value>
class LazyForkWiped {
 public:
  LazyForkWiped() = default;
  LazyForkWiped(LazyForkWiped&&) = delete;
  ~LazyForkWiped() { delete made_; }

  [[nodiscard]] Value* if_made() const {
    ForkWiped<Value>* present = made_;
    return present != nullptr ? &**present : nullptr;
  }

  Value& get() {
    ForkWiped<Value>* present = made_;
    if (present != nullptr) return **present;
    auto fresh = std::make_unique<ForkWiped<Value>>();
    return made_.compare_exchange_strong(present, fresh.get()) ? **fresh.release() : **present;
  }

 private:
  std::atomic<ForkWiped<Value>*> made_ = nullptr;
};

}  // namespace idmint
