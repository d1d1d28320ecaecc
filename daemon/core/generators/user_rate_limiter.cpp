#include "daemon/core/generators/user_rate_limiter.hpp"

#include <algorithm>
#include <cmath>

#include "protocol/base/text.hpp"

namespace idmint::core {

UserRateLimiter::Share UserRateLimiter::reserve(const Asker& asker, std::uint32_t count, BootMs now,
                                                BootMs deadline) {
  if (users_.size() >= forget_at_) forget_light_users(now);
  if (!max_rate_) return {count, now};
  const auto rate = static_cast<double>(*max_rate_);
  User& user = users_[asker.user];
  user.spent = std::max(user.spent - rate * std::chrono::duration<double>{now - user.spent_at}.count(), 0.0);
  user.spent_at = now;

  // Credit comes in shares of 10 ms, so that a greedy process delays its user's others only a little.
  const double share = std::min<double>(count, std::floor(std::max({rate - user.spent, rate / 100, 1.0})));
  const double debt = std::max(user.spent + share - rate, 0.0);
  const BootMs from = now + std::chrono::ceil<Millis>(std::chrono::duration<double>{debt / rate});
  if (from > deadline) return {0, never};
  user.spent += share;
  return {static_cast<std::uint32_t>(share), from};
}

void UserRateLimiter::settle(const std::shared_ptr<const Asker>& asker, std::uint32_t reserved,
                             std::uint32_t taken) {
  User& user = users_[asker->user];
  user.spent = std::max(user.spent - (reserved - taken), 0.0);
  user.taken += taken;
  if (user.top_process == asker) {
    user.top_process_ahead_by += taken;
  } else if (user.top_process_ahead_by >= taken) {
    user.top_process_ahead_by -= taken;
  } else {
    user.top_process = asker;
    user.top_process_ahead_by = taken - user.top_process_ahead_by;
  }
}

// There is no limit to the number of network addresses, so those that took little are dropped. One whose
// allowance is full again loses nothing by this.
void UserRateLimiter::forget_light_users(BootMs now) {
  std::uint64_t all = 0;
  for (const auto& [name, user] : users_) all += user.taken;
  std::erase_if(users_, [&](const auto& entry) {
    const User& user = entry.second;
    const double earned = static_cast<double>(max_rate_.value_or(0)) *
                          std::chrono::duration<double>{now - user.spent_at}.count();
    return user.taken <= all / 1000 && user.spent <= earned;
  });
  forget_at_ = std::max(forget_at_, 2 * users_.size());
}

std::string UserRateLimiter::describe_top_user() const {
  const auto user =
      std::ranges::max_element(users_, {}, [](const auto& entry) { return entry.second.taken; });
  if (user == users_.end() || user->second.taken == 0) return {};
  return fmt::format("the heaviest user on this host since the start is {} ({}), with {} IDs", user->first,
                     user->second.top_process->process, user->second.taken);
}

}  // namespace idmint::core
