#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/ids/id_style.hpp"

namespace idmint {

// What a serial's text shows. As one number, which is what limits and floors work on, the period is above the
// count.
struct Serial {
  static constexpr unsigned count_bits = IdStyle::serial_count_bits;
  static constexpr std::uint64_t max_count = 999'999'999'999;

  std::chrono::sys_days period;  // its first day; day 0 for a format without a date
  std::uint64_t count = 0;

  [[nodiscard]] std::uint64_t number() const {
    return (static_cast<std::uint64_t>(period.time_since_epoch().count()) << count_bits) + count;
  }
  static Serial of(std::uint64_t number) {
    return {std::chrono::sys_days{std::chrono::days{number >> count_bits}},
            number % (std::uint64_t{1} << count_bits)};
  }
};

// How a serial is written, such as "SO{yyyy}{MM}{dd}-{n:6}". No two serials or keys give one text.
class SerialFormat {
 public:
  enum class Period : std::uint8_t { forever, year, month, day };

  // Throws BadInput.
  explicit SerialFormat(std::string_view text);

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] Period period() const { return period_; }
  [[nodiscard]] bool has_key() const { return has(Kind::key); }

  // The first day of the period that holds `day`.
  [[nodiscard]] std::chrono::sys_days period_of(std::chrono::sys_days day) const;

  // The periods that have a text are those from the first of these, and before the second.
  [[nodiscard]] std::chrono::sys_days first_period() const;
  [[nodiscard]] std::chrono::sys_days end_period() const;

  [[nodiscard]] IdStyle style_in(std::chrono::sys_days period) const;
  [[nodiscard]] std::string write(Serial serial, std::string_view key) const {
    return style_in(serial.period).text_of(serial.count, key);
  }

  // The opposite of write(). The key points into `text`.
  struct Reading {
    Serial serial;
    std::string_view key;
  };
  [[nodiscard]] std::optional<Reading> read(std::string_view text) const;

  // Whether a text of both formats means the same under each, as they differ at most in the count's width.
  [[nodiscard]] bool reads_like(const SerialFormat& other) const { return parts_ == other.parts_; }

  // False only if no text fits both formats.
  [[nodiscard]] bool can_meet(const SerialFormat& other) const;

 private:
  enum class Kind : std::uint8_t { literal, count, key, year, short_year, month, day };

  struct Part {
    Kind kind = Kind::literal;
    std::string shape;  // a literal's text, or a 0 for each digit of a date's part

    bool operator==(const Part&) const = default;
  };

  struct Step;

  void add_placeholder(std::string_view placeholder);
  void check_parts() const;
  [[nodiscard]] bool has(Kind kind) const;
  [[nodiscard]] std::size_t fixed_bytes() const;
  [[nodiscard]] std::optional<Reading> read(std::string_view text, std::size_t count_bytes) const;
  [[nodiscard]] std::vector<Step> steps() const;

  std::string text_;
  std::vector<Part> parts_;
  std::size_t width_ = 1;
  Period period_ = Period::forever;
};

}  // namespace idmint
