#include "daemon/core/store/store_queue.hpp"

#include <algorithm>
#include <utility>

#include "protocol/base/overloaded.hpp"
#include "protocol/base/text.hpp"

namespace idmint::core {
namespace {

constexpr Millis down_after = 4s;  // long enough for a call to time out and a second endpoint to answer

// A client that gives up sooner than this says nothing about the store.
constexpr Millis fair_wait = 500ms;
constexpr Millis slow_lasts = 15s;

// A daily counter's segment expires 2 s after its job began. If a job's size makes it take that long, every
// retry would too, so jobs that come near it are made smaller.
std::size_t next_job_size(std::size_t most, std::size_t last, Millis took) {
  constexpr std::size_t least = 125;
  if (took > 1500ms) return last > least ? std::max(last / 4, least) : most;
  return took < 500ms ? std::min(most * 2, AddMany::most) : most;
}

}  // namespace

std::string place_of(const config::Store& store) {
  const std::string counters = std::visit(
      Overloaded{
          [](const config::Redis& redis) { return std::to_string(redis.database.value_or(0)); },
          [](const config::SqlServer& sql) { return fmt::format("{} {}", sql.table, sql.fleet_table); },
          [](const config::Etcd& /*etcd*/) { return std::string{}; },
      },
      store.server);
  return fmt::format("{} {} {}", store.address(), store.nodes_place().value_or("redis"), counters);
}

StoreQueue::StoreQueue(config::Store config)
    : config_(std::move(config)),
      health_("store_down",
              fmt::format("the store {} ({} at {})", quote(config_.name), config_.type(), config_.address()),
              "bring it back or correct its settings, and service resumes by itself", down_after) {}

void StoreQueue::take_over(const StoreQueue& old) {
  health_.take_over(old.health_, is_same_place(old));
  if (is_same_place(old)) kept_ = old.kept_;
}

void StoreQueue::make_tables(OnResult on_result) {
  on_tables_made_ = std::move(on_result);
  health_.end_backoff();
}

std::optional<Job> StoreQueue::begin_due_job(BootMs now, const Pace& pace, BootMs& wake) {
  if (is_suspended_) return std::nullopt;
  const BootMs probe_at = stopping_ ? never : health_.failing() ? now : probe_at_;
  const bool has_work =
      !pace.blocks_work && (stopping_ || !health_.failing()) && (!queue_.empty() || !due_adds_.empty());
  std::optional<Entry> entry;
  if (now < health_.free_at()) {
    // Nothing can start yet.
  } else if (on_tables_made_) {
    entry = Entry{MakeTables{}, std::exchange(on_tables_made_, nullptr)};
  } else if (now >= probe_at) {
    probe_at_ = now + pace.probe_every;
    entry = Entry{Probe{}, [this](const JobResult& result) { on_probed(result); }};
  } else {
    if (has_work) entry = next_entry();
    if (!entry && now >= pace.check_in_at) entry = Entry{CheckIn{}};
  }
  if (!entry) {
    const bool waits_to_work = has_work && now < health_.free_at();
    wake = std::min(wake,
                    std::max(health_.free_at(), waits_to_work ? now : std::min(probe_at, pace.check_in_at)));
    return std::nullopt;
  }
  in_flight_ = std::move(entry->on_result);
  health_.begin(now);
  return std::move(entry->job);
}

std::optional<StoreQueue::Entry> StoreQueue::next_entry() {
  if (queue_.empty() || (!queue_.front().is_urgent && !kept_.adds_went_last)) {
    std::optional<Entry> adds = plan_adds();
    kept_.adds_went_last = adds.has_value();
    if (adds || queue_.empty()) return adds;
  }
  kept_.adds_went_last = false;
  Entry entry = std::move(queue_.front());
  queue_.pop_front();
  return entry;
}

std::optional<StoreQueue::Entry> StoreQueue::plan_adds() {
  AddMany job;
  std::vector<std::function<void(const AddResult&)>> listeners;
  while (!due_adds_.empty() && job.adds.size() < kept_.most_adds) {
    const PlanAdd plan = std::move(due_adds_.front());
    due_adds_.pop_front();
    if (std::optional<PlannedAdd> planned = plan()) {
      job.adds.push_back(std::move(planned->add));
      listeners.push_back(std::move(planned->on_result));
    }
  }
  if (job.adds.empty()) return std::nullopt;
  return Entry{std::move(job), [listeners = std::move(listeners)](const JobResult& result) {
                 const auto* added = std::get_if<Added>(&result);
                 for (std::size_t i = 0; i < listeners.size(); ++i)
                   listeners[i](added != nullptr ? added->at(i) : std::get<StoreError>(result));
               }};
}

void StoreQueue::end_job(BootMs now, const JobResult& result, bool is_trusted, Notices& notices) {
  const auto* fault = error_in(result, StoreError::Kind::no_answer);
  // Requests that failed in an outage are no sign that the store is slow now.
  const bool was_out = health_.failing_or_down(now);
  const bool kept_up = std::holds_alternative<Added>(result) && !health_.stalled(now) && due_adds_.empty() &&
                       health_.started_at() + slow_lasts > kept_.slow_until + fair_wait;
  if (was_out || kept_up) kept_.slow_until = {};
  if (const auto* added = std::get_if<Added>(&result))
    kept_.most_adds = next_job_size(kept_.most_adds, added->size(), now - health_.started_at());
  health_.end(now, fault != nullptr ? std::optional<std::string>{fault->what()} : std::nullopt, notices,
              fault != nullptr ? fault->retry : Retry::soon);
  if (const OnResult on_result = std::exchange(in_flight_, nullptr))
    is_trusted ? on_result(result) : on_result(StoreError::no_answer("the store has changed"));

  if (fault == nullptr && now < kept_.slow_until && now >= kept_.mention_slow_at) {
    kept_.mention_slow_at = now + 1min;
    notices.push_back(slow_finding().as_notice(Severity::warning));
  }
}

void StoreQueue::note_too_slow(Millis waited, BootMs now) {
  if (waited < fair_wait) return;
  kept_.slow_wait = waited;
  kept_.slow_until = now + slow_lasts;
}

Finding StoreQueue::slow_finding() const {
  return {"store_slow",
          fmt::format("the store {} is too slow: requests fail, as IDs take {} or more to come from it",
                      quote(config_.name), format_roughly(kept_.slow_wait)),
          "find what delays it, or use a nearer one; a daily counter needs an answer within 2 s, and a small "
          "`segment` needs many"};
}

void StoreQueue::on_probed(const JobResult& result) {
  const auto* healthy = std::get_if<Healthy>(&result);
  if (healthy == nullptr) return;
  kept_.risk = healthy->risk;
  for (const auto& listener : probe_listeners_) listener();
}

void StoreQueue::stop() {
  stopping_ = true;
  is_suspended_ = false;
  queue_.clear();
  due_adds_.clear();
  in_flight_ = on_tables_made_ = nullptr;
}

Finding StoreQueue::risk_finding(const std::string& user) const {
  return {"store_may_lose_data",
          fmt::format("the store of {} can lose acknowledged writes: {}", user, kept_.risk),
          "correct those settings, or accept a chance of duplicates after a loss"};
}

void StoreQueue::describe(BootMs now, Report& report) const {
  report.stores.push_back({config_, health_.report(now)});
  if (health_.stalled(now)) report.warnings.push_back(health_.finding("store_down", now));
  if (now < kept_.slow_until && !health_.failing_or_down(now)) report.problems.push_back(slow_finding());
}

}  // namespace idmint::core
