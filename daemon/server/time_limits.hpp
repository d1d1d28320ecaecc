#pragma once

#include <algorithm>

#include "daemon/core/base/now.hpp"

namespace idmint::server {

// How long a connection from the network may keep the daemon waiting. One that has logged in on the TCP port
// may be idle for ever, as clients' pools expect. LoginGate limits the time before that.
class TimeLimits {
 public:
  static constexpr Millis to_send_request = 10s;  // in HTTP, as is the next
  static constexpr Millis to_be_idle = 60s;
  static constexpr Millis to_hang_up = 2s;  // once the last reply is sent

  explicit TimeLimits(core::BootMs now) : sent_at_(now), request_began_at_(now) {}

  void note_input(core::BootMs now) { request_began_at_ = std::min(request_began_at_, now); }
  void note_sent(core::BootMs now) {
    sent_at_ = now;
    request_began_at_ = core::never;
  }

  [[nodiscard]] bool request_has_begun() const { return request_began_at_ != core::never; }

  [[nodiscard]] core::BootMs http_deadline() const {
    return request_has_begun() ? request_began_at_ + to_send_request : sent_at_ + to_be_idle;
  }
  [[nodiscard]] core::BootMs closing_deadline(bool all_is_sent) const {
    return sent_at_ + (all_is_sent ? to_hang_up : to_be_idle);
  }

 private:
  core::BootMs sent_at_;
  core::BootMs request_began_at_;
};

}  // namespace idmint::server
