#pragma once

#include "daemon/core/base/now.hpp"

namespace idmint::core {

// The host's last timestamp, saved ahead of use. A tick is used only if it starts before the durable
// watermark, and the next run starts at it, so no tick is used twice whatever the clock says.
class Watermark {
 public:
  static constexpr Millis reserve = 3s;           // kept ahead of the clock
  static constexpr Millis cursor_margin = 250ms;  // kept ahead of the cursors
  static constexpr Millis stock = 500ms;          // kept back for use while the disk is stalled

  Watermark(UnixMs loaded, BootMs boot)
      : loaded_(loaded), durable_(loaded), asked_at_(boot), saved_at_(boot) {}

  [[nodiscard]] UnixMs loaded() const { return loaded_; }
  [[nodiscard]] UnixMs durable() const { return durable_; }
  [[nodiscard]] UnixMs stock_starts() const { return durable_ - stock; }

  // The time up to which the cursors may have got.
  [[nodiscard]] UnixMs cursor() const { return std::max(loaded_, wanted_); }

  // Notes a request for a timestamp. A minute without any ends the renewals.
  void asked(BootMs now) { asked_at_ = now; }

  // Whether the tick that begins at `start` may be used. If not, the next renewal will allow it.
  [[nodiscard]] bool admit(UnixMs start);

  [[nodiscard]] BootMs renewal_due(UnixMs clock, BootMs now) const;
  [[nodiscard]] UnixMs renewal(UnixMs clock) const;
  void on_saved(UnixMs watermark, BootMs now);

  // What a clean stop stores, so that the next run does not start a reserve ahead.
  [[nodiscard]] UnixMs at_stop() const { return std::max(loaded_, used_ + 1ms); }

 private:
  UnixMs loaded_;
  UnixMs durable_;
  UnixMs wanted_;  // the highest tick start asked for
  UnixMs used_;    // and the highest allowed
  BootMs asked_at_;
  BootMs saved_at_;
};

}  // namespace idmint::core
