#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "protocol/wire/names.hpp"

namespace idmint::client {

// A counter key as 64-bit words, which one thread can compare while another stores a different key there. The
// first word has the key's length and its last few bytes, and the others have eight bytes each.
class PackedKey {
 public:
  using Word = std::atomic<std::uint64_t>;

  static constexpr std::size_t most_words = max_name_bytes / 8;

  [[nodiscard]] static bool can_hold(std::string_view key) { return key.size() < max_name_bytes; }

  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): only the words that are filled are read
  explicit PackedKey(std::string_view key) : count_(key.size() / 8 + 1) {
    std::uint64_t first = key.size();
    for (const char byte : key.substr(key.size() / 8 * 8))
      first = first << 8U | static_cast<unsigned char>(byte);
    words_[0] = first << (7 - key.size() % 8) * 8;
    hash_ = first * odd_multiplier;
    for (std::size_t index = 1; index < count_; ++index) {
      std::memcpy(&words_[index], key.data() + (index - 1) * 8, 8);
      hash_ = (hash_ ^ hash_ >> 32U ^ words_[index]) * odd_multiplier;
    }
  }

  // A number below 2^bits.
  [[nodiscard]] std::size_t hash(unsigned bits) const {
    return (hash_ ^ hash_ >> 32U) * odd_multiplier >> (64 - bits);
  }

  // `word_at` gives the stored Word with that index.
  [[nodiscard]] bool is_in(auto word_at) const {
    for (std::size_t index = 0; index < count_; ++index)
      if (word_at(index).load(std::memory_order_acquire) != words_[index]) return false;
    return true;
  }

  void store_in(auto word_at) const {
    for (std::size_t index = 0; index < count_; ++index)
      word_at(index).store(words_[index], std::memory_order_release);
  }

 private:
  static constexpr std::uint64_t odd_multiplier = 0x9E37'79B9'7F4A'7C15U;

  std::size_t count_;
  std::uint64_t hash_;
  std::array<std::uint64_t, most_words> words_;
};

}  // namespace idmint::client
