#pragma once

#include <algorithm>
#include <cstdint>

#include "protocol/base/time.hpp"

namespace idmint::core {

// How soon it is worth trying again after a fault.
enum class Retry : std::uint8_t {
  soon,    // It may pass by itself, as a restart or a lost connection does.
  rarely,  // It needs an admin, as a wrong password or a read-only server does.
  // It needs an admin, and the server counts each failed try towards blocking this host. MySQL does so after
  // 100 failed handshakes, which any fixed interval would reach in the end.
  ever_more_rarely,
};

inline constexpr Millis longest_quick_backoff = 1s;  // that of Retry::soon

// The delay before the next try, given the delay before the one that has just failed.
inline Millis next_backoff(Millis last, Retry retry) {
  switch (retry) {
    case Retry::soon: return std::clamp<Millis>(last * 2, 50ms, longest_quick_backoff);
    case Retry::rarely: return std::clamp<Millis>(last * 5 / 4, 1s, 5min);
    case Retry::ever_more_rarely: break;
  }
  return std::max<Millis>(last * 2, 1s);
}

}  // namespace idmint::core
