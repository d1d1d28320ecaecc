#pragma once

#include <array>
#include <functional>
#include <mutex>
#include <string_view>

#include "client-lib/src/batch_size.hpp"
#include "client-lib/src/run_buffer.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::client {

// A fixed number of buffers, which any number of counter keys share. A key can only have the one that its
// hash picks, so it never has two runs, and its IDs rise. All zeros is empty.
class KeyBuffers {
 public:
  class Slot {
   public:
    // One buffered ID of that key, or none. Any thread may call it at any time.
    Run take(std::string_view key, Instant now) {
      const std::lock_guard lock{mutex_};
      return key == this->key() ? buffer.take(Form::integer, 1, now) : Run{};
    }

    // Whether `key` may fill the buffer. Another key loses it only once it has no ID there that is still
    // good, so keys that collide cost round trips and waste nothing. This and refills need one caller at a
    // time.
    bool claim(std::string_view key, Instant now) {
      const std::lock_guard lock{mutex_};
      if (key == this->key()) return true;
      if (!buffer.is_used_up(now)) return false;
      buffer.close();  // Another thread may have read the clock a while ago, and must not find the old key's
                       // IDs.
      batch = {};
      key_bytes_ = key.copy(key_.data(), key_.size());
      return true;
    }

    void drop(std::string_view key) {
      const std::lock_guard lock{mutex_};
      if (key == this->key()) buffer.close();
    }

    RunBuffer buffer;
    BatchSize batch;

   private:
    [[nodiscard]] std::string_view key() const { return {key_.data(), key_bytes_}; }

    std::mutex mutex_;  // It keeps the key and the buffer together, and is never held over a round trip.
    std::size_t key_bytes_ = 0;
    std::array<char, max_name_bytes> key_{};
  };

  Slot& slot_for(std::string_view key) { return slots_[std::hash<std::string_view>{}(key) % slots_.size()]; }

 private:
  std::array<Slot, 256> slots_;
};

}  // namespace idmint::client
