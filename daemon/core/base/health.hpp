#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "daemon/core/base/outcome.hpp"
#include "daemon/core/base/report.hpp"

namespace idmint::core {

// The health of the disk or of a store, as seen through the one job that it may have in flight.
class Link {
 public:
  static constexpr Millis stalls_after = 200ms;

  // Trouble that lasts `down_after` is an outage.
  Link(std::string name, std::string cure, Millis down_after)
      : name_(std::move(name)), cure_(std::move(cure)), down_after_(down_after) {}

  // When the next job may start. Failures back off.
  [[nodiscard]] BootMs free_at() const { return busy_ ? never : retry_at_; }
  [[nodiscard]] BootMs started_at() const { return started_at_; }
  void begin(BootMs now);
  void end(BootMs now, const std::optional<std::string>& error, Notices& notices);

  [[nodiscard]] bool failing() const { return !error_.empty(); }
  [[nodiscard]] bool stalled(BootMs now) const { return failing() || now >= troubled_since_ + stalls_after; }
  [[nodiscard]] bool down(BootMs now) const { return now >= troubled_since_ + down_after_; }

  // For a request that needs a job to finish: it waits out a hiccup, and is refused during an outage.
  [[nodiscard]] Obstacle obstacle(BootMs now, std::string_view reason) const;

  [[nodiscard]] Finding finding(std::string code, BootMs now) const;
  [[nodiscard]] LinkReport report(BootMs now) const;

 private:
  static constexpr BootMs untroubled = never - 1h;

  std::string name_;
  std::string cure_;
  Millis down_after_;
  bool busy_ = false;
  BootMs started_at_;
  BootMs troubled_since_ = untroubled;  // the start of the oldest job since the last success
  BootMs retry_at_;
  Millis backoff_{0};
  std::string error_;
  std::optional<BootMs> succeeded_at_;
  std::uint64_t calls_ = 0;
  std::uint64_t failures_ = 0;
};

}  // namespace idmint::core
