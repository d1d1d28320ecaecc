#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "daemon/core/clock/trusted_clock.hpp"
#include "daemon/core/counters/counter_set.hpp"

namespace idmint::core {

// What this host knows and holds of one counter in a store.
struct StoredCounter {
  struct Usable {};
  struct Refused {  // The store has no such counter or turned the add down.
    Finding reason;
    BootMs retry_at;
  };
  struct RowLocked {  // Requests wait while it is asked for again.
    BootMs since;
    BootMs retry_at;
  };

  struct HeldSegment {
    Segment values;  // The first is one of this host's.
    BootMs asked_at;
    BootMs expires = never;
  };

  static constexpr Millis retry_refused_after = 250ms;

  explicit StoredCounter(const CounterRecord& loaded) : saved(loaded), seen(loaded.limit) {}

  template <typename Condition>
  [[nodiscard]] bool is() const {
    return std::holds_alternative<Condition>(condition);
  }
  [[nodiscard]] Day day() const { return saved.record().day; }

  // Where its values go on, as far as this host knows.
  [[nodiscard]] std::uint64_t next() const { return held.empty() ? seen : held.front().values.first; }

  // Its values must be greater than this.
  [[nodiscard]] std::uint64_t full_floor() const { return std::max(floor, saved.record().floor_on(day())); }

  [[nodiscard]] BootMs may_ask_at() const {
    if (job_in_flight) return never;
    if (const auto* refused = std::get_if<Refused>(&condition)) return refused->retry_at;
    return is<RowLocked>() ? std::get<RowLocked>(condition).retry_at : BootMs{};
  }

  void refuse(Finding reason, BootMs now) {
    condition = Refused{std::move(reason), now + retry_refused_after};
  }

  void note_locked(BootMs now) {
    const BootMs since = is<RowLocked>() ? std::get<RowLocked>(condition).since : now;
    condition = RowLocked{since, now + std::clamp((now - since) / 4, 1ms, retry_refused_after)};
  }

  // It is saved, so that a restart can put it back just as this run would.
  void note_seen(const std::string& name, std::uint64_t end, const TrustedClock& clock, SaveTracker& saves) {
    condition = Usable{};
    was_read = true;
    seen = std::max(seen, end);
    seen_at = clock.now();
    if (seen > saved.record().limit) saved.propose(name, seen, clock.boot(), saves);
  }

  // Does nothing unless that day is later.
  void start_again(Day new_day) {
    if (new_day <= day()) return;
    condition = Usable{};
    seen = floor = issued_lately = 0;
    has_created_flag.reset();
    held.clear();
    saved.start_again(new_day);
  }

  std::variant<Usable, Refused, RowLocked> condition;
  bool is_due = false;
  bool job_in_flight = false;
  bool wants_reading = false;
  bool was_read = false;                 // in this run
  std::optional<bool> has_created_flag;  // See LegacySerial.
  BootMs refill_until;  // Until then it wants its next segment, though no request is waiting.
  SavedCounter saved;
  std::uint64_t seen;       // The store has given out everything below this.
  UnixMs seen_at;           // when the store last showed that, in this run
  std::uint64_t floor = 0;  // the generator's, as of the last request
  std::vector<HeldSegment> held;
  SegmentSize size;
  std::uint64_t issued_lately = 0;  // since size.last_at()
  RunCheck check;
};

}  // namespace idmint::core
