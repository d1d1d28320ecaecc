#include "daemon/core/clock/watermark.hpp"

#include <algorithm>

namespace idmint::core {
namespace {

constexpr Millis renews_every = 1s;
constexpr Millis idle_after = 1min;
constexpr Millis idle_save_every = 24h;  // keeps the saved clock reading recent

}  // namespace

bool Watermark::admit(UnixMs start) {
  wanted_ = std::max(wanted_, start);
  if (start >= durable_) return false;
  used_ = std::max(used_, start);
  return true;
}

BootMs Watermark::renewal_due(UnixMs clock, BootMs now) const {
  if (wanted_ + cursor_margin / 2 > durable_) return now;
  const BootMs due = now + std::max(durable_ - clock - (reserve - renews_every), 0ms);
  return due <= asked_at_ + idle_after ? due : saved_at_ + idle_save_every;
}

UnixMs Watermark::renewal(UnixMs clock) const {
  return std::max({durable_, clock + reserve, wanted_ + cursor_margin});
}

void Watermark::on_saved(UnixMs watermark, BootMs now) {
  durable_ = watermark;
  saved_at_ = now;
}

}  // namespace idmint::core
