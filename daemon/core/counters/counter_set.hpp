#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>

#include "daemon/core/counters/counters.hpp"

namespace idmint::core {

// One generator's counters by name, with what status says of them all. No call after the first goes through
// them all, and a key that has not been used since the start costs only its record.
//
// A daily generator's keys belong to one day. When a later one begins they are forgotten, here and on the
// disk. That is safe because the seconds in its IDs never fall, so the earlier day can't come again without a
// rewind, which goes by the peak that the disk keeps for all of them. A serial's belong to a period, which
// never falls either.
template <typename Counter>
class CounterSet {
 public:
  CounterSet(const config::Generator& generator, const Snapshot& start, SaveTracker& saves)
      : generator_(generator), saves_(saves), loaded_(start.counters_of(generator.name)) {
    loaded_.for_each([this](std::string_view key, const CounterRecord& record) { count_in(key, record); });
    const CounterRecord* own = loaded_.find("");
    active_.emplace(generator.name, Counter{own != nullptr ? *own : CounterRecord{}});
  }

  // Null unless it has been found since the start, on the present day. The generator's own always has.
  [[nodiscard]] Counter* active(const std::string& name) {
    const auto found = active_.find(name);
    return found != active_.end() ? &found->second : nullptr;
  }
  [[nodiscard]] const Counter* active(const std::string& name) const {
    const auto found = active_.find(name);
    return found != active_.end() ? &found->second : nullptr;
  }
  [[nodiscard]] const std::unordered_map<std::string, Counter>& all_active() const { return active_; }

  // Null when there is no room for a new key.
  Counter* find(const std::string& name) {
    free_some_of_past_days();
    if (Counter* counter = active(name)) return counter;
    const CounterRecord* record = loaded_.find(split_name(name).key);
    if (record == nullptr || record->day < day_) {
      if (keys_ >= generator_.max_keys) return nullptr;
      ++keys_;
    }
    return &active_.emplace(name, Counter{record != nullptr ? *record : CounterRecord{}}).first->second;
  }

  // A copy of the counter as find() would give it on `day`, or nothing if there would be no room for it.
  [[nodiscard]] std::optional<Counter> peek(const std::string& name, Day day) const {
    if (const Counter* counter = active(name); counter != nullptr && (day <= day_ || name == generator_.name))
      return *counter;
    const CounterRecord* record = loaded_.find(split_name(name).key);
    if ((record == nullptr || record->day < day) && keys(day) >= generator_.max_keys) return std::nullopt;
    return Counter{record != nullptr ? *record : CounterRecord{}};
  }

  // Whether the counter has been found or was loaded, with a record of that day.
  [[nodiscard]] bool has(const std::string& name, Day day) const {
    const Counter* counter = active(name);
    const CounterRecord* record =
        counter != nullptr ? &counter->saved.record() : loaded_.find(split_name(name).key);
    return record != nullptr && record->day == day && day >= day_;
  }

  // Makes each key of the present day active.
  void find_all() {
    loaded_.for_each([this](std::string_view key, const CounterRecord& record) {
      if (record.day == day_) find(counter_name(generator_.name, key));
    });
  }

  // Gives back the room of a key that has saved nothing since it was found.
  void forget(const std::string& name) {
    const CounterRecord* record = loaded_.find(split_name(name).key);
    if (record == nullptr || record->day < day_) --keys_;
    active_.erase(name);
  }

  // Gives true if the keys were forgotten. By the next save, the watermark or the floor must have reached
  // `day`.
  bool move_to(Day day) {
    const bool is_later = day > day_;
    if (day >= day_ && (has_past_records_ || (is_later && keys_ > 0))) {
      has_past_records_ = false;
      saves_.drop_keys_before(generator_.name, day);
    }
    if (!is_later) return false;
    day_ = day;
    keys_ = 0;
    if (day > floors_until_) loaded_ = {};
    auto own = active_.extract(generator_.name);
    if (!active_.empty()) past_days_.push_back(std::exchange(active_, {}));
    active_.insert(std::move(own));
    return true;
  }

  [[nodiscard]] Day day() const { return day_; }
  [[nodiscard]] std::size_t keys(Day day) const { return day > day_ ? 0 : keys_; }

  struct Fullest {
    std::string name;
    Day day;
    std::uint64_t next = 0;
  };

  // The values of the counter `name` on `day` go on from `next`.
  void note_next(const std::string& name, Day day, std::uint64_t next) {
    if (std::pair{day, next} <= std::pair{fullest_.day, fullest_.next} && name != fullest_.name) return;
    fullest_.name = name;
    fullest_.day = day;
    fullest_.next = next;
  }
  [[nodiscard]] Fullest fullest(Day day) const {
    return day > fullest_.day ? Fullest{generator_.name, day} : fullest_;
  }

  // Where the generator's own counter, the fullest and those of `names` stand on `day`. `next_of` gives the
  // value that a counter goes on from, or 0 if that is not known.
  template <typename NextOf>
  [[nodiscard]] std::map<std::string, std::uint64_t> positions(Day day, std::set<std::string> names,
                                                               NextOf next_of) const {
    if (day > day_) names.clear();
    names.insert({generator_.name, fullest(day).name});
    std::map<std::string, std::uint64_t> positions;
    for (const std::string& name : names) {
      const Counter* counter = active(name);
      const CounterRecord* record = loaded_.find(split_name(name).key);
      if (counter == nullptr && (record == nullptr || record->day < day_)) continue;
      if (const std::uint64_t next = counter != nullptr ? next_of(*counter) : next_of(Counter{*record});
          next > 0)
        positions[name] = next - 1;
    }
    return positions;
  }

 private:
  void count_in(std::string_view key, const CounterRecord& record) {
    const std::uint64_t next = std::max(record.limit, record.floor_on(record.day) + 1);
    // After a rewind a daily counter is on day 0, and what it is at then says nothing about today.
    if (std::pair{record.day, next} > std::pair{fullest_.day, fullest_.next})
      fullest_ = {counter_name(generator_.name, key), record.day, next};
    if (key.empty()) return;
    if (record.floor.highest > 0) floors_until_ = std::max(floors_until_, record.floor_day);
    if (record.day != day_) has_past_records_ = has_past_records_ || record.day < day_ || keys_ > 0;
    if (record.day > day_) keys_ = 0;
    day_ = std::max(day_, record.day);
    if (record.day == day_) ++keys_;
  }

  // To free a million at midnight would hold up every request.
  void free_some_of_past_days() {
    constexpr int at_a_time = 16;
    for (int freed = 0; freed < at_a_time && !past_days_.empty(); ++freed) {
      past_days_.front().erase(past_days_.front().begin());
      if (past_days_.front().empty()) past_days_.pop_front();
    }
  }

  const config::Generator& generator_;
  SaveTracker& saves_;
  CounterRecords loaded_;  // as at the start
  Day floors_until_;       // the last day on which one of those has a floor
  bool has_past_records_ = false;

  Day day_;
  std::size_t keys_ = 0;  // of that day, loaded or active
  std::unordered_map<std::string, Counter> active_;
  std::deque<std::unordered_map<std::string, Counter>> past_days_;
  Fullest fullest_{generator_.name};
};

}  // namespace idmint::core
