#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/ids/id_style.hpp"

namespace idmint {

// What a serial's text shows. As one number, which is what limits and floors work on, the date is above the
// count.
struct Serial {
  static constexpr unsigned count_bits = IdStyle::serial_count_bits;
  static constexpr std::uint64_t max_count = 999'999'999'999;

  std::chrono::sys_days date;  // the first day that its text can stand for; day 0 for a format without a date
  std::uint64_t count = 0;

  [[nodiscard]] std::uint64_t number() const {
    return (static_cast<std::uint64_t>(date.time_since_epoch().count()) << count_bits) + count;
  }
  static Serial of(std::uint64_t number) {
    return {std::chrono::sys_days{std::chrono::days{number >> count_bits}},
            number % (std::uint64_t{1} << count_bits)};
  }
};

// How a serial is written, such as "SO{yyyy}{MM}{dd}-{n:6}", and when its count starts again.
//
// A *date* is a stretch of days whose texts look the same but for the count and the key. A *period* is a
// stretch with one counter. Each goes by its first day. The constructor makes sure that no two dates look the
// same, and that a period is made of whole dates. So a text names its counter, and no two serials or keys
// give one text.
class SerialFormat {
 public:
  enum class Period : std::uint8_t { forever, year, month, day };
  static constexpr std::array<std::string_view, 4> reset_names{"never", "year", "month", "day"};
  static constexpr std::chrono::month_day new_year = std::chrono::January / 1;

  // Without `reset`, each date is a period. Throws BadInput.
  explicit SerialFormat(std::string_view text, std::optional<Period> reset = std::nullopt,
                        std::chrono::month_day year_starts = new_year);

  // The format as the state and the fleet keep it. That is its text, followed by its other settings unless
  // both are the defaults: "C{yy}{MM}-{n}{reset:year}{year_starts:01-01}". A release that doesn't know them
  // refuses them as placeholders, and so can't take the format for another.
  [[nodiscard]] std::string spec() const;
  static SerialFormat from_spec(std::string_view spec);

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] Period period() const { return period_; }
  [[nodiscard]] std::string_view reset() const { return reset_names.at(static_cast<std::size_t>(period_)); }
  [[nodiscard]] std::chrono::month_day year_starts() const { return year_starts_; }
  [[nodiscard]] bool has_key() const { return has(Kind::key); }
  [[nodiscard]] bool has_fiscal_year() const { return has(Kind::fiscal_year) || has(Kind::next_fiscal_year); }

  // The text in quotes, and the other settings if they matter, for a message.
  [[nodiscard]] std::string describe() const;

  // The date and the period that hold `day`.
  [[nodiscard]] std::chrono::sys_days date_of(std::chrono::sys_days day) const;
  [[nodiscard]] std::chrono::sys_days period_of(std::chrono::sys_days day) const {
    return start_of(period_, day);
  }

  [[nodiscard]] bool can_write(std::chrono::sys_days date) const;

  // One floor that does the work of two. Within a period, it has the later date and the higher count.
  [[nodiscard]] std::uint64_t higher(std::uint64_t one, std::uint64_t other) const;

  [[nodiscard]] IdStyle style_on(std::chrono::sys_days date) const;
  [[nodiscard]] std::string write(Serial serial, std::string_view key) const {
    return style_on(serial.date).text_of(serial.count, key);
  }

  // The opposite of write(). The key points into `text`.
  struct Reading {
    Serial serial;
    std::string_view key;
  };
  [[nodiscard]] std::optional<Reading> read(std::string_view text) const;

  // Whether a text of both formats means the same under each, as they differ at most in the count's width.
  [[nodiscard]] bool reads_like(const SerialFormat& other) const {
    return parts_ == other.parts_ && counts_like(other);
  }

  // Whether both have the same dates and periods, so that one's numbers and counters serve the other.
  [[nodiscard]] bool counts_like(const SerialFormat& other) const;

  // The number that has the same date and count in its text as `number` had under `earlier`. Nothing unless
  // both formats put the texts that they share in the same order.
  [[nodiscard]] std::optional<std::uint64_t> translate(const SerialFormat& earlier,
                                                       std::uint64_t number) const;

  // False only if no text fits both formats.
  [[nodiscard]] bool can_meet(const SerialFormat& other) const;

 private:
  enum class Kind : std::uint8_t { literal, count, key, year, fiscal_year, next_fiscal_year, month, day };

  struct Part {
    Kind kind = Kind::literal;
    std::string shape;  // a literal's text, or a 0 for each digit of a date's part

    [[nodiscard]] bool is_year() const { return kind >= Kind::year && kind <= Kind::next_fiscal_year; }
    bool operator==(const Part&) const = default;
  };

  struct Step;

  void add_placeholder(std::string_view placeholder);
  void check_parts() const;
  void check_periods() const;
  [[nodiscard]] bool has_own_settings() const { return period_ != finest_ || year_starts_ != new_year; }
  [[nodiscard]] bool has_two_kinds_of_year() const;
  [[nodiscard]] bool orders_texts_like(const SerialFormat& other) const;
  [[nodiscard]] std::chrono::year fiscal_year_of(std::chrono::sys_days day) const;
  [[nodiscard]] std::chrono::sys_days start_of(Period unit, std::chrono::sys_days day) const;
  [[nodiscard]] bool has(Kind kind) const;
  [[nodiscard]] std::size_t fixed_bytes() const;
  [[nodiscard]] std::optional<Reading> read(std::string_view text, std::size_t count_bytes) const;
  [[nodiscard]] std::vector<Step> steps() const;

  std::string text_;
  std::vector<Part> parts_;
  std::size_t width_ = 1;
  Period finest_ = Period::forever;  // of the date's parts
  Period period_ = Period::forever;
  std::chrono::month_day year_starts_;
};

// The day on which a fiscal year starts, as "04-01". The first throws BadInput.
std::chrono::month_day parse_year_start(std::string_view text);
std::string format_year_start(std::chrono::month_day day);

}  // namespace idmint
