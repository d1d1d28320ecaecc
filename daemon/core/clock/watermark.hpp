#pragma once

#include "daemon/core/base/now.hpp"
#include "protocol/base/assert.hpp"

namespace idmint::core {

// The high-water mark of this host's timestamps, saved ahead of use. A tick is used only if it starts before
// the durable watermark, and the next start begins there, so no tick is used twice whatever the clock says.
//
// It is renewed every second, to 3 s past the clock or 250 ms past the latest tick in use, whichever is
// later. After a minute with no request for a timestamp, it is saved only once a day.
class Watermark {
 public:
  static constexpr Millis ahead_of_clock = 3s;
  static constexpr Millis ahead_of_cursors = 250ms;
  static constexpr Millis idle_after = 1min;
  // Cursors follow the clock into this last part only when the disk has stalled.
  static constexpr Millis stall_reserve = 500ms;

  Watermark(UnixMs loaded, BootMs boot)
      : loaded_(loaded),
        durable_(loaded),
        kept_{.started_from = loaded, .asked_at = boot, .saved_at = boot} {}

  void take_over(const Watermark& old) { kept_ = old.kept_; }

  [[nodiscard]] UnixMs loaded() const { return loaded_; }
  [[nodiscard]] UnixMs durable() const { return durable_; }
  [[nodiscard]] UnixMs stall_reserve_starts() const { return durable_ - stall_reserve; }
  [[nodiscard]] UnixMs furthest_cursor() const { return std::max(kept_.started_from, kept_.wanted); }

  // Notes a request for a timestamp. A minute without any ends the renewals.
  void note_request(BootMs now) { kept_.asked_at = now; }

  // Whether the tick that begins at `start` may be used. If not, the next renewal will allow it.
  [[nodiscard]] bool admit(UnixMs start) {
    kept_.wanted = std::max(kept_.wanted, start);
    if (start >= durable_) return false;
    kept_.used = std::max(kept_.used, start);
    return true;
  }

  [[nodiscard]] BootMs renewal_due(UnixMs clock, BootMs now) const {
    if (kept_.wanted + ahead_of_cursors / 2 > durable_) return now;
    const BootMs due = now + std::max(durable_ - clock - (ahead_of_clock - renews_every), 0ms);
    return due <= kept_.asked_at + idle_after ? due : kept_.saved_at + idle_save_every;
  }

  [[nodiscard]] UnixMs renewal(UnixMs clock) const {
    return std::max({durable_, clock + ahead_of_clock, kept_.wanted + ahead_of_cursors});
  }

  void on_saved(UnixMs watermark, BootMs now) {
    IDMINT_ASSERT(watermark > kept_.used && watermark >= loaded_);
    durable_ = watermark;
    kept_.saved_at = now;
  }

  // What a clean stop stores, so that the next start is not ahead of the clock.
  [[nodiscard]] UnixMs at_stop() const { return std::max(loaded_, kept_.used + 1ms); }

 private:
  static constexpr Millis renews_every = 1s;
  static constexpr Millis idle_save_every = 24h;  // keeps the saved clock reading recent

  // What outlasts a reload.
  struct Kept {
    UnixMs started_from;  // what was loaded when the process started
    UnixMs wanted;        // the highest tick start that was asked for
    UnixMs used;          // the highest one that was allowed
    BootMs asked_at;
    BootMs saved_at;
  };

  UnixMs loaded_;
  UnixMs durable_;
  Kept kept_;
};

}  // namespace idmint::core
