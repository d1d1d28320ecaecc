#include "daemon/core/base/health.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "protocol/base/text.hpp"

namespace idmint::core {

void Link::begin(BootMs now) {
  busy_ = true;
  started_at_ = now;
  troubled_since_ = std::min(troubled_since_, now);
  ++calls_;
}

void Link::end(BootMs now, const std::optional<std::string>& error, Notices& notices) {
  busy_ = false;
  if (error) {
    if (!failing()) notices.push_back({Severity::error, fmt::format("{} failed: {}", name_, *error)});
    error_ = error->empty() ? "no reason given" : *error;
    ++failures_;
    backoff_ = std::clamp(backoff_ * 2, Millis{50}, Millis{1000});
  } else {
    if (stalled(now)) {
      notices.push_back({Severity::warning,
                         fmt::format("{} answered after {}", name_, format_roughly(now - troubled_since_))});
    }
    error_.clear();
    troubled_since_ = untroubled;
    succeeded_at_ = now;
    backoff_ = 0ms;
  }
  retry_at_ = now + backoff_;
}

Obstacle Link::obstacle(BootMs now, std::string_view reason) const {
  if (down(now)) return finding("", now).as_refusal(Code::unavailable);
  // With no job in flight, the one that this request needs starts now.
  const BootMs since = std::min(troubled_since_, now);
  return Wait{now < since + stalls_after ? since + stalls_after : since + down_after_, reason};
}

Finding Link::finding(std::string code, BootMs now) const {
  const std::string lasting = format_roughly(now - std::min(troubled_since_, now));
  return {std::move(code),
          failing() ? fmt::format("{} has been failing for {}: {}", name_, lasting, error_)
                    : fmt::format("{} has not answered for {}", name_, lasting),
          cure_};
}

LinkReport Link::report(BootMs now) const {
  LinkReport report{.up = !stalled(now), .error = error_, .calls = calls_, .failures = failures_};
  if (succeeded_at_) report.last_ago = now - *succeeded_at_;
  return report;
}

}  // namespace idmint::core
