#include "daemon/core/fleet/store_queue.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "protocol/base/text.hpp"

namespace idmint::core {
namespace {

constexpr Millis probe_every = 10s;
constexpr Millis down_after = 4s;  // long enough for a call to time out and a second endpoint to answer

}  // namespace

StoreQueue::StoreQueue(config::Store config)
    : config_(std::move(config)),
      link_(fmt::format("the store {} ({} at {})", quote(config_.name), name_of(config_.type),
                        config_.address()),
            "bring it back or correct its settings, and service resumes by itself", down_after) {}

std::optional<Job> StoreQueue::begin_due_job(BootMs now, BootMs& wake) {
  if (now >= probe_at_ && !stopping_) {
    probe_at_ = never;
    submit(Probe{}, [this](const JobResult& result) { on_probed(result); });
  }
  const BootMs due = queue_.empty() ? (stopping_ ? never : probe_at_) : link_.free_at();
  if (due > now) {
    wake = std::min(wake, due);
    return std::nullopt;
  }
  Entry entry = std::move(queue_.front());
  queue_.pop_front();
  in_flight_ = std::move(entry.on_result);
  link_.begin(now);
  return std::move(entry.job);
}

void StoreQueue::end_job(BootMs now, const JobResult& result, Notices& notices) {
  const auto* fault = std::get_if<Fault>(&result);
  link_.end(now, fault != nullptr ? std::optional{fault->reason} : std::nullopt, notices);
  if (const OnResult on_result = std::exchange(in_flight_, nullptr)) on_result(result);
  // Something must keep trying a failed store, or nothing would see it come back.
  if (fault != nullptr && probe_at_ != never) probe_at_ = now;
}

void StoreQueue::on_probed(const JobResult& result) {
  probe_at_ = link_.started_at() + probe_every;
  const auto* healthy = std::get_if<Healthy>(&result);
  if (healthy == nullptr) return;
  risk_ = healthy->risk;
  for (const auto& listener : probe_listeners_) listener();
}

void StoreQueue::stop() {
  stopping_ = true;
  queue_.clear();
  in_flight_ = nullptr;
}

Finding StoreQueue::risk_finding(const std::string& user) const {
  return {"store_may_lose_data", fmt::format("the store of {} can lose acknowledged writes: {}", user, risk_),
          "correct those settings, or accept a chance of duplicates after a loss"};
}

void StoreQueue::describe(BootMs now, Report& report) const {
  report.stores.push_back({config_, link_.report(now)});
  if (link_.stalled(now)) report.warnings.push_back(link_.finding("store_down", now));
}

}  // namespace idmint::core
