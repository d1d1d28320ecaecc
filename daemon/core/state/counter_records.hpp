#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

namespace idmint::core {

using Day = std::chrono::sys_days;

// A count for each day, in constant room: exact for the busiest day, and an upper bound for all others. So
// one unusual day does not stand for every day.
struct DayCounts {
  std::uint64_t highest = 0;
  Day busiest_day;
  std::uint64_t others = 0;

  [[nodiscard]] std::uint64_t on(Day day) const { return day == busiest_day ? highest : others; }

  void raise(Day day, std::uint64_t count) {
    if (day != busiest_day) others = std::max(others, std::min(count, highest));
    if (count > highest) *this = {count, day, others};
  }

  // Afterwards, no day's count is below that of `more`.
  void raise(const DayCounts& more) {
    raise(more.busiest_day, more.highest);
    others = std::max(others, more.others);
  }
};

// What the state keeps of one counter. `limit` is its high-water mark.
struct CounterRecord {
  Day day;                  // which day a daily counter counts; a sequence stays on day 0
  std::uint64_t limit = 0;  // no value at or above it was issued here that day
  bool lost = false;        // set only by release 0.1.0; see SerialRecord::Legacy
  DayCounts peak;           // the highest limits that it has had
  DayCounts floor;          // Values are greater than this, on every day up to `floor_day`.
  Day floor_day;

  [[nodiscard]] std::uint64_t floor_on(Day when) const { return when <= floor_day ? floor.on(when) : 0; }
  [[nodiscard]] bool has_floor_from(Day when) const { return when <= floor_day && floor.highest > 0; }
};

// One generator's counter records, by key. Its own counter has the empty key.
//
// There may be a million, so they are packed, and copies share them until one of the copies is changed.
class CounterRecords {
 public:
  [[nodiscard]] std::size_t size() const;

  // Null if there is none.
  [[nodiscard]] const CounterRecord* find(std::string_view key) const;
  CounterRecord& operator[](std::string_view key);

  // In the order in which they were added.
  void for_each(const std::function<void(std::string_view key, const CounterRecord&)>& visit) const;

 private:
  struct Table;

  std::shared_ptr<Table> table_;  // null while it is empty
};

}  // namespace idmint::core
