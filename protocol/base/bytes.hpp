#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

namespace idmint {

// Appends a little-endian integer. The width is always spelt out: put<std::uint32_t>(...).
template <std::integral Int>
void put(std::string& out, std::type_identity_t<Int> value) {
  const auto bits = static_cast<std::uint64_t>(value);
  std::array<char, sizeof(Int)> bytes{};
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<char>(bits >> (8 * i));
  out.append(bytes.data(), bytes.size());
}

// Reads little-endian integers. Past the end it yields zeros, and ok() turns false.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view take(std::size_t count) {
    ok_ = ok_ && count <= rest_.size();
    if (!ok_) return {};
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  template <std::integral Int>
  Int get() {
    std::uint64_t bits = 0;
    unsigned shift = 0;
    for (const char byte : take(sizeof(Int))) {
      bits |= std::uint64_t{static_cast<unsigned char>(byte)} << shift;
      shift += 8;
    }
    return static_cast<Int>(bits);
  }

  [[nodiscard]] bool ok() const { return ok_; }
  [[nodiscard]] bool at_end() const { return rest_.empty(); }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace idmint
