#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

#include "client-lib/src/packed_key.hpp"
#include "protocol/wire/frame.hpp"
#include "protocol/wire/loan.hpp"

namespace idmint::client {

// Which place of a loan's table each counter key has, as the daemon's replies have said. Any thread may find
// a key and take from its place, with no lock; remember() and forget() need one caller at a time. All zeros
// is empty, and only the pages that are used take memory.
//
// There is an entry for each place, so the daemon decides which keys are kept. A thread that finds an entry
// while it is being rewritten has read a tenancy that is no longer there, and so takes nothing.
class KeyPlaces {
  static constexpr std::size_t head_words = 5;  // enough for a UUID

  struct alignas(64) Entry {
    std::atomic<std::uint64_t> tenancy;  // 0 unless the rest is valid
    std::atomic<const IdStyle*> style;
    // The highest number that the handle has had, plus the tenancy. So a thread that was paused in raising it
    // can't put one key's number in another's entry.
    std::atomic<std::uint64_t> highest;
    std::array<PackedKey::Word, head_words> head;
  };

 public:
  // A key's place, as it was when it was found.
  class Found {
   public:
    Found(Entry& entry, PlaceNote place) : entry_(entry), place_(place) {}

    [[nodiscard]] PlaceNote place() const { return place_; }
    [[nodiscard]] const IdStyle* style() const { return entry_.style.load(std::memory_order_acquire); }
    [[nodiscard]] std::uint64_t highest() const {
      return entry_.highest.load(std::memory_order_acquire) - place_.tenancy;
    }

    // All that was read of the entry counts only if this is true afterwards.
    [[nodiscard]] bool still_holds() const {
      return entry_.tenancy.load(std::memory_order_acquire) == place_.tenancy;
    }

    void raise_highest(std::uint64_t number) const {
      std::uint64_t stored = entry_.highest.load(std::memory_order_acquire);
      while (
          still_holds() && stored - place_.tenancy < number &&
          !entry_.highest.compare_exchange_weak(stored, number + place_.tenancy, std::memory_order_acq_rel)) {
      }
    }

   private:
    Entry& entry_;
    PlaceNote place_;
  };

  [[nodiscard]] std::optional<Found> find(const PackedKey& key) {
    const std::size_t first = key.hash(bucket_bits);
    for (std::size_t bucket = first; bucket < first + most_probes; ++bucket) {
      const std::uint16_t listed = buckets_[bucket].load(std::memory_order_acquire);
      if (listed == 0) break;
      const auto index = static_cast<std::uint16_t>(listed - 1);
      const std::uint64_t tenancy = entries_[index].tenancy.load(std::memory_order_acquire);
      if (tenancy != 0 && key.is_in(words_of(index))) return Found{entries_[index], {index, tenancy}};
    }
    return std::nullopt;
  }

  // The handle has just had `number` from the daemon. It has no IDs of that key in a buffer.
  void remember(const PackedKey& key, PlaceNote place, const IdStyle* style, std::uint64_t number) {
    if (const auto known = find(key);
        known && known->place().tenancy == place.tenancy && known->style() == style)
      return known->raise_highest(number);
    forget(key);
    Entry& entry = entries_.at(place.index);
    entry.tenancy = 0;
    key.store_in(words_of(place.index));
    entry.style = style;
    entry.highest = number + place.tenancy;
    list(key, place.index);
    entry.tenancy = place.tenancy;
  }

  void forget(const PackedKey& key) {
    if (const auto known = find(key)) entries_[known->place().index].tenancy = 0;
  }

 private:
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

  WordsOf words_of(std::size_t entry) { return {*this, entry}; }

  // A bucket is never emptied, since find() stops at an empty one. It is free again once its entry has been
  // forgotten, or is listed elsewhere. A key that finds none free takes the socket.
  void list(const PackedKey& key, std::uint16_t index) {
    const std::size_t first = key.hash(bucket_bits);
    for (std::size_t bucket = first; bucket < first + most_probes; ++bucket) {
      const std::uint16_t listed = buckets_[bucket];
      if (listed != 0 && entries_[listed - 1U].tenancy != 0 && bucket_of_[listed - 1U] == bucket) continue;
      buckets_[bucket] = static_cast<std::uint16_t>(index + 1);
      bucket_of_[index] = static_cast<std::uint16_t>(bucket);
      return;
    }
  }

  std::array<std::atomic<std::uint16_t>, (1U << bucket_bits) + most_probes>
      buckets_;  // an entry's index, plus 1
  std::array<std::uint16_t, loan::most_places> bucket_of_;
  std::array<Entry, loan::most_places> entries_;
  std::array<std::array<PackedKey::Word, PackedKey::most_words - head_words>, loan::most_places> tails_;
};

}  // namespace idmint::client
