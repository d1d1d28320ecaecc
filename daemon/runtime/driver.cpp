#include "daemon/runtime/driver.hpp"

#include <algorithm>
#include <cstdio>
#include <utility>

#include "daemon/runtime/log.hpp"
#include "daemon/runtime/system_clock.hpp"

namespace idmint::runtime {
namespace {

constexpr Millis health_check_every = 1s;
constexpr Millis health_check_after_notice = 100ms;  // so that a burst of notices costs one report

std::chrono::microseconds timed_save(disk::StateCopies& state, const core::Snapshot& changes, bool is_whole) {
  const auto started = read_clock(CLOCK_BOOTTIME);
  is_whole ? state.replace(changes) : state.save(changes);
  const auto took = std::chrono::ceil<std::chrono::microseconds>(read_clock(CLOCK_BOOTTIME) - started);
  if (logs_debug()) log_debug(fmt::format("saved the state in {} us", took.count()));
  return took;
}

}  // namespace

Driver::Driver(DriverDeps deps, Post post, std::size_t most_loans)
    : post_(std::move(post)),
      state_(deps.state),
      identity_(deps.identity),
      pages_(most_loans),
      engine_(std::make_unique<core::Engine>(deps.config, deps.start, read_clocks(), identity_, &pages_)),
      stores_(threads_for(std::move(deps.stores))) {
  engine_->step(read_clocks(), core::Wake{}, effects_);
  if (const auto changes = std::exchange(effects_.save, std::nullopt))
    last_save_took_ = timed_save(state_, *changes, false);
  step(core::Saved{});
}

Driver::~Driver() = default;

template <typename AnEvent>
void Driver::step_engine(AnEvent&& event) noexcept try {
  const core::Now now = now_ ? *now_ : now_.emplace(read_clocks());
  notices_.log_counts(now.boot);
  engine_->step(now, std::forward<AnEvent>(event), effects_);
  carry_out_effects();
  if (now.boot >= health_check_at_) check_health();
} catch (const std::exception& error) {
  abort_in_change(error);
}

void Driver::step(core::Event&& event) noexcept try {
  if (const auto* stop = std::get_if<core::Stop>(&event); stop != nullptr && !stop->for_reload) {
    replacement_.reset();
    notices_.log_counts(core::never);
  }
  forget_time();
  step_engine(std::move(event));
} catch (const std::exception& error) {
  abort_in_change(error);
}

void Driver::abort_in_change(const std::exception& error) {
  // The log would allocate, and the lack of memory is the likeliest cause.
  std::fprintf(
      stderr,
      "idmintd failed in the middle of a change (%s), and stops so that no ID is repeated; if it ran "
      "out of memory, raise its limit or lower max_keys\n",
      error.what());
  std::abort();
}

// Most problems end with no event, as when a lead passes. So after each sign of one, the driver checks once a
// second until status is ok.
core::Report Driver::check_health() {
  core::Report report = engine_->report();
  const bool was_degraded = std::exchange(degraded_, !report.problems.empty());
  health_check_at_ = degraded_ ? read_clocks().boot + health_check_every : core::never;
  if (was_degraded && !degraded_)
    notices_.record({core::Severity::info, "status is ok again"}, read_clocks());
  return report;
}

void Driver::carry_out_effects() {
  if (effects_.save) start_save(*std::exchange(effects_.save, std::nullopt));
  for (const core::StoreJob& job : effects_.jobs) start_job(job);
  for (core::Notice& notice : effects_.notices) {
    if (notice.severity != core::Severity::info && !degraded_)
      health_check_at_ = std::min(health_check_at_, read_clocks().boot + health_check_after_notice);
    notices_.record(std::move(notice), read_clocks());
  }
  effects_.jobs.clear();
  effects_.notices.clear();

  if (std::exchange(effects_.may_hand_over, false)) check_replacement();
  // Whoever hears of it steps the engine, so that must wait until this step is over.
  if (auto reason = std::exchange(effects_.reload_refused, std::nullopt))
    post_([this, reason] { end_replacement({.refusal = reason}); });
}

Driver::StoreThreads Driver::threads_for(std::vector<std::unique_ptr<stores::Store>> stores) {
  StoreThreads threads;
  for (std::unique_ptr<stores::Store>& store : stores)
    threads.emplace_back(std::make_unique<StoreThread>())->store = std::move(store);
  return threads;
}

void Driver::run_on(Worker& thread, std::function<Then()> work) {
  thread.run([this, work = std::move(work)] {
    post_([this, then = work()] {
      --calls_in_flight_;
      then();
    });
  });
  ++calls_in_flight_;
}

void Driver::start_save(core::Snapshot changes, bool is_whole) {
  run_on(disk_, [this, changes = std::move(changes), is_whole, engine = engine_number_]() -> Then {
    core::Saved saved;
    std::optional<std::chrono::microseconds> took;
    try {
      took = timed_save(state_, changes, is_whole);
    } catch (const std::exception& error) {
      saved.error = error.what();
    }
    return [this, saved, took, engine] {
      last_save_took_ = took.value_or(last_save_took_);
      if (engine == engine_number_) step(saved);
    };
  });
}

void Driver::start_job(const core::StoreJob& job) {
  StoreThread& store_thread = *stores_.at(job.store);
  run_on(store_thread.thread, [this, job, &store = *store_thread.store, engine = engine_number_]() -> Then {
    const auto started = read_clock(CLOCK_BOOTTIME);
    core::Exchanged exchanged = store.run(job.exchange);
    const auto took = std::chrono::ceil<Histogram::Duration>(read_clock(CLOCK_BOOTTIME) - started);
    if (logs_debug()) {
      const auto* error = std::get_if<core::StoreError>(&exchanged.result);
      log_debug(fmt::format("a job for the store {} took {} us{}{}", quote(store.config().name), took.count(),
                            error != nullptr ? ", and failed: " : "", error != nullptr ? error->what() : ""));
    }
    return
        [this, engine, name = store.config().name, took, done = core::Done{job.store, std::move(exchanged)}] {
          store_latency_[name].add(took);
          if (engine == engine_number_) step(done);
        };
  });
}

std::optional<core::Reply> Driver::ask(core::Asked&& asked) {
  const core::Ticket ticket = asked.ticket;
  const auto earlier = std::ssize(effects_.answers);  // These may be many, and are not this request's.
  step_engine(std::move(asked));
  const auto own = std::ranges::find(effects_.answers.begin() + earlier, effects_.answers.end(), ticket,
                                     &core::Answer::ticket);
  if (own == effects_.answers.end()) return std::nullopt;
  core::Reply reply = std::move(own->reply);
  effects_.answers.erase(own);
  return reply;
}

std::vector<core::Answer> Driver::take_answers() {
  if (effects_.answers.empty()) return {};  // and the list keeps its memory for the next request
  return std::exchange(effects_.answers, {});
}

core::Report Driver::report() {
  step(core::Wake{.for_report = true});
  return check_health();
}

}  // namespace idmint::runtime
