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
  [[nodiscard]] std::uint64_t failures() const { return failures_; }

  void begin(BootMs now) {
    IDMINT_ASSERT(!busy_);
    busy_ = true;
    started_at_ = now;
    unanswered_since_ = std::min(unanswered_since_, now);
    ++calls_;
  }

  void end(BootMs now, const std::optional<std::string>& error, Notices& notices, Retry retry = Retry::soon) {
    IDMINT_ASSERT(busy_);
    busy_ = false;
    if (error) {
      if (!failing())
        notices.push_back({Severity::error, fmt::format("{} failed: {}", name_, *error), code_});
      last_error_ = error->empty() ? "no reason given" : *error;
      ++failures_;
      backoff_ = next_pause(backoff_, retry);
      needs_admin_ = retry != Retry::soon;
      retry_at_ = now + backoff_;
      return;
    }
    // A store that is always far away gets a line a minute, and not one for each job.
    if (failing() || down(now) || (stalled(now) && now >= mention_delay_at_)) {
      mention_delay_at_ = now + 1min;
      notices.push_back({Severity::warning,
                         fmt::format("{} answered after {}", name_, format_roughly(now - unanswered_since_)),
                         code_});
    }
    // It takes two successes in a row, or a store that passes probes and fails writes would get no rest.
    if (!failing()) backoff_ = 0ms;
    last_error_.clear();
    unanswered_since_ = answered;
    succeeded_at_ = now;
    retry_at_ = now;
  }

  [[nodiscard]] bool busy() const { return busy_; }
  [[nodiscard]] bool failing() const { return !last_error_.empty(); }
  [[nodiscard]] bool stalled(BootMs now) const {
    return failing() || now >= unanswered_since_ + stalls_after;
  }
  [[nodiscard]] bool down(BootMs now) const { return now >= unanswered_since_ + down_after_; }

  [[nodiscard]] std::optional<Refusal> outage(BootMs now) const {
    return down(now) ? std::optional{finding("", now).as_refusal(Code::unavailable)} : std::nullopt;
  }

  // For a request that needs a job to finish. It waits through a short fault, and is refused during an
  // outage.
  [[nodiscard]] Blocked wait_or_refuse(BootMs now, std::string_view reason, Awaits awaits) const {
    if (auto refusal = outage(now)) return *std::move(refusal);
    // With no job in flight, the one that this request needs starts now.
    const BootMs since = std::min(unanswered_since_, now);
    return Wait{now < since + stalls_after ? since + stalls_after : since + down_after_, reason,
                Code::unavailable, awaits};
  }

  [[nodiscard]] Finding finding(std::string code, BootMs now) const {
    const std::string lasting = format_roughly(now - std::min(unanswered_since_, now));
    return {std::move(code),
            failing() ? fmt::format("{} has been failing for {}: {}", name_, lasting, last_error_)
                      : fmt::format("{} has not answered for {}", name_, lasting),
            failing() && needs_admin_
                ? fmt::format("once that is corrected, service resumes at the next try, in {}, or at once if "
                              "you run `idmint reload`",
                              format_roughly(std::max(retry_at_ - now, 0ms)))
                : fix_};
  }

  [[nodiscard]] HealthReport report(BootMs now) const {
    HealthReport report{.up = !stalled(now), .error = last_error_, .calls = calls_, .failures = failures_};
    if (succeeded_at_) report.last_ago = now - *succeeded_at_;
    return report;
  }

  // After a reload the counts go on. So does an outage of the same place, unless the admin may just have
  // mended it; the next try is at once either way.
  void take_over(const Health& old, bool is_same_place) {
    calls_ = old.calls_;
    failures_ = old.failures_;
    if (!is_same_place || (old.failing() && old.needs_admin_)) return;
    unanswered_since_ = old.unanswered_since_;
    mention_delay_at_ = old.mention_delay_at_;
    last_error_ = old.last_error_;
    succeeded_at_ = old.succeeded_at_;
  }

 private:
  static constexpr BootMs answered = never - 1h;

  std::string code_;
  std::string name_;
  std::string fix_;
  Millis down_after_;
  bool busy_ = false;
  BootMs started_at_;
  BootMs unanswered_since_ = answered;  // the start of the oldest job since the last success
  BootMs retry_at_;
  Millis backoff_{0};
  bool needs_admin_ = false;
  BootMs mention_delay_at_;
  std::string last_error_;
  std::optional<BootMs> succeeded_at_;
  std::uint64_t calls_ = 0;
  std::uint64_t failures_ = 0;
};

}  // namespace idmint::core
