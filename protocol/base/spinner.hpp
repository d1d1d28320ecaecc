#pragma once

#include <algorithm>
#include <chrono>

namespace idmint {

// Polls for a moment before a wait. Waking a sleeping core costs many times what serving a request does,
// above all in a VM, so polling is faster whenever the other side answers within that moment. When it
// doesn't, because it is slow, idle or short of a core, polling backs off to one wait in a thousand.
class Spinner {
 public:
  // A client waits for a reply that is sure to come, perhaps from a daemon that must first wake up.
  static constexpr std::chrono::microseconds for_reply{64};
  // The daemon polls no longer than a sleep would cost it, so only a client that never pauses keeps it awake.
  static constexpr std::chrono::microseconds for_request{10};

  explicit Spinner(std::chrono::microseconds moment) : moment_(moment) {}

  // Whether `ready` came true. If not, the caller should sleep.
  template <typename Ready>
  bool spin(Ready ready) {
    if (skips_ > 0) {
      --skips_;
      return false;
    }
    const auto until = std::chrono::steady_clock::now() + moment_;
    do {
      if (ready()) {
        penalty_ -= penalty_ / 8;
        return true;
      }
    } while (std::chrono::steady_clock::now() < until);
    skips_ = penalty_ = std::min(penalty_ * 2 + 1, 1000U);
    return false;
  }

 private:
  std::chrono::microseconds moment_;
  unsigned skips_ = 0;
  unsigned penalty_ = 0;
};

}  // namespace idmint
