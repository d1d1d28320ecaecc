#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <utility>

#include "client-lib/src/packed_key.hpp"
#include "protocol/wire/frame.hpp"
#include "protocol/wire/loan.hpp"

namespace idmint::client {

// The counter keys that a handle has borrowed: each one's place in the loan's table, as the daemon's replies
// have said, and the highest number that the handle has had of it. Any thread may find a key and take from
// its place, with no lock; the other calls need one caller at a time. All zeros is empty, and only the pages
// that are used take memory.
//
// A key keeps its entry through any number of loans, until as many others have come as there are entries. A
// thread that finds an entry while it is being rewritten has read a tenancy that is no longer there, and so
// takes nothing.
class KeyPlaces {
  static constexpr std::size_t head_words = 5;  // enough for a UUID

  struct alignas(64) Entry {
    std::atomic<std::uint64_t> tenancy;  // the key's latest; 0 while the rest is being written
    std::atomic<const IdStyle*> style;
    // The highest number plus the tenancy. So a thread that was paused in raising it can't put one key's
    // number in another's entry.
    std::atomic<std::uint64_t> highest;
    std::array<PackedKey::Word, head_words> head;
  };

  // It has the place too, so that the loan's pages can be fetched together with the entry.
  struct alignas(4) Bucket {
    std::uint16_t entry_number;  // its index plus 1, or `freed`, or 0 if the bucket was never used
    std::uint16_t place;

    bool operator==(const Bucket&) const = default;
  };

  static constexpr std::uint16_t freed = 0xFFFF;
  static constexpr std::uint16_t no_place = 0xFFFF;

 public:
  // A key's entry, as it was when it was found.
  class Found {
   public:
    [[nodiscard]] bool has_place() const { return listed_.place != no_place; }
    [[nodiscard]] PlaceNote place() const { return {listed_.place, tenancy_}; }
    [[nodiscard]] const IdStyle* style() const { return entry_.style.load(std::memory_order_acquire); }
    [[nodiscard]] std::uint64_t highest() const {
      return entry_.highest.load(std::memory_order_acquire) - tenancy_;
    }

    // All that was read of the entry counts only if this is true afterwards.
    [[nodiscard]] bool still_holds() const {
      return has_tenancy() && bucket_.load(std::memory_order_acquire) == listed_;
    }

    void raise_highest(std::uint64_t number) const {
      std::uint64_t stored = entry_.highest.load(std::memory_order_acquire);
      while (has_tenancy() && stored - tenancy_ < number &&
             !entry_.highest.compare_exchange_weak(stored, number + tenancy_, std::memory_order_acq_rel)) {
      }
    }

    // Nobody takes from its place afterwards.
    void forget_place() const { bucket_ = Bucket{listed_.entry_number, no_place}; }

   private:
    friend KeyPlaces;

    Found(std::atomic<Bucket>& bucket, Bucket listed, Entry& entry, std::uint64_t tenancy)
        : bucket_(bucket), listed_(listed), entry_(entry), tenancy_(tenancy) {}

    [[nodiscard]] std::size_t index() const { return listed_.entry_number - 1U; }
    [[nodiscard]] bool has_tenancy() const {
      return entry_.tenancy.load(std::memory_order_acquire) == tenancy_;
    }

    std::atomic<Bucket>& bucket_;
    Bucket listed_;
    Entry& entry_;
    std::uint64_t tenancy_;
  };

  [[nodiscard]] std::optional<Found> find(const PackedKey& key) {
    const std::size_t first = key.hash(bucket_bits);
    for (std::size_t bucket = first; bucket < first + most_probes; ++bucket) {
      const Bucket listed = buckets_[bucket].load(std::memory_order_acquire);
      if (listed.entry_number == 0) break;
      if (listed.entry_number == freed) continue;
      const std::size_t index = listed.entry_number - 1U;
      const std::uint64_t tenancy = entries_[index].tenancy.load(std::memory_order_acquire);
      if (tenancy != 0 && key.is_in(WordsOf{*this, index}))
        return Found{buckets_[bucket], listed, entries_[index], tenancy};
    }
    return std::nullopt;
  }

  // The handle has just had `run` from the daemon. It has no IDs of that key in a buffer.
  void remember(const PackedKey& key, PlaceNote place, const IdStyle* style, const Run& run) {
    const std::optional<Found> known = find(key);
    const std::optional<std::size_t> index = known ? known->index() : add(key);
    if (!index) return;
    Entry& entry = entries_[*index];
    if (known && known->tenancy_ == place.tenancy && known->style() == style) {
      known->raise_highest(run.last());
    } else {
      entry.tenancy = 0;
      entry.style = style;
      entry.highest = run.last() + place.tenancy;
      entry.tenancy = place.tenancy;
    }
    last_asked_[*index] = run.first;
    buckets_[bucket_of_[*index]] = Bucket{static_cast<std::uint16_t>(*index + 1), place.index};
  }

  // Takes the first number of each of the daemon's replies for a key, and its highest from before the
  // request.
  bool is_repeat(const Found& found, std::uint64_t first, std::uint64_t highest) {
    const std::uint64_t last_asked = std::exchange(last_asked_[found.index()], first);
    if (first <= last_asked) found.entry_.highest = found.tenancy_;
    return loan::is_repeat(first, last_asked, highest);
  }

 private:
  static constexpr std::size_t most_keys = loan::most_places;
  static constexpr unsigned bucket_bits = 15;
  static constexpr std::size_t most_probes = 32;

  struct WordsOf {
    KeyPlaces& places;
    std::size_t entry;

    PackedKey::Word& operator()(std::size_t index) const {
      return index < head_words ? places.entries_[entry].head[index]
                                : places.tails_[entry][index - head_words];
    }
  };

  // Gives the key the oldest entry, and a bucket. A key that finds no bucket free takes the socket.
  std::optional<std::size_t> add(const PackedKey& key) {
    const std::size_t first = key.hash(bucket_bits);
    for (std::size_t bucket = first; bucket < first + most_probes; ++bucket) {
      if (const std::uint16_t number = buckets_[bucket].load().entry_number; number != 0 && number != freed)
        continue;
      const std::size_t index = added_ % most_keys;
      if (added_++ >= most_keys) buckets_[bucket_of_[index]] = Bucket{freed, no_place};
      entries_[index].tenancy = 0;
      key.store_in(WordsOf{*this, index});
      bucket_of_[index] = static_cast<std::uint16_t>(bucket);
      return index;
    }
    return std::nullopt;
  }

  std::array<std::atomic<Bucket>, (1U << bucket_bits) + most_probes> buckets_;
  std::size_t added_;
  std::array<Entry, most_keys> entries_;
  std::array<std::array<PackedKey::Word, PackedKey::most_words - head_words>, most_keys> tails_;
  std::array<std::uint16_t, most_keys> bucket_of_;
  std::array<std::uint64_t, most_keys> last_asked_;
};

}  // namespace idmint::client
