#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>

#include "daemon/core/counters/counters.hpp"

namespace idmint::core {

// Status and `idmintd --check --online` name about this many of a generator's counters.
inline constexpr std::size_t counters_shown = 10;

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
      : generator_(generator),
        saves_(saves),
        kept_{.loaded = start.counters_of(generator.name), .fullest = {generator.name}} {
    kept_.loaded.for_each(
        [this](std::string_view key, const CounterRecord& record) { count_in(key, record); });
    kept_.loaded.for_each([this](std::string_view key, const CounterRecord& record) {
      if (record.day == kept_.day && kept_.shown.size() < counters_shown)
        show(counter_name(generator_.name, key));
    });
    kept_.active.emplace(generator.name, as_loaded(generator.name));
  }

  // For a reload. `old` gets what this one had, and so frees it with the old engine.
  void take_over(CounterSet& old) { std::swap(kept_, old.kept_); }

  // Null unless it has been found since the start, on the present day. The generator's own always has.
  [[nodiscard]] Counter* active(const std::string& name) {
    if (kept_.last_used == nullptr || kept_.last_used->first != name) {
      const auto found = kept_.active.find(name);
      if (found == kept_.active.end()) return nullptr;
      kept_.last_used = &*found;
    }
    return &kept_.last_used->second;
  }
  [[nodiscard]] const Counter* active(const std::string& name) const {
    const auto found = kept_.active.find(name);
    return found != kept_.active.end() ? &found->second : nullptr;
  }
  [[nodiscard]] Counter& own() { return kept_.active.at(generator_.name); }
  [[nodiscard]] const Counter& own() const { return kept_.active.at(generator_.name); }
  [[nodiscard]] const std::unordered_map<std::string, Counter>& all_active() const { return kept_.active; }
  [[nodiscard]] std::unordered_map<std::string, Counter>& all_active() { return kept_.active; }

  // Null when there is no room for a new key.
  Counter* find(const std::string& name) {
    free_some_of_past_days();
    if (Counter* counter = active(name)) return counter;
    if (!was_loaded(name, kept_.day)) {
      if (kept_.keys >= generator_.max_keys) return nullptr;
      ++kept_.keys;
    }
    return &kept_.active.emplace(name, as_loaded(name)).first->second;
  }

  // A copy of the counter as find() would give it on `day`, or nothing if there would be no room for it.
  [[nodiscard]] std::optional<Counter> peek(const std::string& name, Day day) const {
    if (const Counter* counter = active(name);
        counter != nullptr && (day <= kept_.day || name == generator_.name))
      return *counter;
    if (!was_loaded(name, day) && keys(day) >= generator_.max_keys) return std::nullopt;
    return as_loaded(name);
  }

  // Whether the counter has been found or was loaded, with a record of that day.
  [[nodiscard]] bool has(const std::string& name, Day day) const {
    const Counter* counter = active(name);
    const CounterRecord* record =
        counter != nullptr ? &counter->saved.record() : kept_.loaded.find(split_name(name).key);
    return record != nullptr && record->day == day && day >= kept_.day;
  }

  // Makes each key of the present day active.
  void find_all() {
    kept_.loaded.for_each([this](std::string_view key, const CounterRecord& record) {
      if (record.day == kept_.day) find(counter_name(generator_.name, key));
    });
  }

  // Gives back the room of a key that has saved nothing since it was found.
  void forget(const std::string& name) {
    if (!was_loaded(name, kept_.day)) --kept_.keys;
    kept_.last_used = nullptr;
    kept_.active.erase(name);
  }

  // Gives true if the keys were forgotten. By the next save, the watermark or the floor must have reached
  // `day`.
  bool move_to(Day day) {
    const bool is_later = day > kept_.day;
    if (day >= kept_.day && (kept_.has_past_records || (is_later && kept_.keys > 0))) {
      kept_.has_past_records = false;
      saves_.drop_keys_before(generator_.name, day);
    }
    if (!is_later) return false;
    kept_.day = day;
    kept_.keys = 0;
    kept_.shown.clear();
    kept_.last_used = nullptr;
    if (day > kept_.floors_until) kept_.loaded = {};
    auto own = kept_.active.extract(generator_.name);
    if (!kept_.active.empty()) kept_.past_days.push_back(std::exchange(kept_.active, {}));
    kept_.active.insert(std::move(own));
    return true;
  }

