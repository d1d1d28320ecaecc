#pragma once

#include <array>

#include "client-lib/src/packed_key.hpp"
#include "client-lib/src/run_buffer.hpp"

namespace idmint::client {

// A fixed number of buffers, for the counter keys that have no place in a loan. A key can only have the one
// that its hash picks, so it never has two runs, and its IDs rise. All zeros is empty.
class KeyBuffers {
 public:
  class Slot {
   public:
    // Any thread may call it at any time.
    Run take(const PackedKey& key, const IdStyle* style, std::uint32_t wanted, Instant now) {
      return buffer.take(style, wanted, now, [&] { return has(key); });
    }

    // Whether `key` may fill the buffer. Another key loses it only once it has no ID there that is still
    // good, so keys that collide cost round trips and waste nothing. This and refills need one caller at a
    // time.
    bool claim(const PackedKey& key, Instant now) {
      if (has(key)) return true;
      if (!buffer.is_used_up(now)) return false;
      // Another thread may have read the clock a while ago, and must not find the old key's IDs.
      buffer.close();
      last_batch = {};
      key.store_in([this](std::size_t index) -> PackedKey::Word& { return key_[index]; });
      return true;
    }

    RunBuffer buffer;
    LastBatch last_batch;

   private:
    [[nodiscard]] bool has(const PackedKey& key) const {
      return key.is_in([this](std::size_t index) -> const PackedKey::Word& { return key_[index]; });
    }

    std::array<PackedKey::Word, PackedKey::most_words> key_;
  };

  Slot& slot_for(const PackedKey& key) { return slots_[key.hash(slot_bits)]; }

 private:
  static constexpr unsigned slot_bits = 8;

  std::array<Slot, 1U << slot_bits> slots_;
};

}  // namespace idmint::client
