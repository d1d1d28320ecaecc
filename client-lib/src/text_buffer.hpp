#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "client-lib/src/batch_size.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::client {

// The texts that a handle was given last, which are all of one name. It needs one caller at a time. All zeros
// is empty.
class TextBuffer {
 public:
  static constexpr std::uint32_t most = 64;

  // It is valid until the next publish().
  std::optional<std::string_view> take(std::string_view name, Instant now) {
    if (name != name_.view() || taken_ == count_ || now >= expires_) return std::nullopt;
    return texts_.at(taken_++).view();
  }

  // Drops the texts of `name`, since later IDs of that name are about to be asked for.
  void drop(std::string_view name) {
    if (name == name_.view()) expires_ = {};
  }

  // Empties the buffer, and says how many texts to ask for.
  std::uint32_t close(std::string_view name, Instant now) {
    if (name != name_.view()) batch_ = {};
    name_.assign(name);
    const std::uint32_t dropped = count_ - taken_;
    count_ = taken_ = 0;
    return std::min(batch_.next(now, dropped), most);
  }

  // Must follow close(). It gives the first text, which is the caller's however late it has come.
  std::string_view publish(const TextGrant& grant, Instant asked_at) {
    for (const std::string_view text : grant.texts) texts_.at(count_++).assign(text);
    batch_.on_granted(count_, grant.window);
    expires_ = asked_at + grant.window;
    return texts_.at(taken_++).view();
  }

 private:
  struct Text {
    std::uint8_t length;
    std::array<char, max_text_bytes> bytes;

    [[nodiscard]] std::string_view view() const { return {bytes.data(), length}; }
    void assign(std::string_view text) {
      length = static_cast<std::uint8_t>(text.copy(bytes.data(), bytes.size()));
    }
  };

  Text name_;
  BatchSize batch_;
  Instant expires_;
  std::uint32_t count_;
  std::uint32_t taken_;
  std::array<Text, most> texts_;
};

}  // namespace idmint::client