  [[nodiscard]] Day day() const { return kept_.day; }
  [[nodiscard]] std::size_t keys(Day day) const { return day > kept_.day ? 0 : kept_.keys; }

  struct Fullest {
    std::string name;
    Day day;
    std::uint64_t next = 0;
  };

  // The values of the counter `name` on `day` go on from `next`.
  void note_next(const std::string& name, Day day, std::uint64_t next) {
    if (std::pair{day, next} <= std::pair{kept_.fullest.day, kept_.fullest.next} &&
        name != kept_.fullest.name)
      return;
    kept_.fullest.name = name;
    kept_.fullest.day = day;
    kept_.fullest.next = next;
  }
  [[nodiscard]] Fullest fullest(Day day) const {
    return day > kept_.fullest.day ? Fullest{generator_.name, day} : kept_.fullest;
  }

  // Has status name the counter, if it is among the first few of the present day.
  void show(const std::string& name) {
    if (kept_.shown.size() < counters_shown) kept_.shown.insert(name);
  }
  [[nodiscard]] const std::set<std::string>& shown() const { return kept_.shown; }

  // Where the generator's own counter, the fullest and those that are shown stand on `day`. `next_of` gives
  // the value that a counter goes on from, or 0 if that is not known.
  template <typename NextOf>
  [[nodiscard]] std::map<std::string, std::uint64_t> positions(Day day, NextOf next_of) const {
    std::set<std::string> names = day > kept_.day ? std::set<std::string>{} : kept_.shown;
    names.insert({generator_.name, fullest(day).name});
    std::map<std::string, std::uint64_t> positions;
    for (const std::string& name : names) {
      const Counter* counter = active(name);
      if (counter == nullptr && !was_loaded(name, kept_.day)) continue;
      const std::uint64_t next = counter != nullptr ? next_of(*counter) : next_of(as_loaded(name));
      if (next > 0) positions[name] = next - 1;
    }
    return positions;
  }

 private:
  // What outlasts a reload.
  struct Kept {
    CounterRecords loaded;  // the records as they were at the start
    Day floors_until;       // the last day on which one of those has a floor
    bool has_past_records = false;

    Day day;
    std::size_t keys = 0;  // of that day, loaded or active
    std::unordered_map<std::string, Counter> active;
    std::pair<const std::string, Counter>* last_used = nullptr;  // in `active`; a request needs it twice
    std::deque<std::unordered_map<std::string, Counter>> past_days;
    Fullest fullest;
    std::set<std::string> shown;
  };

  [[nodiscard]] bool was_loaded(const std::string& name, Day since) const {
    const CounterRecord* record = kept_.loaded.find(split_name(name).key);
    return record != nullptr && record->day >= since;
  }

  [[nodiscard]] Counter as_loaded(const std::string& name) const {
    const CounterRecord* record = kept_.loaded.find(split_name(name).key);
    return Counter{record != nullptr ? *record : CounterRecord{}};
  }

  void count_in(std::string_view key, const CounterRecord& record) {
    const std::uint64_t next = std::max(record.limit, record.floor_on(record.day) + 1);
    // After a rewind a daily counter is on day 0, and what it is at then says nothing about today.
    if (std::pair{record.day, next} > std::pair{kept_.fullest.day, kept_.fullest.next})
      kept_.fullest = {counter_name(generator_.name, key), record.day, next};
    if (key.empty()) return;
    if (record.floor.highest > 0) kept_.floors_until = std::max(kept_.floors_until, record.floor_day);
    if (record.day != kept_.day)
      kept_.has_past_records = kept_.has_past_records || record.day < kept_.day || kept_.keys > 0;
    if (record.day > kept_.day) kept_.keys = 0;
    kept_.day = std::max(kept_.day, record.day);
    if (record.day == kept_.day) ++kept_.keys;
  }

  // To free a million at midnight would hold up every request.
  void free_some_of_past_days() {
    constexpr int at_a_time = 16;
    for (int freed = 0; freed < at_a_time && !kept_.past_days.empty(); ++freed) {
      kept_.past_days.front().erase(kept_.past_days.front().begin());
      if (kept_.past_days.front().empty()) kept_.past_days.pop_front();
    }
  }

  const config::Generator& generator_;
  SaveTracker& saves_;
  Kept kept_;
};

}  // namespace idmint::core
