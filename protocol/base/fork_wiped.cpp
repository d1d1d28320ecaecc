#include "protocol/base/fork_wiped.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <atomic>
#include <cerrno>
#include <cstring>
#include <system_error>

namespace idmint {

// A fork may come at any moment, so the list has no lock: entries are only ever added to it, and are used
// again when they are free.
struct WipedMemory::Entry {
  std::atomic<std::size_t> bytes;  // 0 while it is free
  std::atomic<void*> address;      // null unless the memory is mapped
  std::atomic<void*> owner;
  Entry* next = nullptr;
};

namespace {

using Entry = WipedMemory::Entry;

std::atomic<Entry*> entries;
std::atomic<long> free_entries;  // only a hint, which saves a search while the list grows

void wipe_all() {
  for (const Entry* entry = entries; entry != nullptr; entry = entry->next) {
    // Writing zeros would give memory to pages that were never used. A sandbox may leave no other way.
    void* address = entry->address;
    if (address != nullptr && ::madvise(address, entry->bytes, MADV_DONTNEED) != 0)
      std::memset(address, 0, entry->bytes);
  }
}

// This runs when the library is loaded. A child's handlers run in the order of their registration, so the
// program's own find the memory wiped.
[[gnu::constructor(101)]] void register_fork_handler() { ::pthread_atfork(nullptr, nullptr, wipe_all); }

Entry& claim_entry(std::size_t bytes) {
  for (Entry* entry = entries; entry != nullptr && free_entries > 0; entry = entry->next) {
    if (std::size_t free = 0; entry->bytes == 0 && entry->bytes.compare_exchange_strong(free, bytes)) {
      --free_entries;
      return *entry;
    }
  }
  auto* entry = new Entry{bytes, nullptr, nullptr, entries};
  while (!entries.compare_exchange_weak(entry->next, entry)) continue;
  return *entry;
}

}  // namespace

WipedMemory::WipedMemory(std::size_t bytes, void* owner)
    : entry_(claim_entry(bytes)),
      address_(::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
  if (address_ == MAP_FAILED) {
    entry_.bytes = 0;
    ++free_entries;
    throw std::system_error(errno, std::generic_category(), "cannot map memory");
  }
  ::madvise(address_, bytes, MADV_WIPEONFORK);
  entry_.owner = owner;
  entry_.address = address_;
}

void* WipedMemory::owner_of(const void* address) {
  const Entry* entry = entries;
  while (entry->address != address) entry = entry->next;
  return entry->owner;
}

WipedMemory::~WipedMemory() {
  entry_.address = nullptr;
  ::munmap(address_, entry_.bytes.exchange(0));
  ++free_entries;
}

}  // namespace idmint
