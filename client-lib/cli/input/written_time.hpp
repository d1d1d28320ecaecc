#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "protocol/base/time.hpp"

namespace idmint::cli {

// The parts of a date and a time, as some program printed them. They may contradict each other or the
// calendar, and may leave the instant open: TimeReader judges that.
struct WrittenTime {
  enum class Year : std::uint8_t { missing, two_digits, whole };

  // How sure it is which number is the day. In doubt, `day` has the first.
  enum class Order : std::uint8_t {
    certain,
    day_first_by_custom,  // 03.04.2023
    open,                 // 03/04/2023
  };

  int year = 0;
  int month = 0;
  int day = 0;
  Year year_form = Year::missing;
  Order order = Order::certain;
  std::optional<std::chrono::weekday> weekday;
  std::optional<Millis> time_of_day;

  // It has at most one of these.
  std::optional<std::chrono::minutes> offset;
  std::string_view zone;  // Asia/Shanghai or CST

  [[nodiscard]] bool has_zone() const { return offset || !zone.empty(); }
};

// Takes text that is unwrapped. Nothing unless all of it has a known form. Throws BadInput for a bad offset.
std::optional<WrittenTime> to_written_time(std::string_view text);

// The digits after a decimal point. Those finer than a millisecond are dropped.
Millis fraction_of_second(std::string_view digits);

}  // namespace idmint::cli
