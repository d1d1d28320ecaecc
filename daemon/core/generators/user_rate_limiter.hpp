#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "daemon/core/base/asker.hpp"
#include "daemon/core/base/now.hpp"

namespace idmint::core {

// Enforces one generator's `max_rate` for each user, and counts what each has taken.
//
// It is a token bucket: a user's allowance grows at that rate, up to one second's worth. A request gets its
// share as it arrives, on credit if need be, and is delayed until that is paid off. So requests that wait for
// the rate hold up nobody else, and need no second check.
class UserRateLimiter {
 public:
  struct Share {
    std::uint32_t count = 0;  // at most what was asked for
    BootMs from;              // If that is past the request's deadline, the count is 0.
  };

  UserRateLimiter() = default;
  explicit UserRateLimiter(std::optional<std::uint64_t> max_rate) : max_rate_(max_rate) {}

  Share reserve(const Asker& asker, std::uint32_t count, BootMs now, BootMs deadline);

  // Ends a request that was given a share of `reserved`.
  void settle(const std::shared_ptr<const Asker>& asker, std::uint32_t reserved, std::uint32_t taken);

  void set_max_rate(std::optional<std::uint64_t> max_rate) { max_rate_ = max_rate; }

  [[nodiscard]] std::size_t users() const { return users_.size(); }

  // Names the user with the most IDs, for the log; empty if nobody has taken an ID.
  [[nodiscard]] std::string describe_top_user() const;

 private:
  struct User {
    std::uint64_t taken = 0;
    double spent = 0;  // of a full allowance; it is more than that while the user is in debt
    BootMs spent_at;

    // A majority vote: if one process has taken most of the user's IDs, it is this one.
    std::shared_ptr<const Asker> top_process;
    std::uint64_t top_process_ahead_by = 0;
  };

  void forget_light_users(BootMs now);

  std::optional<std::uint64_t> max_rate_;
  std::size_t forget_at_ = 4096;  // users
  std::map<std::string, User> users_;
};

}  // namespace idmint::core
