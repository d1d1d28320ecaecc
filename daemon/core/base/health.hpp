#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "daemon/core/base/outcome.hpp"
#include "daemon/core/base/report.hpp"
#include "daemon/core/base/retry.hpp"
#include "protocol/base/assert.hpp"
#include "protocol/base/text.hpp"

namespace idmint::core {

// The health of the disk or of a store, as seen through the one job that it may have in flight. It is
// `failing` if the last job failed, `stalled` if it is failing or a job is late, and `down` when that lasts.
class Health {
 public:
  static constexpr Millis stalls_after = 200ms;

  // `code`, `name` and `fix` go into messages. Calls that fail or hang for `down_after` are an outage.
  Health(std::string code, std::string name, std::string fix, Millis down_after)
      : code_(std::move(code)), name_(std::move(name)), fix_(std::move(fix)), down_after_(down_after) {}

  // When the next job may start. Failures back off.
  [[nodiscard]] BootMs free_at() const { return busy_ ? never : retry_at_; }
  [[nodiscard]] BootMs started_at() const { return started_at_; }

  void begin(BootMs now) {
    IDMINT_ASSERT(!busy_);
    busy_ = true;
    started_at_ = now;
    kept_.unanswered_since = std::min(kept_.unanswered_since, now);
    ++kept_.calls;
  }

  void end(BootMs now, const std::optional<std::string>& error, Notices& notices, Retry retry = Retry::soon) {
    IDMINT_ASSERT(busy_);
    busy_ = false;
    if (error) {
      if (!failing())
        notices.push_back({Severity::error, fmt::format("{} failed: {}", name_, *error), code_});
      kept_.last_error = error->empty() ? "no reason given" : *error;
      ++kept_.failures;
      backoff_ = next_backoff(backoff_, retry);
      kept_.needs_admin = retry != Retry::soon;
      retry_at_ = now + backoff_;
      return;
    }
    // A store that is always far away gets a line a minute, and not one for each job.
    if (failing_or_down(now) || (stalled(now) && now >= kept_.mention_delay_at)) {
      kept_.mention_delay_at = now + 1min;
      notices.push_back(
          {Severity::warning,
           fmt::format("{} answered after {}", name_, format_roughly(now - kept_.unanswered_since)), code_});
    }
    // It takes two successes in a row, or a store that passes probes and fails writes would never be backed
    // off from.
    if (!failing()) backoff_ = 0ms;
    kept_.last_error.clear();
    kept_.unanswered_since = answered;
    kept_.succeeded_at = now;
    retry_at_ = now;
  }

  void end_backoff() { retry_at_ = {}; }

  [[nodiscard]] bool busy() const { return busy_; }
  [[nodiscard]] bool failing() const { return !kept_.last_error.empty(); }
  [[nodiscard]] bool stalled(BootMs now) const {
    return failing() || now >= kept_.unanswered_since + stalls_after;
  }
  [[nodiscard]] bool down(BootMs now) const { return now >= kept_.unanswered_since + down_after_; }
  [[nodiscard]] bool failing_or_down(BootMs now) const { return failing() || down(now); }

  [[nodiscard]] std::optional<Refusal> outage(BootMs now) const {
    return down(now) ? std::optional{finding("", now).as_refusal(Code::unavailable)} : std::nullopt;
  }

  // For a request that needs a job to finish. It waits through a short fault, and is refused during an
  // outage.
  [[nodiscard]] Blocked wait_or_refuse(BootMs now, std::string_view reason, Awaits awaits) const {
    if (auto refusal = outage(now)) return *std::move(refusal);
    // With no job in flight, the one that this request needs starts now.
    const BootMs since = std::min(kept_.unanswered_since, now);
    return Wait{now < since + stalls_after ? since + stalls_after : since + down_after_, reason,
                Code::unavailable, awaits};
  }

  [[nodiscard]] Finding finding(std::string code, BootMs now) const {
    const std::string lasting = format_roughly(now - std::min(kept_.unanswered_since, now));
    return {std::move(code),
            failing() ? fmt::format("{} has been failing for {}: {}", name_, lasting, kept_.last_error)
                      : fmt::format("{} has not answered for {}", name_, lasting),
            failing() && kept_.needs_admin
                ? fmt::format("once that is corrected, service resumes at the next try, in {}, or at once if "
                              "you run `idmint reload`",
                              format_roughly(std::max(retry_at_ - now, 0ms)))
                : fix_};
  }

  [[nodiscard]] HealthReport report(BootMs now) const {
    HealthReport report{
        .up = !stalled(now), .error = kept_.last_error, .calls = kept_.calls, .failures = kept_.failures};
    if (kept_.succeeded_at) report.last_ago = now - *kept_.succeeded_at;
    return report;
  }

  // After a reload the counts go on. So does an outage of the same place, unless the admin may just have
  // fixed it; the next try is at once either way.
  void take_over(const Health& old, bool is_same_place) {
    const bool goes_on = is_same_place && !(old.failing() && old.kept_.needs_admin);
    kept_ = goes_on ? old.kept_ : Kept{.calls = old.kept_.calls, .failures = old.kept_.failures};
  }

 private:
  static constexpr BootMs answered = never - 1h;

  // What outlasts a reload.
  struct Kept {
    BootMs unanswered_since = answered;  // the start of the oldest job since the last success
    bool needs_admin = false;
    BootMs mention_delay_at;
    std::string last_error;
    std::optional<BootMs> succeeded_at;
    std::uint64_t calls = 0;
    std::uint64_t failures = 0;
  };

  std::string code_;
  std::string name_;
  std::string fix_;
  Millis down_after_;
  bool busy_ = false;
  BootMs started_at_;
  BootMs retry_at_;
  Millis backoff_{0};
  Kept kept_;
};

}  // namespace idmint::core
